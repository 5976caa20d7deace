//! Which commits touched a key.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rowmark_engine::{Context, Engine};
use rowmark_sql::ast;
use rowmark_table::{
    Audit, AuditRecord, Error, HashList, NameCase, OwnFolder, Result, RowKeys, Snapshot,
};

const CONCURRENT_READS: usize = 16;

/// The versions that changed a row with `key`, which has the text of each key column's value.
pub async fn versions_touching(
    engine: &Engine,
    head: &dyn Snapshot,
    key: &BTreeMap<String, String>,
    context: &Context,
) -> Result<Vec<i64>> {
    let info = head.info();
    let columns = Audit::key_columns(info)?.ok_or_else(|| {
        Error::invalid(format!("{} keeps no hashes of changed keys", info.name)).with_hint(format!(
            "the table property {} makes it do so from then on",
            Audit::KEY_COLUMNS
        ))
    })?;
    let fields = columns.iter().map(|index| &info.schema.fields[*index]).collect_vec();
    if let Some(name) =
        key.keys().find(|name| !fields.iter().any(|it| NameCase::Ignore.same(&it.name, name)))
    {
        let names = fields.iter().map(|field| &field.name).join(", ");
        return Err(Error::invalid(format!("`{name}` is no column of the key, which is {names}")));
    }
    let mut values = Vec::new();
    for field in fields {
        let text = key.iter().find(|(name, _)| NameCase::Ignore.same(name, &field.name));
        let (_, text) = text
            .ok_or_else(|| Error::invalid(format!("the key needs a value for `{}`", field.name)))?;
        let literal = ast::Expr::value(ast::Value::SingleQuotedString(text.clone()));
        values.push(engine.argument(&literal, &field.data_type, context).await?);
    }

    let own = OwnFolder::of(info, engine.env())?;
    let secret = context.keyring.secret_for_reading(&own).await?;
    let hash = RowKeys::new(&values, 1)?.digests(|bytes| secret.hash(bytes));
    let look = async |record: AuditRecord| {
        let Some(list) = record.facts.get(Audit::KEY_HASHES) else { return Ok(None) };
        let list: HashList =
            serde_json::from_str(list).map_err(|it| Error::corrupt(&info.name, it))?;
        let mut is_there = false;
        list.find(&own, &hash, |_, _| is_there = true).await?;
        Ok::<_, Error>(record.version.filter(|_| is_there))
    };
    let looks =
        AuditRecord::all(&own, &head.commits().await?).await?.into_iter().map(&look).collect_vec();
    let versions: Vec<_> = stream::iter(looks).buffered(CONCURRENT_READS).try_collect().await?;
    Ok(versions.into_iter().flatten().collect())
}
