//! Where a rewrite has put each row, for when others delete it before the rewrite commits.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::runtime::SpawnedTask;
use rowmark_table::{DataFile, Error, Moves, Result, RowSet};

use super::splice::Input;
use crate::write::{FILE_STRIDE, Trail};

#[derive(Debug, Default)]
pub(super) struct Routes {
    /// By the path of the input.
    routes: HashMap<String, Route>,
    pub(super) trail: Arc<Trail>,
}

#[derive(Debug)]
enum Route {
    /// The rows that were not `dead` follow `start` others, in order, through `outputs`.
    Straight { dead: Arc<RowSet>, start: u64, outputs: Arc<[Output]> },
    /// The trail knows the file by this number.
    Traced(u64),
}

#[derive(Debug)]
struct Output {
    path: String,
    /// How many rows the outputs before it have.
    start: u64,
}

impl Routes {
    /// The live rows of `inputs`, one file after the other, are the rows of `outputs`.
    pub(super) fn add_straight(&mut self, inputs: Vec<Input>, outputs: &[DataFile]) {
        let mut end = 0;
        let output = |file: &DataFile| {
            end += file.row_count;
            Output { path: file.path.clone(), start: end - file.row_count }
        };
        let (outputs, mut start): (Arc<[_]>, _) = (outputs.iter().map(output).collect(), 0);
        for input in inputs {
            let (path, alive) = (input.file.file.path.clone(), input.live_rows());
            self.routes.insert(
                path,
                Route::Straight { dead: input.dead, start, outputs: outputs.clone() },
            );
            start += alive;
        }
    }

    pub(super) fn add_traced(&mut self, path: String, number: i32) {
        self.routes.insert(path, Route::Traced(number as u64));
    }

    pub(super) fn finish(self) -> Arc<dyn Moves> {
        Arc::new(Shared(Arc::new(self)))
    }

    fn follow(&self, rows: Vec<(String, RowSet)>) -> Result<Vec<(String, RowSet)>> {
        let (mut found, mut origins) = (BTreeMap::<&str, RowSet>::new(), RowSet::default());
        for (path, rows) in rows {
            match self.routes.get(&path) {
                Some(Route::Straight { dead, start, outputs }) => {
                    for row in rows.without(dead).iter() {
                        let index = start + row - dead.count_in(0..row);
                        let reached = &outputs[..outputs.partition_point(|it| it.start <= index)];
                        if let Some(output) = reached.last() {
                            found.entry(&output.path).or_default().insert(index - output.start);
                        }
                    }
                }
                Some(Route::Traced(number)) => {
                    origins.unite(&rows.iter().map(|row| number * FILE_STRIDE + row).collect());
                }
                None => return Err(Error::internal(format!("{path} was not rewritten"))),
            }
        }
        let straight = found.into_iter().map(|(path, rows)| (path.to_owned(), rows));
        Ok(straight.chain(self.trail.follow(&origins)?).collect())
    }
}

#[derive(Debug)]
struct Shared(Arc<Routes>);

#[async_trait]
impl Moves for Shared {
    async fn follow(&self, rows: Vec<(String, RowSet)>) -> Result<Vec<(String, RowSet)>> {
        let routes = self.0.clone();
        SpawnedTask::spawn_blocking(move || routes.follow(rows)).await.map_err(Error::internal)?
    }
}
