//! Which column of the events is what, and the statement that follows from that.

use arrow::array::RecordBatch;
use arrow::datatypes::FieldRef;
use itertools::Itertools;
use rowmark_engine::{Envelope, InputFormat, Taken};
use rowmark_sql::{Dml, Statement};
use rowmark_table::{
    Error, Field, Formula, NameCase, Result, StoredForm, TableInfo, Type, quote_name,
};

use super::batch::Batch;
use super::{Application, NewColumns};

/// What the statement calls the events, and their column that is TRUE for a delete.
pub(super) const SOURCE: &str = "#events";
pub(super) const IS_DELETE: &str = "#is_delete";
/// The column for the `op` of a Debezium event.
const OPERATION: &str = "#operation of the event";

/// As the table spells the names, if it has them.
pub(super) struct Roles {
    pub key: Vec<Field>,
    sequence: String,
    operation: Option<String>,
}

/// Columns of the events go by their indexes.
pub(super) struct Columns {
    pub roles: Roles,
    form: StoredForm,
    /// Those that go into the table, and their arrow fields.
    pub stored: Vec<(usize, Field, FieldRef)>,
    pub key: Vec<usize>,
    pub sequence: Option<usize>,
    pub operation: Option<usize>,
    /// The table's columns that no event has.
    absent: Vec<String>,
    /// Those of them that need a value, and have no default.
    unfilled: Vec<String>,
    nulls_absent: bool,
    has_header: bool,
    has_new: bool,
    /// Whether the table has the sequence already.
    has_sequence: bool,
}

impl Roles {
    pub fn of(application: &Application, table: &TableInfo, case: NameCase) -> Result<Self> {
        let (schema, given) = (&table.schema, application.sequence.trim());
        let key = schema.key_columns(&application.key, case).map_err(|it| it.context("the key"))?;
        let key = key.iter().map(|index| schema.fields[*index].clone()).collect_vec();
        let spelt = |name: &str| {
            Some(schema.fields.iter().find(|it| case.same(&it.name, name))?.name.clone())
        };

        let is_debezium = application.format == Some(InputFormat::Debezium);
        let last = given.rsplit('.').next().filter(|_| is_debezium).unwrap_or(given);
        let sequence = match [given, &given.replace('.', "_"), last].into_iter().find_map(spelt) {
            Some(name) => name,
            None if application.new_columns == NewColumns::Add => last.to_owned(),
            None => {
                return Err(Error::invalid(format!(
                    "{} has no column `{last}` to keep the sequence in",
                    table.name
                ))
                .with_hint(
                    "--add-columns adds it; in SQL and Python, `new_columns` is 'add' for that",
                )
                .suggesting(last, schema.fields.iter().map(|it| it.name.as_str())));
            }
        };
        let operation = match &application.op_column {
            Some(name) => Some(spelt(name).unwrap_or_else(|| name.clone())),
            None => is_debezium.then(|| OPERATION.to_owned()),
        };
        let names = key.iter().map(|it| &it.name).chain([&sequence]).chain(&operation);
        let twice = names.duplicates().next().cloned();
        match twice {
            Some(name) => Err(Error::invalid(format!(
                "`{name}` can be only one of key, sequence and operation"
            ))),
            None => Ok(Self { key, sequence, operation }),
        }
    }

    /// The columns that the events are read into.
    pub fn known_fields(&self, table: &TableInfo) -> Vec<Field> {
        let mut fields =
            table.schema.fields.iter().map(|it| it.clone().with_required(false)).collect_vec();
        let operation =
            self.operation.iter().filter(|name| fields.iter().all(|it| it.name != **name));
        fields.extend(operation.map(|name| Field::new(0, name, Type::String)).collect_vec());
        fields
    }

    pub fn envelope(&self, application: &Application) -> Envelope {
        Envelope {
            key: self.key.iter().map(|field| field.name.clone()).collect(),
            operation: self.operation.clone().unwrap_or_default(),
            sequence: self.sequence.clone(),
            sequence_path: application.sequence.trim().to_owned(),
        }
    }
}

impl Columns {
    pub fn of(
        roles: Roles,
        form: StoredForm,
        taken: &Taken,
        table: &TableInfo,
        application: &Application,
    ) -> Result<Self> {
        let names = || taken.fields.iter().map(|field| field.name.as_str());
        let index_of = |role: &str, name: &str| {
            let index = names().position(|it| NameCase::Ignore.same(it, name));
            // Files without a single event have no columns to miss.
            if index.is_some() || taken.fields.is_empty() {
                return Ok(index);
            }
            let shown = names().filter(|name| *name != OPERATION).join(", ");
            let error = Error::invalid(format!(
                "the events have no {role} `{name}`: their columns are {shown}"
            ));
            Err(match names().any(|it| it == "payload" || it == "after") {
                true => error.with_hint("for Debezium's events, give --input-format debezium"),
                false => error.suggesting(name, names()),
            })
        };
        // A file without rows has no columns but those of its header, which may be anything.
        for (file, header) in &taken.headers {
            let mut needed =
                roles.key.iter().map(|it| ("key", &it.name)).chain([("sequence", &roles.sequence)]);
            if let Some((role, name)) =
                needed.find(|(_, name)| !header.iter().any(|it| NameCase::Ignore.same(it, name)))
            {
                let error = Error::invalid(format!(
                    "{file} has no {role} `{name}`: its columns are {}",
                    header.join(", ")
                ));
                return Err(error.suggesting(name, header.iter().map(String::as_str)));
            }
        }
        let key = roles
            .key
            .iter()
            .map(|field| index_of("key", &field.name))
            .flatten_ok()
            .try_collect()?;
        let sequence = index_of("sequence", &roles.sequence)?;
        let operation =
            roles.operation.as_ref().map(|name| index_of("operation", name)).transpose()?.flatten();

        let (own, mut stored, mut has_new) = (&table.schema.fields, Vec::new(), false);
        for (index, (field, arrow)) in taken.fields.iter().zip(taken.schema.fields()).enumerate() {
            match (own.iter().find(|it| it.name == field.name), application.new_columns) {
                (Some(field), _) => stored.push((index, field.clone(), arrow.clone())),
                (None, _) if operation == Some(index) => {}
                (None, NewColumns::Skip) => {}
                (None, NewColumns::Add) => {
                    has_new = true;
                    stored.push((index, field.clone(), arrow.clone()));
                }
                (None, NewColumns::Refuse) => {
                    return Err(Error::invalid(format!("the events have a column `{}`, which {} lacks", field.name, table.name))
                        .with_hint("give --add-columns or --skip-columns (`new_columns` in SQL and Python), or --op-column if it holds the operation"));
                }
            }
        }
        if !application.nulls_absent_columns {
            check_same_headers(taken, own)?;
        }
        let absent =
            own.iter().filter(|it| names().all(|name| name != it.name) && !it.is_computed());
        let columns = Self {
            unfilled: absent
                .clone()
                .filter(|it| it.required && it.write_default.is_none() && it.formula.is_none())
                .map(|it| it.name.clone())
                .collect(),
            absent: absent.map(|field| field.name.clone()).collect(),
            nulls_absent: application.nulls_absent_columns,
            has_sequence: own.iter().any(|it| it.name == roles.sequence),
            has_header: !taken.headers.is_empty(),
            roles,
            form,
            stored,
            key,
            sequence,
            operation,
            has_new,
        };
        match columns.sequence_field().map(|field| &field.data_type) {
            Some(other) if other.is_nested() || *other == Type::Boolean => Err(Error::invalid(
                format!("the sequence is a {other}, which gives events no order"),
            )),
            _ => Ok(columns),
        }
    }

    /// `events` with their values as the table would store them.
    pub fn as_stored(&self, events: &RecordBatch) -> Result<RecordBatch> {
        if self.form.is_plain() || self.stored.is_empty() {
            return Ok(events.clone());
        }
        let mut columns = events.columns().to_vec();
        for (index, field, _) in &self.stored {
            columns[*index] = self.form.apply(&field.name, &columns[*index])?;
        }
        Ok(RecordBatch::try_new(events.schema(), columns)?)
    }

    pub fn sequence_field(&self) -> Option<&Field> {
        self.field(self.sequence?)
    }

    pub fn field(&self, index: usize) -> Option<&Field> {
        self.stored.iter().find(|it| it.0 == index).map(|it| &it.1)
    }

    /// Many writers of JSON leave out a field that is NULL, which would be another meaning.
    pub fn absence_warning(&self) -> Option<String> {
        (!self.absent.is_empty() && !self.nulls_absent && !self.has_header).then(|| {
            format!(
                "no event has `{}`, so updated rows keep their values there; if an absent field means NULL, give --null-if-absent",
                self.absent.join("`, `")
            )
        })
    }

    /// `None` if there are no events. A delete may have the sequence of the row that it deletes.
    pub fn statement(&self, batch: &Batch) -> Result<Option<Dml>> {
        let Some(sequence) = self.sequence_field().filter(|_| batch.events > 0) else {
            return Ok(None);
        };
        let (source, is_delete, sequence) =
            (quote_name(SOURCE), quote_name(IS_DELETE), quote_name(&sequence.name));
        let on = self.roles.key.iter().zip(&batch.has_null_key).map(|(field, has_null)| {
            let (name, is) = (quote_name(&field.name), if *has_null { "<=>" } else { "=" });
            match self.form.is_padded(&field.name) {
                // Not every writer has padded its rows.
                true => format!("rtrim(t.{name}) {is} rtrim(s.{name})"),
                false => format!("t.{name} {is} s.{name}"),
            }
        });
        let fields = || self.stored.iter().map(|(_, field, _)| field);
        let updated = fields().filter(|it| !matches!(it.formula, Some(Formula::Identity(_))));
        let nulled = self
            .absent
            .iter()
            .filter(|_| self.nulls_absent)
            .map(|it| format!("t.{} = NULL", quote_name(it)));
        let set = updated
            .map(|it| format!("t.{0} = s.{0}", quote_name(&it.name)))
            .chain(nulled)
            .join(", ");
        // Where a required column is absent, only an event that inserts a row is to fail.
        let unfilled = self.unfilled.iter().map(|name| (quote_name(name), "NULL".to_owned()));
        let filled =
            fields().map(|it| (quote_name(&it.name), format!("s.{}", quote_name(&it.name))));
        let (columns, values): (Vec<_>, Vec<_>) = filled.chain(unfilled).unzip();
        let (columns, values) =
            (columns.iter().map(|name| format!("t.{name}")).join(", "), values.join(", "));
        let is = |relation| match self.has_sequence {
            true => format!("(t.{sequence} IS NULL OR s.{sequence} {relation} t.{sequence})"),
            false => "true".to_owned(),
        };
        let (is_newer, delete) =
            (is(">"), format!("WHEN MATCHED AND s.{is_delete} AND {} THEN DELETE", is(">=")));
        let sql = format!(
            "MERGE {} INTO target t USING {source} s ON {} {} \
             WHEN MATCHED AND {is_newer} THEN UPDATE SET {set} \
             WHEN NOT MATCHED AND NOT s.{is_delete} THEN INSERT ({columns}) VALUES ({values})",
            if self.has_new { "WITH SCHEMA EVOLUTION" } else { "" },
            on.format(" AND "),
            if batch.has_deletes { &delete } else { "" },
        );
        match rowmark_sql::parse(&sql).map_err(Error::unplaced)? {
            Statement::Dml(statement) => Ok(Some(statement)),
            _ => Err(Error::internal("a MERGE did not parse as one")),
        }
    }
}

/// The rows of a file that lacks a column would lose their values there.
fn check_same_headers(taken: &Taken, own: &[Field]) -> Result<()> {
    let offered = own.iter().filter(|field| taken.fields.iter().any(|it| it.name == field.name));
    match taken
        .headers
        .iter()
        .cartesian_product(offered)
        .find(|((_, names), field)| !names.contains(&field.name))
    {
        Some(((file, _), field)) => Err(Error::invalid(format!(
            "{file} lacks the column `{}`, which other files of the batch have",
            field.name
        ))
        .with_hint("apply it by itself to keep those values, or give --null-if-absent")),
        None => Ok(()),
    }
}
