//! The command on a terminal: line editing, prompts and Ctrl-C.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::Signal;

use crate::harness::{PATIENCE, PROGRAM, finish, isolate};

const CTRL_A: &str = "\x01";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    /// What has been shown since the last text that was awaited.
    unseen: String,
}

impl Terminal {
    fn open(arguments: &[&str]) -> Terminal {
        let pty = openpty(&Winsize { ws_row: 24, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None)
            .unwrap();
        // Only a session's controlling terminal turns Ctrl-C into a signal.
        let mut command = Command::new("setsid");
        command.arg("--ctty").args(holloway_testing::runner().split_whitespace()).arg(PROGRAM);
        isolate(&mut command).args(arguments).env("TERM", "xterm");
        let end = || pty.slave.try_clone().unwrap();
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let keyboard = File::from(pty.master);
        let (mut reader, (sender, screen)) = (keyboard.try_clone().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 1024];
            while reader
                .read(&mut bytes)
                .is_ok_and(|n| n > 0 && sender.send(bytes[..n].to_vec()).is_ok())
            {}
        });
        Terminal { child, keyboard, screen, unseen: String::new() }
    }

    fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Terminal {
        while !self.unseen.contains(text) {
            let Ok(bytes) = self.screen.recv_timeout(PATIENCE) else {
                panic!("no {text:?} in {:?}", self.unseen)
            };
            self.unseen += &String::from_utf8_lossy(&bytes);
        }
        self.unseen = self.unseen.split_once(text).unwrap().1.to_owned();
        self
    }

    #[track_caller]
    fn exits_with(&mut self, status: i32) {
        assert_eq!(finish(&mut self.child).code(), Some(status));
    }

    #[track_caller]
    fn dies_of_ctrl_c(&mut self) {
        assert_eq!(finish(&mut self.child).signal(), Some(Signal::SIGINT as i32));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().unwrap();
    }
}

/// A loop that says so once it has been compiled.
const SPIN: &str =
    "local n = 0 while true do n = n + 1 if n == 1000 then print('spin' .. 'ning') end end";

#[test]
fn lines_can_be_edited_continued_and_recalled() {
    let mut terminal = Terminal::open(&[]);
    terminal.shows("Lua 5.4").shows("> ").press(&format!("* 7{CTRL_A}6 \r")).shows("42\r\n");
    terminal
        .shows("> ")
        .press("do n = (n or 100) + 1\r")
        .shows(">> ")
        .press("print(n) end\r")
        .shows("101\r\n");
    terminal.shows("> ").press(&format!("{UP}\r")).shows("102\r\n");
    terminal.shows("> ").press("_PROMPT = 'a' .. 'b'\r").shows("ab").press(CTRL_D).exits_with(0);
}

#[test]
fn lines_that_are_typed_ahead_are_kept() {
    Terminal::open(&[]).shows("> ").press("x = 20\ry = 22\rx + y\r").shows("42\r\n");
}

#[test]
fn a_question_shows_before_its_answer_is_read() {
    let mut terminal = Terminal::open(&["-eio.write'how many? ' print(2 * io.read'n')"]);
    terminal.shows("how many? ").press("21\r").shows("42\r\n").exits_with(0);
}

#[test]
fn ctrl_c_is_an_error_in_a_compiled_loop() {
    let mut terminal = Terminal::open(&["-e", SPIN]);
    terminal
        .shows("spinning")
        .press(CTRL_C)
        .shows("interrupted!\r\nstack traceback:")
        .exits_with(1);
}

#[test]
fn ctrl_c_is_an_error_while_input_is_awaited() {
    let mut terminal = Terminal::open(&["-eio.write'ready' io.read()"]);
    terminal.shows("ready").press(CTRL_C).shows("interrupted!").exits_with(1);
}

#[test]
fn a_second_ctrl_c_kills() {
    let mut terminal =
        Terminal::open(&["-e", &format!("while true do pcall(function() {SPIN} end) end")]);
    terminal.shows("spinning").press(CTRL_C).shows("spinning").press(CTRL_C).dies_of_ctrl_c();
}

#[test]
fn each_statement_can_be_interrupted_and_the_prompt_cannot() {
    let mut terminal = Terminal::open(&[]);
    for _ in 0..2 {
        terminal
            .shows("> ")
            .press(&format!("{SPIN}\r"))
            .shows("spinning")
            .press(CTRL_C)
            .shows("[C]: in ?");
    }
    terminal.shows("> ").press(CTRL_C).dies_of_ctrl_c();
}

#[test]
fn ctrl_c_is_left_to_a_command_that_is_being_executed() {
    let code = "for _ = 1, 2 do print(os.execute'echo ready; read line') end for _ = 1, 1e6 do end";
    let mut terminal = Terminal::open(&["-e", code]);
    for _ in 0..2 {
        terminal.shows("ready").press(CTRL_C).shows("nil\tsignal\t2");
    }
    terminal.exits_with(0);
}
