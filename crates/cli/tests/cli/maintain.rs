use std::process::Stdio;

use serde_json::json;

use crate::{Finished, Home, assert_has, wait_until, words};

fn in_debt() -> Home {
    let home = Home::new();
    home.rows("CREATE TABLE t AS SELECT * FROM range(10); DELETE FROM t WHERE id < 3");
    home
}

#[test]
fn a_check_fails_until_the_table_is_maintained() {
    let home = in_debt();
    let check = home.run(&words("health t --check"));
    assert_eq!(check.status, Some(1));
    assert_has(&check.out, "delete_density");
    assert_has(&check.err, "30% dead rows");

    assert_eq!(home.call("maintain --dry-run")[0]["status"], "planned");
    assert_eq!(home.call("maintain t --max-bytes 1MB")[0]["gain_dead_rows"], 3);
    assert_eq!(home.call("maintain default"), json!([]));
    home.call("health t --check --probe");
}

#[test]
fn a_watch_pays_new_debt_and_is_quiet_otherwise() {
    let home = in_debt();
    let mut command = home.command(&words("--output json maintain --watch --interval 10ms"));
    let mut watch = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let is_clean = || home.rows("SELECT dead_rows FROM t.health") == json!([{"dead_rows": 0}]);
    wait_until(is_clean);
    home.rows("DELETE FROM t WHERE id < 6");
    wait_until(is_clean);
    watch.kill().unwrap();
    let finished = Finished::from(watch.wait_with_output().unwrap());
    assert!(finished.out.lines().all(|line| line.contains("purge")), "{}", finished.out);
    assert_eq!(finished.err, "");
}
