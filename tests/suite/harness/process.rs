//! Programs that keep running. None outlives the test binary, however that ends.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::{eventually, repository};

/// A loopback port that is free, for a program that must know its port beforehand. It lies below the ports that the
/// kernel hands out and those that the scripts pick.
pub fn free_port() -> u16 {
    eventually("a free port", || {
        Some(fastrand::u16(2_000..12_000)).filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
    })
}

/// A running program, with its output kept. Dropping it kills the program and the program's children.
pub struct Process {
    child: Child,
    /// Kills the program's process group once its own input closes.
    watchdog: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.process_group(0).spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let mut watchdog = Command::new("bash");
        watchdog.args(["-c", r#"read -r _; kill -KILL -- "-$0""#, &child.id().to_string()]);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Self { child, watchdog: watchdog.spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Sends a signal such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&mut self, name: &str) {
        assert!(self.status().is_none(), "the program has ended:\n{}", self.stderr());
        let kill = Command::new("bash").args(["-c", &format!("kill -{name} {}", self.id())]).status();
        assert!(kill.unwrap().success());
    }

    /// `kill -9`, at once.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.wait();
    }

    /// How the program ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap();
        if status.is_some() {
            // Later, the group's id could be another program's. Waiting closes the watchdog's input.
            self.watchdog.wait().unwrap();
        }
        status
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the program to end", || self.status())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.watchdog.wait();
        let _ = self.child.wait();
    }
}

/// A running `scripts/control-plane` or `scripts/postgres`. It cleans up by itself when its input closes.
pub(super) struct Script {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Script {
    /// Gives the script's first line too.
    pub fn start(name: &str, args: &[&str]) -> (Self, String) {
        let mut command = Command::new(repository("scripts").join(name));
        // No test cuts the machine's power.
        command.args(args).env("ETCD_UNSAFE_NO_FSYNC", "true").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut script = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let line = script.answer();
        (script, line)
    }

    pub fn order(&mut self, order: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{order}").unwrap();
        assert_eq!(self.answer(), "ok");
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        assert!(self.answers.read_line(&mut line).unwrap() > 0, "the script failed: its message is on standard error");
        line.trim().to_owned()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
