//! How a CSV file starts: its delimiter, its line ends, and any title above its header.

use itertools::Itertools;

use super::Csv;
use crate::files::spelling::{Guess, find_name};

/// On a tie the last one wins.
const DELIMITERS: [u8; 4] = [b'|', b'\t', b';', b','];
/// So many lines are looked at.
const LINES: usize = 40;

pub(super) struct Opening {
    pub(super) delimiter: u8,
    pub(super) line_end: u8,
    pub(super) skipped_lines: usize,
}

/// One of the first lines that has something in it.
struct Line {
    /// From 0.
    number: usize,
    cells: Vec<String>,
}

impl Opening {
    pub(super) fn of(csv: &Csv, sample: &[u8]) -> Self {
        let line_end =
            if sample.contains(&b'\r') && !sample.contains(&b'\n') { b'\r' } else { b'\n' };
        let mut first = csv.skipped_lines.unwrap_or(0);
        let mut delimiter = csv.delimiter;
        // Excel's own way to name the delimiter.
        if let [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] = sample {
            (first, delimiter) = (first.max(1), delimiter.or(Some(*named)));
        }
        let texts = sample
            .split(|byte| *byte == line_end)
            .enumerate()
            .skip(first)
            .take(LINES)
            .collect_vec();
        let may_have_title = csv.has_header && csv.skipped_lines.is_none();

        let candidates = DELIMITERS.into_iter().filter(|_| delimiter.is_none()).chain(delimiter);
        let openings = candidates.map(|delimiter| {
            let lines = texts.iter().filter_map(|(number, text)| {
                let record = csv.reader(*text, delimiter, line_end).into_records().next()?.ok()?;
                let cells = record.iter().map(|cell| cell.trim().to_owned()).collect_vec();
                cells.iter().any(|cell| !cell.is_empty()).then_some(Line { number: *number, cells })
            });
            let lines = lines.collect_vec();
            let header = if may_have_title { header_of(&lines, &csv.known_names) } else { 0 };
            let Some((header, body)) = lines[header..].split_first() else {
                return (Default::default(), Self { delimiter, line_end, skipped_lines: first });
            };
            let width = header.cells.len();
            let fitting = body.iter().filter(|line| line.cells.len() == width).count();
            let merit = (header.known(&csv.known_names), width > 1, fitting, width);
            (merit, Self { delimiter, line_end, skipped_lines: header.number })
        });
        let best = openings.max_by_key(|(merit, _): &((usize, bool, usize, usize), _)| *merit);
        best.map_or(Self { delimiter: b',', line_end, skipped_lines: first }, |(_, opening)| {
            opening
        })
    }
}

/// The index of the header. To take a row for a title would lose it, so in doubt it is the first.
fn header_of(lines: &[Line], known_names: &[String]) -> usize {
    let by_names =
        lines.iter().map(|line| line.known(known_names)).enumerate().rev().max_by_key(|it| it.1);
    let is_title = |line: &Line, header: &Line| {
        let is_set_apart =
            line.cells.len() == header.cells.len() || header.number > line.number + 1;
        let most = if is_set_apart { header.filled() / 2 } else { (header.filled() - 1) / 2 };
        // pandas leaves the first cell of its header empty.
        line.filled() <= most && !(line.cells[0].is_empty() && header.number == line.number + 1)
    };
    let has_only_titles_above =
        |index: &usize| lines[..*index].iter().all(|it| is_title(it, &lines[*index]));
    match by_names {
        Some((0, known)) if known > 0 => 0,
        Some((index, known)) if known > 0 && known * 2 >= lines[index].filled() => index,
        _ => (1..lines.len())
            .filter(|index| lines[*index].has_only_names())
            .find(has_only_titles_above)
            .unwrap_or(0),
    }
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn known(&self, names: &[String]) -> usize {
        self.cells
            .iter()
            .filter_map(|cell| find_name(cell, names.iter().map(String::as_str)))
            .unique()
            .count()
    }

    fn has_only_names(&self) -> bool {
        let names = &self.cells[..self.filled()];
        let is_name = |cell: &String| {
            cell.starts_with(|first: char| first.is_alphabetic() || first == '_')
                && Guess::Nothing.widened_by(cell) == Guess::String
        };
        names.iter().all(is_name) && names.iter().all_unique()
    }
}
