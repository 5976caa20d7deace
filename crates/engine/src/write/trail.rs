//! Where each row of a reordering rewrite came from.
//!
//! That is 16 bytes a row, so it goes to a temporary file, in runs that are sorted by origin. A
//! look-up reads one block of each run, and so costs little however large the rewrite is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use parking_lot::Mutex;
use rowmark_table::{Error, Result, RowSet};

/// An address is the number of a file, times this, plus a position in that file.
pub(crate) const FILE_STRIDE: u64 = 1 << 40;

const RUN_STEPS: usize = 1 << 19;
const BLOCK_STEPS: usize = 512;
const STEP_BYTES: usize = 16;

/// The address of a row in an input, and in an output.
type Step = (u64, u64);

#[derive(Debug, Default)]
pub(crate) struct Trail(Mutex<Steps>);

#[derive(Debug, Default)]
struct Steps {
    /// An output's number is its index here.
    outputs: Vec<String>,
    /// Those that are in no run yet.
    latest: Vec<Step>,
    /// For each run, the first origin of each of its blocks.
    runs: Vec<Vec<u64>>,
    /// It has no name, so not even a crash leaves it behind.
    file: Option<File>,
}

impl Trail {
    /// Notes the `origins` of the rows of the file `path`, from the position `first` on.
    pub(super) fn record(&self, path: &str, first: u64, origins: &[ArrayRef]) -> Result<()> {
        let steps = &mut *self.0.lock();
        let number = steps.outputs.iter().rposition(|it| it == path).unwrap_or_else(|| {
            steps.outputs.push(path.to_owned());
            steps.outputs.len() - 1
        });
        let origins = origins.iter().flat_map(|array| array.as_primitive::<Int64Type>().values());
        for (origin, address) in origins.zip(number as u64 * FILE_STRIDE + first..) {
            steps.latest.push((*origin as u64, address));
            if steps.latest.len() == RUN_STEPS {
                steps.write_run().map_err(failed)?;
            }
        }
        Ok(())
    }

    /// The positions of the rows that came from `origins`, with the paths of their files.
    pub(crate) fn follow(&self, origins: &RowSet) -> Result<Vec<(String, RowSet)>> {
        let steps = &mut *self.0.lock();
        let mut found = vec![RowSet::default(); steps.outputs.len()];
        let mut visit = |(origin, address): Step| {
            if origins.contains(origin) {
                found[(address / FILE_STRIDE) as usize].insert(address % FILE_STRIDE);
            }
        };
        steps.latest.iter().copied().for_each(&mut visit);
        steps.visit_runs(origins, &mut visit).map_err(failed)?;
        let found = steps.outputs.iter().cloned().zip(found);
        Ok(found.filter(|(_, rows)| !rows.is_empty()).collect())
    }
}

impl Steps {
    fn write_run(&mut self) -> io::Result<()> {
        self.latest.sort_unstable_by_key(|(origin, _)| *origin);
        self.runs.push(self.latest.iter().step_by(BLOCK_STEPS).map(|step| step.0).collect());
        let mut bytes = Vec::with_capacity(RUN_STEPS * STEP_BYTES);
        for (origin, address) in self.latest.drain(..) {
            bytes.extend((u128::from(origin) << 64 | u128::from(address)).to_le_bytes());
        }
        let file = match self.file.take() {
            Some(file) => file,
            None => tempfile::tempfile()?,
        };
        let file = self.file.insert(file);
        file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)
    }

    /// Visits the steps of each block that may hold one of `origins`.
    fn visit_runs(&mut self, origins: &RowSet, visit: &mut impl FnMut(Step)) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let mut bytes = [0; BLOCK_STEPS * STEP_BYTES];
        for (run, firsts) in self.runs.iter().enumerate() {
            let block_of = |origin| firsts.partition_point(|first| *first <= origin).checked_sub(1);
            let blocks = match origins.len() < RUN_STEPS as u64 {
                true => origins.iter().filter_map(block_of).dedup().collect_vec(),
                false => (0..firsts.len()).collect_vec(),
            };
            for block in blocks {
                let first = run * RUN_STEPS + block * BLOCK_STEPS;
                file.seek(SeekFrom::Start((first * STEP_BYTES) as u64))?;
                file.read_exact(&mut bytes)?;
                let steps = bytes.as_chunks().0.iter().map(|step| u128::from_le_bytes(*step));
                steps.for_each(|step| visit(((step >> 64) as u64, step as u64)));
            }
        }
        Ok(())
    }
}

fn failed(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::unavailable(format!("cannot use a temporary file in {}: {error}", folder.display()))
}
