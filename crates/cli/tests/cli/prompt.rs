use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use nix::pty::{Winsize, openpty};

use crate::Home;
use crate::interrupts::{CREATE, ENDLESS_WRITE, interrupt};

const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

/// `rowmark sql` on a terminal.
struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    fn open(home: &Home) -> Self {
        let size = Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        let mut command = home.command(&["sql"]);
        let child = command
            .env("TERM", "xterm")
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn()
            .unwrap();

        let (sender, screen) = mpsc::channel();
        let mut output = File::from(pty.master.try_clone().unwrap());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        Self { child, keyboard: pty.master.into(), screen, unread: String::new() }
    }

    /// Waits for `text` to appear after what was last waited for.
    #[track_caller]
    fn sees(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let Ok(bytes) = self.screen.recv_timeout(Duration::from_secs(120)) else {
                panic!("{text:?} never appeared in:\n{}", self.unread)
            };
            self.unread += &String::from_utf8_lossy(&bytes);
        }
        self.unread = self.unread.split_once(text).unwrap().1.into();
    }

    /// Types at the next prompt.
    #[track_caller]
    fn types(&mut self, keys: &str) {
        self.sees("rowmark> ");
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn leaves_with(mut self, keys: &str) {
        self.types(keys);
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn a_statement_takes_several_lines_and_is_remembered_in_private() {
    let home = Home::new();
    let mut terminal = Terminal::open(&home);
    terminal.types("SELECT 6 *\r7 AS n;\r");
    terminal.sees("| 42 |");
    terminal.leaves_with(CTRL_D);
    let history = fs::metadata(home.path(".rowmark_history")).unwrap();
    assert_eq!(history.permissions().mode() & 0o777, 0o600);

    let mut terminal = Terminal::open(&home);
    terminal.types(&format!("{UP}\r"));
    terminal.sees("| 42 |");
    terminal.leaves_with("exit\r");
}

#[test]
fn a_write_says_what_it_did_and_an_error_keeps_the_prompt() {
    let home = Home::new();
    let mut terminal = Terminal::open(&home);
    terminal.types("CREATE TABLE t AS SELECT * FROM VALUES (1), (2), (3) AS v(id);\r");
    terminal.sees("3 rows inserted in ");
    terminal.types("DELETE FORM t;\r");
    terminal.sees("hint: did you mean FROM");
    terminal.types("DELETE FROM t WHERE id = 2;\r");
    terminal.sees("1 row deleted in ");
    terminal.sees("1 file read, 0 skipped; ");
    terminal.sees("B written; 1 data file marked");
    terminal.leaves_with(CTRL_D);
}

#[test]
fn a_long_statement_shows_progress_and_ctrl_c_keeps_the_prompt() {
    let home = Home::new();
    home.print("json", CREATE);
    let mut terminal = Terminal::open(&home);
    terminal.types(&format!("{ENDLESS_WRITE} DELETE FROM t;\r"));
    terminal.sees("wrote ");
    interrupt(&terminal.child);
    terminal.sees("cancelled");
    terminal.types(&format!("DELETE FROM t;{CTRL_C}"));
    terminal.sees("\n");
    terminal.types("SELECT sum(id) AS n FROM t;\r");
    terminal.sees("| 7 |");
    terminal.leaves_with(CTRL_D);
}
