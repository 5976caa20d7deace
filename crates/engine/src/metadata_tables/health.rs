//! `health` and `file_health`: the debt of each partition, and of each data file.

use rowmark_table::{Delete, Field, Partition, Result, Type, Value};

use super::Subject;
use super::columns::{Column, Output, fields_of, list_of};
use super::united_spec::UnitedSpec;
use crate::{Census, FileDebt, PartitionDebt};

const RECLAIMABLE: &str = "reclaimable_bytes";
const OLDEST: &str = "oldest_delete_at";
const LAG: &str = "compaction_lag_seconds";
const CHURN: &str = "recent_churn";
const ESTIMATES: &str = "estimates";

pub(super) fn partition_fields(subject: &Subject) -> Result<Vec<Field>> {
    Ok(fields_of(partition_columns(subject)?))
}

pub(super) fn file_fields(subject: &Subject) -> Result<Vec<Field>> {
    Ok(fields_of(file_columns(subject)?))
}

pub(super) async fn send_partitions(subject: &Subject, output: &Output) -> Result<()> {
    let is_dated = [OLDEST, LAG, CHURN, ESTIMATES].iter().any(|name| output.has(name));
    let census = Census::of(&subject.table, &subject.state, is_dated).await?;
    output.send_all(partition_columns(subject)?, &census.partitions).await
}

pub(super) async fn send_files(subject: &Subject, output: &Output) -> Result<()> {
    output
        .send_all(file_columns(subject)?, &FileDebt::all(&subject.table, &subject.state).await?)
        .await
}

fn partition_columns(subject: &Subject) -> Result<Vec<Column<PartitionDebt>>> {
    type C = Column<PartitionDebt>;
    let now_ms = subject.env.clock.now_ms();
    let mut columns = placing(subject, |it: &PartitionDebt| &it.partition)?;
    columns.extend([
        C::long("live_rows", |it| it.rows() - it.dead_rows()),
        C::long("dead_rows", PartitionDebt::dead_rows),
        C::new("delete_density", Type::Double, |it| Some(Value::Float(it.density()))),
        C::long("data_files", |it| it.files.len() as u64),
        C::long("small_files", |it| it.small_files),
        C::long("deletion_vectors", |it| it.vectors),
        C::long("position_delete_files", |it| it.position_delete_files),
        C::long("equality_delete_files", |it| it.equality_delete_files),
        C::long("data_bytes", PartitionDebt::bytes),
        C::long(RECLAIMABLE, PartitionDebt::reclaimable_bytes),
        C::time(OLDEST, |it| it.oldest_delete_ms),
        C::new(LAG, Type::Long, move |it| {
            Some(Value::Int((now_ms - it.oldest_delete_ms?).max(0) / 1000))
        }),
        C::long(CHURN, |it| it.churn),
        C::new(ESTIMATES, list_of(Type::String), |it| {
            let doubts = [
                (RECLAIMABLE, it.dead_rows() > 0),
                (OLDEST, it.is_age_a_bound),
                (LAG, it.is_age_a_bound),
                (CHURN, it.is_churn_a_bound),
            ];
            let names = doubts.into_iter().filter(|(_, is_estimate)| *is_estimate);
            Some(Value::Sequence(names.map(|(name, _)| Some(Value::String(name.into()))).collect()))
        }),
    ]);
    Ok(columns)
}

fn file_columns(subject: &Subject) -> Result<Vec<Column<FileDebt>>> {
    type C = Column<FileDebt>;
    let delete = Column::<Delete>::nest(
        "delete",
        vec![
            Column::text("kind", |it| match it {
                Delete::Vector { .. } | Delete::Inline(_) => Some("vector"),
                Delete::Positions { .. } => Some("position"),
                Delete::Equality(_) => Some("equality"),
            }),
            Column::new("file_path", Type::String, |it: &Delete| {
                Some(Value::String(it.id()?.path))
            }),
        ],
    );
    let mut columns = vec![C::text("file_path", |it| Some(&it.live.file.path))];
    columns.extend(placing(subject, |it: &FileDebt| &it.live.file.partition)?);
    columns.extend([
        C::long("live_rows", |it| it.live.file.row_count - it.dead_rows),
        C::long("dead_rows", |it| it.dead_rows),
        C::new("delete_density", Type::Double, |it| Some(Value::Float(it.density()))),
        C::long("data_bytes", |it| it.live.file.size),
        C::new("deletes", list_of(delete.field.data_type.clone()), move |it| {
            Some(Value::Sequence(it.live.deletes.iter().map(|one| delete.of(one)).collect()))
        }),
    ]);
    Ok(columns)
}

/// A table that was never partitioned has neither column.
fn placing<R: 'static>(
    subject: &Subject,
    partition: fn(&R) -> &Partition,
) -> Result<Vec<Column<R>>> {
    let spec_id =
        Column::new("spec_id", Type::Int, move |it| Some(Value::Int(partition(it).spec.id.into())));
    Ok(UnitedSpec::of(subject)?
        .column(partition)
        .map(|column| vec![column, spec_id])
        .unwrap_or_default())
}
