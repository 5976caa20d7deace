use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::{Finished, Home, assert_has, files_below, wait_until, words};

const APPLY: &str = "--output json apply t --key id --sequence seq --op-column op";

fn table(format: &str) -> Home {
    let home = Home::new();
    home.rows(&format!("CREATE TABLE t (id INT, seq INT) USING {format}"));
    home
}

fn start(home: &Home, more: &str) -> Child {
    let line = format!("{APPLY} {more}");
    let mut command = home.command(&words(&line));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn next_batch(child: &mut Child) -> Value {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    serde_json::from_str::<Value>(&line).unwrap()[0].clone()
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Each batch deletes a key of its own, so that a second application would show as a commit.
fn events(id: usize) -> String {
    format!("id,seq,op\n{id},1,I\n-{id},1,D\n")
}

#[test]
fn a_batch_id_commits_once_across_a_kill() {
    for format in ["iceberg", "delta"] {
        let home = table(format);
        let files = || files_below(&home.path("warehouse/default/t")).len();
        for batch in 1..=6 {
            fs::write(home.path("batch.csv"), events(batch)).unwrap();
            let (more, before) = (format!("batch.csv --batch-id b{batch}"), files());
            let mut child = start(&home, &more);
            while files() < before + batch && child.try_wait().unwrap().is_none() {}
            kill(child);
            // If the id did not count, this would bring the row back.
            let is_applied =
                home.rows(&format!("DELETE FROM t WHERE id = {batch}"))[0]["num_deleted_rows"] == 1;
            let again = Finished::from(start(&home, &more).wait_with_output().unwrap());
            assert_has(&again.out, &format!("\"num_inserted_rows\":{}", u8::from(!is_applied)));
        }
        let commits = "SELECT count(*) AS n, count(DISTINCT source_batch) AS ids FROM t.audit WHERE operation = 'MERGE'";
        assert_eq!(home.rows(commits), json!([{"n": 6, "ids": 6}]));
    }
}

#[test]
fn following_a_folder_takes_each_file_once_across_a_kill() {
    for format in ["iceberg", "delta"] {
        let home = table(format);
        fs::create_dir(home.path("inbox")).unwrap();
        let arrive = |id| {
            fs::write(home.path("inbox/next.tmp"), events(id)).unwrap();
            fs::rename(home.path("inbox/next.tmp"), home.path(&format!("inbox/{id}.csv"))).unwrap();
        };
        let follow = "inbox --follow --batch-interval 10ms --batch-size 1";
        let mut child = start(&home, follow);
        arrive(1);
        assert_eq!(next_batch(&mut child)["num_inserted_rows"], 1);
        (2..=6).for_each(arrive);
        next_batch(&mut child);
        kill(child);

        home.rows("DELETE FROM t WHERE id = 1");
        arrive(7);
        let child = start(&home, follow);
        wait_until(|| home.rows("SELECT id FROM t WHERE id = 7") != json!([]));
        kill(child);
        assert_eq!(
            home.rows("SELECT count(*) AS n, min(id) AS first FROM t"),
            json!([{"n": 6, "first": 2}])
        );
        assert_eq!(
            home.rows("SELECT count(*) AS n FROM t.audit WHERE operation = 'MERGE'"),
            json!([{"n": 7}])
        );
    }
}

#[test]
fn following_standard_input_commits_while_it_is_open() {
    let home = table("delta");
    let mut child = start(&home, "- --follow --batch-interval 10ms");
    let say = |child: &Child, text: &str| {
        child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap()
    };
    say(&child, "sep=,\nid,seq,op\n1,1,I\n");
    assert_eq!(next_batch(&mut child)["num_inserted_rows"], 1);
    say(&child, "1,2,D\n");
    assert_eq!(next_batch(&mut child)["num_deleted_rows"], 1);

    say(&child, "one,3,I\n");
    let finished = Finished::from(child.wait_with_output().unwrap());
    assert_eq!(finished.status, Some(1));
    assert_has(&finished.err, "line 5 of standard input, column `id`");
}

#[test]
fn dedupe_counts_the_rows_that_it_marks() {
    let home = table("iceberg");
    home.rows("INSERT INTO t VALUES (1, 2), (1, 1), (2, 1)");
    assert_eq!(home.call("dedupe t --key id --keep-latest seq")[0]["num_deleted_rows"], 1);
    assert_eq!(home.rows("SELECT sum(seq) AS total FROM t"), json!([{"total": 3}]));
}
