//! Programs that run to their end.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

/// A path in the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path of a program that `scripts/tool` knows, installed first if need be.
pub fn tool(name: &str) -> PathBuf {
    static FOUND: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    let find = || Run(Command::new(repository("scripts/tool")), Vec::new()).args(&[name]).succeed().trim().into();
    found.entry(name.to_owned()).or_insert_with(find).clone()
}

/// The built binary, with no server or token set.
pub fn kubeplan(args: &[&str]) -> Run {
    Run::new(env!("CARGO_BIN_EXE_kubeplan")).args(args)
}

/// A command and its standard input. Of the environment it sees only `PATH`, so that a CI system's variables or the
/// developer's kubeconfig cannot change a test.
pub struct Run(Command, Vec<u8>);

impl Run {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", env!("CARGO_TARGET_TMPDIR"));
        Self(command, Vec::new())
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.0.args(args);
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.0.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.0.current_dir(dir);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.1 = input.as_ref().to_vec();
        self
    }

    /// The command itself, for `Process::spawn` or for pipes of one's own.
    pub fn command(self) -> Command {
        self.0
    }

    pub fn output(self) -> Output {
        let Self(mut command, input) = self;
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let mut stdin = child.stdin.take().unwrap();
        // A program may end without reading its input, or write before it has read it all.
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        Output {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Asserts that the program exits with 0, and gives its standard output.
    #[track_caller]
    pub fn succeed(self) -> String {
        self.output().expect(0).stdout
    }
}

#[derive(Debug, Clone)]
pub struct Output {
    /// -1 when a signal ended the program.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "wrong exit code\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}
