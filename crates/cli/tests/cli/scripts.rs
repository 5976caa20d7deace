use std::fs;

use serde_json::json;

use crate::{Finished, Home, assert_has};

#[test]
fn a_statement_on_standard_input_runs_as_its_semicolon_arrives() {
    let home = Home::new();
    let mut dialogue = home.dialogue();
    assert_eq!(dialogue.ask("SELECT ';' AS a; SELECT 2"), "[{\"a\":\";\"}]\n");
    // The two bytes of é arrive apart.
    assert_eq!(dialogue.ask(b" AS b; SELECT '\xc3"), "[{\"b\":2}]\n");
    assert_eq!(dialogue.ask(b"\xa9' AS c;"), "[{\"c\":\"é\"}]\n");
    dialogue.say("SELECT 4 AS d");
    let mut last = String::new();
    drop(dialogue.child.stdin.take());
    std::io::Read::read_to_string(&mut dialogue.answers, &mut last).unwrap();
    assert_eq!((last.as_str(), dialogue.child.wait().unwrap().code()), ("[{\"d\":4}]\n", Some(0)));
}

#[test]
fn a_script_stops_at_its_first_error() {
    let home = Home::new();
    home.error(
        "CREATE TABLE t (n INT); INSERT INTO t VALUES (1); SELECT * FROM nowhere; DELETE FROM t",
    );
    assert_eq!(home.rows("SELECT * FROM t"), json!([{"n": 1}]));
}

#[test]
fn a_script_may_be_saved_as_windows_saves_it() {
    let home = Home::new();
    let script = "-- note\r\nSELECT 'é😀'\r\n  AS a;\r\n";
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    for text in [script.to_owned(), format!("\u{feff}{script}")] {
        for bytes in
            [utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes), text.into_bytes()]
        {
            fs::write(home.path("s.sql"), &bytes).unwrap();
            let finished = home.run(&["sql", "--output", "csv", "-f", "s.sql"]);
            assert_eq!(
                (finished.out.as_str(), finished.err.as_str()),
                ("a\né😀\n", ""),
                "{bytes:?}"
            );
        }
    }
}

#[test]
fn bytes_that_are_not_text_are_never_guessed_at() {
    let home = Home::new();
    for ending in [&b"SELECT 'caf\xe9';"[..], b"SELECT 2 \xc3"] {
        fs::write(home.path("s.sql"), [b"SELECT 1 AS a;\n", ending].concat()).unwrap();
        let finished = home.run(&["sql", "--output", "csv", "-f", "s.sql"]);
        assert_eq!((finished.status, finished.out.as_str()), (Some(1), "a\n1\n"));
        assert_has(&finished.err, "line 2 of s.sql is not Unicode");
    }
}

#[test]
fn a_missing_script_is_named_and_an_empty_one_succeeds() {
    let home = Home::new();
    let missing = home.run(&["sql", "-f", "nightly.sql"]);
    assert_eq!(missing.status, Some(1));
    assert_has(&missing.err, "cannot read nightly.sql");
    assert_eq!(home.print("json", "; -- nothing"), "");
}

#[test]
fn a_closed_pipe_is_quiet_and_fails_only_if_statements_were_left() {
    let home = Home::new();
    for (rest, status) in [("", 0), ("CREATE NAMESPACE db", 1)] {
        let mut dialogue = home.dialogue();
        dialogue.say(format!("SELECT * FROM range(1000000000000); {rest}"));
        drop(dialogue.answers);
        let finished = Finished::from(dialogue.child.wait_with_output().unwrap());
        assert_eq!((finished.status, finished.err.as_str()), (Some(status), ""));
    }
}
