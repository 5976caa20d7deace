//! Where bad rows go.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};

use rowmark_engine::BadRow;
use rowmark_table::{Error, Result, absolute_location, lies_within, local_path};

const COLUMNS: [&str; 5] = ["file", "line", "column", "reason", "row"];

/// A file that grows by a line for each: of CSV if its name ends in `.csv`, and otherwise of JSON.
pub(super) struct Rejects<'a> {
    path: Option<&'a str>,
    file: Option<BufWriter<File>>,
    count: u64,
}

impl<'a> Rejects<'a> {
    pub fn new(path: Option<&'a str>, inputs: &[String]) -> Result<Self> {
        for (path, input) in
            path.into_iter().flat_map(|path| inputs.iter().map(move |input| (path, input)))
        {
            if lies_within(&absolute_location(path)?, &absolute_location(input)?) {
                return Err(Error::invalid(format!(
                    "the bad rows cannot go to {path}, where they would be read as events"
                )));
            }
        }
        Ok(Self { path, file: None, count: 0 })
    }

    /// Fails if there is no file.
    pub fn add(&mut self, row: &BadRow) -> Result<()> {
        let Some(path) = self.path else {
            return Err(row
                .to_error()
                .with_hint("nothing was changed; --rejects FILE would collect such rows"));
        };
        let is_csv = path.to_lowercase().ends_with(".csv");
        let mut lines = Vec::new();
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let file = OpenOptions::new().create(true).append(true).open(local_path(path)?);
                let file = file.map_err(|error| unwritable(path, &error))?;
                if is_csv && file.metadata().is_ok_and(|it| it.len() == 0) {
                    lines.extend(csv_line(COLUMNS)?);
                }
                self.file.insert(BufWriter::new(file))
            }
        };
        let BadRow { file: source, line, column, fault, content } = row;
        if is_csv {
            lines.extend(csv_line([
                source,
                &line.to_string(),
                column.as_deref().unwrap_or_default(),
                fault,
                content,
            ])?);
        } else {
            let values: [serde_json::Value; 5] = [
                source.as_ref().into(),
                (*line).into(),
                column.clone().into(),
                fault.as_str().into(),
                content.as_str().into(),
            ];
            lines.extend(
                format!("{}\n", serde_json::Value::from_iter(COLUMNS.into_iter().zip(values)))
                    .bytes(),
            );
        }
        self.count += 1;
        file.write_all(&lines).map_err(|error| unwritable(path, &error))
    }

    /// Makes them durable, as they must be before the other rows are committed. Returns their number.
    pub fn finish(self) -> Result<u64> {
        if let Some((mut file, path)) = self.file.zip(self.path) {
            file.flush()
                .and_then(|()| file.get_ref().sync_all())
                .map_err(|error| unwritable(path, &error))?;
        }
        Ok(self.count)
    }
}

/// An apostrophe keeps a spreadsheet from taking a cell for a formula.
fn csv_line(cells: [&str; 5]) -> Result<Vec<u8>> {
    let guarded = cells.map(|cell| match cell.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        true => format!("'{cell}"),
        false => cell.to_owned(),
    });
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(guarded).map_err(Error::internal)?;
    writer.into_inner().map_err(Error::internal)
}

fn unwritable(path: &str, error: &io::Error) -> Error {
    Error::unavailable(format!("cannot write the bad rows to {path}: {error}"))
}
