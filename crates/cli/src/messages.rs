//! Everything that goes to standard error.

use std::io::{self, Write};
use std::time::Duration;

use console::{Style, measure_text_width};
use indicatif::{DecimalBytes, HumanCount};
use rowmark::{ErrorKind, Output, Place, WriteReport};
use rowmark_sql::Piece;

use crate::failure::Failure;
use crate::format::printable;

/// How many characters of a long line are shown on each side of an error.
const CONTEXT: usize = 60;

pub fn note(text: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warning(text: &str) {
    labelled(Style::new().yellow(), "warning", text);
}

pub fn failure(failure: &Failure) {
    let error = |text: &str| labelled(Style::new().red(), "error", text);
    let hint = |text: &str| labelled(Style::new().cyan(), "hint", text);
    match failure {
        Failure::OutputClosed => {}
        Failure::Interrupted => error("interrupted between statements"),
        Failure::Other(message) => error(message),
        Failure::Command(cause) => {
            error(cause.message());
            cause.hint().into_iter().for_each(hint);
        }
        Failure::Statement { error: cause, statement, script } => {
            error(cause.message());
            // The user knows which statement failed if it was the first that they typed.
            let is_obvious = script.is_none() && (statement.line, statement.column) == (1, 1)
                || cause.kind() == ErrorKind::Cancelled && script.is_none();
            if cause.place().is_some() || !is_obvious {
                note(&excerpt(statement, cause.place(), script.as_deref()));
            }
            cause.hint().into_iter().for_each(hint);
        }
    }
}

/// What a statement did, and how long it took.
pub fn summary(output: &Output, rows: u64, elapsed: Duration) {
    let time = match elapsed.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        _ => format!("{:.2} s", elapsed.as_secs_f64()),
    };
    let text = match output.report() {
        Some(report) => format!("{} in {time}; {}", changed_rows(report), work(report)),
        None if output.schema().fields().is_empty() || output.is_text() => {
            format!("done in {time}")
        }
        None => format!("{} in {time}", count(rows, "row")),
    };
    note(&Style::new().for_stderr().dim().apply_to(text).to_string());
}

fn changed_rows(report: &WriteReport) -> String {
    let counts = [
        (report.rows_inserted, "inserted"),
        (report.rows_updated, "updated"),
        (report.rows_deleted, "deleted"),
    ];
    some_counts(counts, "row").unwrap_or("no rows changed".into())
}

fn work(report: &WriteReport) -> String {
    let mut parts = Vec::new();
    if report.files_read + report.files_skipped > 0 {
        let (read, skipped) = (count(report.files_read, "file"), HumanCount(report.files_skipped));
        parts.push(format!("{read} read, {skipped} skipped"));
    }
    parts.push(format!("{} written", DecimalBytes(report.bytes_written)));
    let files = [
        (report.data_files_added, "added"),
        (report.data_files_removed, "removed"),
        (report.data_files_marked, "marked"),
    ];
    parts.extend(some_counts(files, "data file"));
    parts.extend(
        (report.retries > 0).then(|| format!("retried {}", count(report.retries.into(), "time"))),
    );
    parts.join("; ")
}

/// "2 rows updated, 1 deleted": the counts other than zero, with the noun said once.
fn some_counts(counts: [(u64, &str); 3], noun: &str) -> Option<String> {
    let mut counts = counts.into_iter().filter(|(number, _)| *number > 0);
    let first = counts.next().map(|(number, verb)| format!("{} {verb}", count(number, noun)))?;
    Some(
        counts.fold(first, |text, (number, verb)| format!("{text}, {} {verb}", HumanCount(number))),
    )
}

fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

fn labelled(style: Style, label: &str, text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    note(&format!("{}: {}", style.for_stderr().bold().apply_to(label), lines.join("\n")));
}

/// The line of `statement` that holds `place`, numbered as in its script, with carets under the
/// place. Without a place it is the first line.
fn excerpt(statement: &Piece, place: Option<Place>, script: Option<&str>) -> String {
    let Place { line, column, length } = place.unwrap_or(Place { line: 1, column: 1, length: 0 });
    let (lines_before, columns_before) = (line.saturating_sub(1), column.saturating_sub(1));
    let text: Vec<char> =
        statement.text.lines().nth(lines_before).unwrap_or_default().chars().collect();
    let shown = |from: usize, to: usize| {
        let part: String = text.iter().take(to).skip(from).collect();
        printable(&part.replace('\t', "    ")).into_owned()
    };
    let (start, end) =
        (columns_before.saturating_sub(CONTEXT), columns_before + length.min(CONTEXT));
    let before = format!("{}{}", if start > 0 { "..." } else { "" }, shown(start, columns_before));
    let culprit = shown(columns_before, end);
    let after = format!(
        "{}{}",
        shown(end, end + CONTEXT),
        if text.len() > end + CONTEXT { "..." } else { "" }
    );

    let line = statement.line + lines_before;
    let column = if lines_before == 0 { statement.column + columns_before } else { column };
    let margin = " ".repeat(line.to_string().len());
    let position = match script {
        Some(script) => format!("{}:{line}:{column}", printable(script)),
        None => format!("line {line}, column {column}"),
    };
    let mut excerpt = format!("{margin}--> {position}\n{line} | {before}{culprit}{after}");
    if place.is_some() {
        let indent = " ".repeat(measure_text_width(&before));
        let carets = Style::new()
            .for_stderr()
            .red()
            .bold()
            .apply_to("^".repeat(measure_text_width(&culprit).max(1)));
        excerpt += &format!("\n{margin} | {indent}{carets}");
    }
    excerpt
}
