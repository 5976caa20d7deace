use std::fs;

use serde_json::json;

use crate::{Finished, Home, assert_has, words};

const ERASE: &str = "erase t --reason asked --requested-by dpo";

fn people() -> Home {
    let home = Home::new();
    home.rows(
        r"CREATE TABLE t AS SELECT * FROM VALUES (1, 'ann'), (2, 'o\'hara\\') AS v(id, name)",
    );
    home
}

#[test]
fn a_request_is_made_completed_and_verified() {
    let home = people();
    let condition = ["--where", r"name = 'o\'hara\\'"];
    let made = home.run(&[&words(ERASE)[..], &condition].concat());
    assert_eq!(made.status, Some(0), "{}", made.err);
    assert_has(&made.err, home.path(".config/rowmark/secret").to_str().unwrap());
    assert_eq!(home.rows("SELECT id FROM t"), json!([{"id": 1}]));

    let requests = home.call("erasures t");
    let verify = ["verify", "t", requests[0]["request"].as_str().unwrap()];
    let early = home.run(&verify);
    assert_eq!(early.status, Some(1));
    assert_has(&early.err, ".parquet holds rows of the subject");

    assert_eq!(home.call("erasures t --complete")[0]["state"], "verified");
    let report = home.run(&[&verify[..], &condition].concat());
    assert_eq!((report.status, report.err.as_str()), (Some(0), ""));
    assert_has(&report.out, "backups");
}

#[test]
fn another_machine_needs_the_secret() {
    let home = people();
    home.call(&format!("{ERASE} --where id=2"));
    let file = home.path(".config/rowmark/secret");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    let secret = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();

    let complete = words("erasures t --complete");
    let without = home.run(&complete);
    assert_eq!(without.status, Some(1));
    assert_has(&without.err, "ROWMARK_SECRET");
    assert!(!file.exists());
    let with =
        Finished::from(home.command(&complete).env("ROWMARK_SECRET", secret).output().unwrap());
    assert_has(&with.out, "verified");
}

#[test]
fn a_key_list_that_matches_nothing_fails() {
    let home = people();
    fs::write(home.path("keys.csv"), "id\n7\n").unwrap();
    let finished = home.run(&words(&format!("{ERASE} --keys keys.csv")));
    assert_eq!(finished.status, Some(1));
    assert_has(&finished.err, "none of the keys in keys.csv");
}

#[test]
fn an_incomplete_request_is_a_wrong_command_line() {
    let home = people();
    for line in
        [ERASE, "erase t --where id=2 --reason asked", &format!("{ERASE} --where id=2 --keys k")]
    {
        assert_eq!(home.run(&words(line)).status, Some(2), "{line}");
    }
}

#[test]
fn flags_go_into_the_audit_and_diff_shows_the_rows() {
    let home = people();
    let first = home.call("audit t")[0]["version"].clone();
    let reason = r"it's a '; \ reason";
    let finished =
        home.run(&["sql", "DELETE FROM t WHERE id = 1", "--reason", reason, "--agent", "bot"]);
    assert_eq!(finished.status, Some(0), "{}", finished.err);

    let record = &home.call("audit t")[1];
    assert_eq!([&record["reason"], &record["agent"]], [reason, "bot"]);
    let changes = home.call(&format!("diff t {first} {}", record["version"]));
    assert_eq!(changes.as_array().unwrap().len(), 1);
    assert_eq!([&changes[0]["name"], &changes[0]["_change_type"]], ["ann", "delete"]);
}
