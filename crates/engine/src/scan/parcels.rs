//! A scan as tasks on other machines. Each gets the files of its stretch, with all their deletes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use itertools::Itertools;
use rowmark_table::{
    ArrowFlavor, DataFile, Delete, Environment, EqualityDelete, Filter, LiveFile, Result, RowSet,
    Schema,
};
use serde::{Deserialize, Serialize};

use super::columns::Column;
use super::equality::EqualityIndex;
use super::naming::Naming;
use super::read_ahead::read_run;
use super::source::{Condition, Scan, ScanCounters, scan_within};
use crate::remote::{decode, decode_expr, encode, encode_expr};
use crate::spill::{Batches, Plan};

/// A scan of files that executors can reach.
pub(crate) struct TableScan {
    scan: Arc<Scan>,
    limit: Option<usize>,
}

/// A [`Scan`] without its files.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScanTask {
    table_name: String,
    table_schema: Arc<Schema>,
    naming: Naming,
    flavor: ArrowFlavor,
    output: Vec<Column>,
    output_schema: SchemaRef,
    conditions: Vec<EncodedCondition>,
}

#[derive(Serialize, Deserialize)]
struct EncodedCondition {
    filter: Filter,
    expr: Vec<u8>,
    columns: Vec<Column>,
    schema: SchemaRef,
}

#[derive(Default, Serialize, Deserialize)]
struct Parcel {
    files: Vec<PackedFile>,
    /// Many files share each of these.
    equality_deletes: Vec<Arc<EqualityDelete>>,
    /// Of the files, laid end to end.
    bytes: Range<u64>,
}

#[derive(Serialize, Deserialize)]
struct PackedFile {
    number: i32,
    file: Arc<DataFile>,
    positional_deletes: Vec<Delete>,
    /// By their indices in the parcel.
    equality_deletes: Vec<usize>,
    dead_rows: Option<Arc<RowSet>>,
}

impl TableScan {
    pub(crate) fn within(plan: &Plan) -> Option<Self> {
        let (scan, limit) = scan_within(plan.as_ref())?;
        (!scan.is_drivers_own).then_some(Self { scan, limit })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.scan.extents().last().map_or(0, |extent| extent.end)
    }

    /// The bytes that it may have to read. A look at the first rows counts as none.
    pub(crate) fn work(&self) -> u64 {
        if self.limit.is_some() && self.scan.conditions.is_empty() { 0 } else { self.bytes() }
    }

    pub(crate) fn rows(&self) -> usize {
        self.scan.files.iter().map(|(_, live)| live.file.row_count as usize).sum()
    }

    pub(crate) fn count_as_read(&self) {
        self.scan.progress.rows_scanned.add(self.rows() as u64);
    }

    pub(crate) fn task(&self) -> Result<ScanTask> {
        let Scan { table_name, table_schema, naming, flavor, output, output_schema, .. } =
            &*self.scan;
        let condition = |Condition { filter, expr, columns, schema, .. }: &Condition| {
            let (filter, columns, schema) = (filter.clone(), columns.clone(), schema.clone());
            Ok(EncodedCondition { expr: encode_expr(expr, &schema)?, filter, columns, schema })
        };
        Ok(ScanTask {
            table_name: table_name.clone(),
            table_schema: table_schema.clone(),
            naming: naming.clone(),
            flavor: flavor.clone(),
            output: output.clone(),
            output_schema: output_schema.clone(),
            conditions: self.scan.conditions.iter().map(condition).collect::<Result<_>>()?,
        })
    }

    /// A parcel for each task, all of about the same size. A row group belongs to one stretch.
    pub(crate) fn deal(&self, tasks: usize) -> Result<Vec<Vec<u8>>> {
        self.scan.files.iter().try_for_each(|(_, live)| admit(&self.scan.env, live))?;
        let (extents, share) =
            (self.scan.extents().collect_vec(), self.bytes().div_ceil(tasks as u64));
        let parcel = |task: u64| {
            let stretch = task * share..(task + 1) * share;
            let first = extents.partition_point(|extent| extent.end <= stretch.start);
            let end = extents.partition_point(|extent| extent.start < stretch.end);
            let origin = extents.get(first).map_or(stretch.start, |extent| extent.start);
            let bytes = stretch.start - origin..stretch.end - origin;
            encode(&self.pack(&self.scan.files[first..end.max(first)], bytes))
        };
        (0..tasks as u64).map(parcel).collect()
    }

    fn pack(&self, files: &[(i32, LiveFile)], bytes: Range<u64>) -> Parcel {
        let (mut parcel, mut indices) = (Parcel { bytes, ..Parcel::default() }, HashMap::new());
        for (number, live) in files {
            let index = |delete: &Arc<EqualityDelete>| {
                *indices.entry(Arc::as_ptr(delete)).or_insert_with(|| {
                    parcel.equality_deletes.push(delete.clone());
                    parcel.equality_deletes.len() - 1
                })
            };
            let equality_deletes = live.equality_deletes().map(index).collect();
            parcel.files.push(PackedFile {
                number: *number,
                file: live.file.clone(),
                positional_deletes: live.positional_deletes().cloned().collect(),
                equality_deletes,
                dead_rows: self.scan.dead_rows.get(&live.file.path).cloned(),
            });
        }
        parcel
    }
}

/// An executor reads whatever it is sent, so a server's limits are checked before that.
pub(crate) fn admit(env: &Environment, live: &LiveFile) -> Result<()> {
    let Some(confinement) = env.storage.confinement() else { return Ok(()) };
    let deletes = live.deletes.iter().filter_map(|delete| match delete {
        Delete::Vector { path, .. } | Delete::Positions { path, .. } => Some(path),
        Delete::Equality(equality) => Some(&equality.path),
        Delete::Inline(_) => None,
    });
    deletes.chain([&live.file.path]).try_for_each(|path| confinement.admit(path))
}

impl ScanTask {
    pub(crate) fn read(&self, parcel: &[u8], env: &Environment) -> Result<Batches> {
        let Parcel { files: packed, equality_deletes, bytes } = decode(parcel)?;
        let (mut files, mut dead_rows) = (Vec::new(), HashMap::new());
        for it in packed {
            let mut deletes = it.positional_deletes;
            let shared = it.equality_deletes.iter().map(|index| equality_deletes[*index].clone());
            deletes.extend(shared.map(Delete::Equality));
            dead_rows.extend(it.dead_rows.map(|rows| (it.file.path.clone(), rows)));
            files.push((it.number, LiveFile { file: it.file, deletes }));
        }
        let condition = |EncodedCondition { filter, expr, columns, schema }: &EncodedCondition| {
            let (filter, columns, schema) = (filter.clone(), columns.clone(), schema.clone());
            let expr = decode_expr(expr, &schema)?;
            Ok(Condition { text: String::new(), filter, expr, columns, schema })
        };
        let scan = Scan {
            table_name: self.table_name.clone(),
            table_schema: self.table_schema.clone(),
            naming: self.naming.clone(),
            flavor: self.flavor.clone(),
            equality: EqualityIndex::new(files.iter().map(|(_, live)| live), &env.memory),
            files,
            files_pruned: 0,
            is_drivers_own: false,
            dead_rows,
            output: self.output.clone(),
            output_schema: self.output_schema.clone(),
            conditions: self.conditions.iter().map(condition).collect::<Result<_>>()?,
            filter: Filter::And(self.conditions.iter().map(|it| it.filter.clone()).collect()),
            env: env.clone(),
            progress: Arc::default(),
        };
        Ok(read_run(Arc::new(scan), ScanCounters::new(&ExecutionPlanMetricsSet::new()), bytes, 1))
    }
}
