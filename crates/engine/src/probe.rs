//! Looking for rows in any files of a table, with deletes switched off.

mod leftovers;
mod search;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Schema;
use futures::{StreamExt, stream};
use itertools::Itertools;
use rowmark_sql::{Name, ast};
use rowmark_table::{
    DataFile, Error, ErrorKind, Filter, LiveFile, Match, Result, RowSet, Snapshot, TableInfo, Value,
};

use self::search::Search;
use crate::arrays::{batch_of, child_of};
use crate::dml::{Target, alive_in};
use crate::run::Run;
use crate::scan::{
    Column, ColumnKind, Footer, Naming, Pinned, PositionFile, Provider, with_equality_deletes,
};
use crate::spill::stream_of;
use crate::{Context, Engine, Offered};

const CONCURRENT_READS: usize = 16;

/// The values of some columns in one row, as a query gives them.
pub type Tuple = Vec<Option<Value>>;

/// Something that a row may meet.
#[derive(Clone, Debug)]
pub enum Test {
    Condition {
        expr: Box<ast::Expr>,
        /// Names by which it knows columns that have others now, with their ids.
        former_names: Vec<(String, i32)>,
    },
    Keys(Arc<Keys>),
}

#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// The ids of primitive top-level columns, or that of the row id.
    pub columns: Vec<i32>,
    pub tuples: HashSet<Tuple>,
}

/// A row that meets a test.
pub struct Hit<'a> {
    pub path: &'a str,
    pub position: u64,
    /// Its index.
    pub test: usize,
    /// Of the columns that were asked for.
    pub values: &'a [Option<Value>],
}

pub struct Probe<'a> {
    run: Run<'a>,
    name: &'a Name,
    head: Arc<Pinned>,
    /// The table as it has to be for a file with any of its columns to be readable.
    info: TableInfo,
}

impl Engine {
    /// Conditions call the table `name`.
    pub fn probe<'a>(
        &'a self,
        name: &'a Name,
        head: Arc<dyn Snapshot>,
        context: &'a Context,
    ) -> Probe<'a> {
        let mut info = head.info().clone();
        let fields = &mut Arc::make_mut(&mut info.schema).fields;
        fields.iter_mut().for_each(|field| field.required = false);
        info.name_mapping = info.name_mapping.take().or(Naming::by_name(fields).mapping);
        let run = Run::new(self, context, self.env.storage.clone());
        Probe { head: run.pin_snapshot(head), run, name, info }
    }
}

impl Probe<'_> {
    /// What statistics and partition values can tell about `test`. Fails if it does not fit the table.
    pub async fn filter(&self, test: &Test) -> Result<Filter> {
        Ok(self.search_files(Vec::new(), std::slice::from_ref(test)).await?.1.filter)
    }

    /// Gives `visit` each row of `files` that meets a test, with its values in the `wanted` columns.
    /// The files' numbers of rows need not be known. Returns those that are no readable Parquet.
    pub async fn find(
        &self,
        mut files: Vec<DataFile>,
        tests: &[Test],
        wanted: &[i32],
        visit: &mut (dyn FnMut(Hit<'_>) + Send),
    ) -> Result<Vec<(String, Error)>> {
        if files.is_empty() || tests.is_empty() {
            return Ok(Vec::new());
        }
        let filter = self.search_files(Vec::new(), tests).await?.1.filter;
        files.retain(|file| filter.test(file) != Match::None);
        let count = |file: DataFile| async { (Footer::load(&self.run.env, &file).await, file) };
        let counted: Vec<_> =
            stream::iter(files).map(count).buffered(CONCURRENT_READS).collect().await;
        let (mut files, mut unreadable) = (Vec::new(), Vec::new());
        for (footer, file) in counted {
            match footer.map(|footer| footer.group_sizes().fold(0, u64::saturating_add)) {
                Ok(row_count) => files.push(DataFile { row_count, ..file }),
                Err(error) if is_lasting(&error) => unreadable.push((file.path, error)),
                Err(error) => return Err(error),
            }
        }

        match self.find_in(&files, tests, wanted, visit).await {
            // Which of them is at fault shows only when each is read by itself.
            Err(error) if is_lasting(&error) => {
                for file in files.chunks(1) {
                    match self.find_in(file, tests, wanted, visit).await {
                        Err(error) if is_lasting(&error) => {
                            unreadable.push((file[0].path.clone(), error))
                        }
                        outcome => outcome?,
                    }
                }
            }
            outcome => outcome?,
        }
        Ok(unreadable)
    }

    /// Of a position delete file: the data files that it names, and the tests that the rows meet
    /// which it carries. `None` for a file of another kind.
    pub async fn find_in_positions(
        &self,
        file: &DataFile,
        tests: &[Test],
    ) -> Result<Option<(HashSet<String>, HashSet<usize>)>> {
        let (env, flavor, schema) = (&self.run.env, self.run.flavor(), &self.info.schema);
        let mut file = match PositionFile::open(env, file, Some(schema), &flavor).await {
            Err(error) if is_lasting(&error) => return Ok(None),
            file => file?,
        };
        let arrow_schema = Arc::new(Schema::new(flavor.fields(&schema.fields)));
        let (mut targets, mut met) = (HashSet::new(), HashSet::new());
        while let Some((columns, count)) = file.next_batch(env).await? {
            targets.extend(columns[0].as_string_view().iter().flatten().dedup().map(str::to_owned));
            let Some(rows) = columns.get(2).map(|rows| rows.as_struct()) else { continue };
            let columns =
                (0..rows.num_columns()).map(|index| child_of(rows, index)).try_collect()?;
            let batch = batch_of(&arrow_schema, columns, count)?;
            let rows = Offered::new(arrow_schema.clone(), move || stream_of(vec![batch.clone()]));
            let search = Search::new(self, rows.relation(), None, tests).await?;
            search.run(self, &[], &mut |_, test, _| met.extend([test])).await?;
        }
        Ok(Some((targets, met)))
    }

    /// For each of the head's `files`, the rows that any delete kills.
    pub async fn dead_rows(&self, files: Vec<LiveFile>) -> Result<Vec<Arc<RowSet>>> {
        let rows = alive_in(&self.run, files).await?;
        let rows = with_equality_deletes(&self.run.state, &self.head, rows).await?;
        Ok(rows.into_iter().map(|it| it.except).collect())
    }

    async fn find_in(
        &self,
        files: &[DataFile],
        tests: &[Test],
        wanted: &[i32],
        visit: &mut (dyn FnMut(Hit<'_>) + Send),
    ) -> Result<()> {
        let bare = |file: &DataFile| LiveFile { file: Arc::new(file.clone()), deletes: Vec::new() };
        let files = files.iter().map(bare).collect_vec();
        let (table, search) = self.search_files(files.clone(), tests).await?;
        // Numbered beforehand, each file's number is its index.
        let files = table.number(files);
        let mut found = |address: Option<(i32, i64)>, test, values: &[Option<Value>]| {
            if let Some((number, position)) = address {
                let path = &files[number as usize].1.file.path;
                visit(Hit { path, position: position.cast_unsigned(), test, values });
            }
        };
        search.run(self, wanted, &mut found).await
    }

    async fn search_files(
        &self,
        files: Vec<LiveFile>,
        tests: &[Test],
    ) -> Result<(Arc<Pinned>, Search)> {
        let table = self.head.beside(self.info.clone(), files, None);
        let row_id = self.info.row_lineage.iter().map(|it| ColumnKind::RowId(it.row_id.clone()));
        let row_id = row_id.map(|kind| Column::new("#row_id", kind));
        let provider = Provider::new(&table, row_id.chain(Target::address_columns()).collect());
        Ok((table, Search::new(self, provider.relation(), Some(&provider), tests).await?))
    }
}

/// Whether the fault lies with a file, so that trying again will not help.
fn is_lasting(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Unsupported | ErrorKind::NotFound)
}
