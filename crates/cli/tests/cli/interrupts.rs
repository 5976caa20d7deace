use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::{Finished, Home, assert_has, files_below, wait_until};

/// Its files are small, so that a write soon has some on disk.
pub const CREATE: &str =
    "CREATE TABLE t TBLPROPERTIES ('write.target-file-size-bytes' = 100000) AS SELECT 7L AS id;";
pub const ENDLESS_WRITE: &str =
    "INSERT INTO t SELECT id * 7919 % 1000003 FROM range(1000000000000);";

pub fn interrupt(child: &Child) {
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
}

#[test]
fn ctrl_c_leaves_the_table_as_it_was_and_ends_the_script() {
    let home = Home::new();
    let mut dialogue = home.dialogue();
    dialogue.ask(CREATE);
    let files = || files_below(&home.path("warehouse/default/t"));
    let before = files();

    dialogue.say(format!("{ENDLESS_WRITE} DELETE FROM t;"));
    wait_until(|| files() != before);
    interrupt(&dialogue.child);

    let finished = Finished::from(dialogue.child.wait_with_output().unwrap());
    assert_eq!(finished.status, Some(1));
    assert_has(&finished.err, "cancelled");
    assert_eq!(files(), before);
    assert_eq!(home.rows("SELECT * FROM t"), json!([{"id": 7}]));
}

#[test]
fn ctrl_c_ends_a_script_that_is_waiting_for_input() {
    let home = Home::new();
    let mut dialogue = home.dialogue();
    dialogue.ask("SELECT 1; CREATE NAMESPACE unfinished");
    interrupt(&dialogue.child);
    wait_until(|| dialogue.child.try_wait().unwrap().is_some());
    assert_eq!(dialogue.child.wait().unwrap().code(), Some(1));
    assert_eq!(home.rows("SHOW NAMESPACES"), json!([{"namespace": "default"}]));
}
