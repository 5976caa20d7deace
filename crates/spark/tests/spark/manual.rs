//! The functions that exist, those in the manual and those compared with Spark are the same.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use rowmark_spark::function_names;

fn text_of_all(folder: &str) -> String {
    let files =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)).unwrap();
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md" || it == "sql"))
        .map(|path| fs::read_to_string(path).unwrap())
        .join("\n")
}

#[test]
fn the_manual_lists_exactly_the_functions_that_exist() {
    let manual = text_of_all("docs");
    let table = manual
        .lines()
        .skip_while(|line| *line != "| Kind | Functions |")
        .take_while(|line| line.starts_with('|'));
    let listed = table.flat_map(|row| row.split('`').skip(1).step_by(2)).sorted().collect_vec();
    assert_eq!(listed, function_names());
}

#[test]
fn every_function_is_compared_with_spark() {
    let cases = text_of_all("tests/interop/expressions");
    let working = cases.lines().filter(|line| !line.starts_with("! ")).join("\n").to_lowercase();
    let is_called = |name: &str| {
        let calls = working.match_indices(&format!("{name}(")).collect_vec();
        calls.iter().any(|(start, _)| {
            !working[..*start].ends_with(|before: char| before.is_alphanumeric() || before == '_')
        })
    };
    assert_eq!(function_names().into_iter().filter(|name| !is_called(name)).collect_vec(), [""; 0]);
}
