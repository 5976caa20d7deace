//! Our own records, in which somebody may have given a subject's name as a reason.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_table::{Audit, AuditRecord, Error, Result};
use serde_json::Value;

use super::{Finding, Kind, Standing, Surveyor};
use crate::erasure::{Owners, journal};

const CONCURRENT_READS: usize = 16;
/// The field of a record that has an [`Audit`].
const FACTS: &str = "facts";

impl Surveyor<'_> {
    /// Those that name a subject, and how many there are in all.
    pub(super) async fn search_records(&self) -> Result<(Vec<Finding>, u64)> {
        let own = &self.journal.own;
        let names =
            [own.list(AuditRecord::FOLDER).await?, own.list(journal::FOLDER).await?].concat();
        let search = async |name: &String| {
            let (mut record, mut owners) =
                (own.read_if_present(name).await?.unwrap_or_default(), Owners::new());
            visit_facts(&mut record, &mut |facts| {
                owners.extend(facts.free_texts().flat_map(|it| self.needles.in_text(it)))
            });
            Ok::<_, Error>((!owners.is_empty()).then(|| Finding {
                location: own.location_of(name),
                spellings: Vec::new(),
                kind: Kind::Record,
                owners,
                cause: "has a value that identifies the subject".into(),
                standing: Standing::Free,
                is_named: true,
                versions: Vec::new(),
            }))
        };
        let searches = names.iter().map(&search).collect_vec();
        let findings: Vec<_> =
            stream::iter(searches).buffered(CONCURRENT_READS).try_collect().await?;
        Ok((findings.into_iter().flatten().collect(), names.len() as u64))
    }

    /// Puts a copy without the subjects' values in its place.
    pub async fn redact_record(&self, location: &str) -> Result<()> {
        let own = &self.journal.own;
        let name = location.strip_prefix(&own.location_of("")).unwrap_or(location);
        let Some(mut record) = own.read_if_present(name).await? else { return Ok(()) };
        visit_facts(&mut record, &mut |facts| _ = self.needles.redact(facts));
        own.add(name.split('.').next().unwrap_or(name), &record).await?;
        own.delete(name).await
    }
}

fn visit_facts(record: &mut Value, visit: &mut (dyn FnMut(&mut Audit) + Send)) {
    match record {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_facts(item, visit)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match Some(&*field)
                    .filter(|_| name == FACTS)
                    .and_then(|it| serde_json::from_value(it.clone()).ok())
                {
                    Some(mut facts) => {
                        visit(&mut facts);
                        *field = serde_json::json!(facts);
                    }
                    None => visit_facts(field, visit),
                }
            }
        }
        _ => {}
    }
}
