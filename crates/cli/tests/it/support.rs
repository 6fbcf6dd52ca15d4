use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Output, Stdio};
use std::{env, fs};

pub(crate) use holdfast_replay::{Backend, Issuer, Recording, Refusal, Script, Turn};
use serde_json::Value;
use tempfile::TempDir;

/// A user with an empty home, whose every URL is on loopback.
pub(crate) struct User {
    pub(crate) home: TempDir,
    pub(crate) backend: Backend,
    pub(crate) issuer: Issuer,
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl User {
    pub(crate) fn signed_out(backend: Backend) -> Self {
        let (home, issuer) = (tempfile::tempdir().unwrap(), Issuer::start().unwrap());
        Self { home, backend, issuer, variables: Vec::new() }
    }

    pub(crate) fn with_token(turns: impl Into<Recording>) -> Self {
        let mut user = Self::signed_out(Backend::start(turns).unwrap());
        user.variables.push(("HOLDFAST_ACCESS_TOKEN", holdfast_replay::made_up_token()));
        user
    }

    /// `holdfast` with these words, run in the home folder.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_holdfast"));
        command.env_clear().envs(env::var_os("SYSTEMROOT").map(|it| ("SYSTEMROOT", it)));
        command.env("HOLDFAST_HOME", ".").env("TZ", "UTC").current_dir(self.home.path());
        command.env("HOLDFAST_BASE_URL", self.backend.url());
        command.env("HOLDFAST_AUTH_URL", self.issuer.url()).envs(self.variables.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.args(words.split_whitespace());
        command
    }

    pub(crate) fn run(&self, words: &str) -> String {
        show(&self.command(words).output().unwrap())
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, words: &str) -> String {
        let mut child = self.command(words).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        show(&child.wait_with_output().unwrap())
    }

    pub(crate) fn json(&self, words: &str) -> Value {
        let output = self.command(words).arg("--json").output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", show(&output)))
    }

    pub(crate) fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.home.path().join(name), contents).unwrap();
    }

    pub(crate) fn copy_fixture(&self, name: &str) {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures");
        self.save(name, fs::read(fixtures.join(name)).unwrap());
    }

    /// Signs in by device code, and gives all that was said.
    pub(crate) fn sign_in(&self) -> String {
        let mut login = Dialogue::start(self.command("-vv login --device"));
        assert!(self.issuer.approve(&login.word_starting("KELP-")));
        login.end(0)
    }
}

/// A command whose stderr is read while it runs.
pub(crate) struct Dialogue {
    pub(crate) child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

impl Dialogue {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
    }

    pub(crate) fn word_starting(&mut self, prefix: &str) -> String {
        loop {
            if let Some(word) = self.said.split_whitespace().find(|it| it.starts_with(prefix)) {
                return word.to_owned();
            }
            assert_ne!(self.stderr.read_line(&mut self.said).unwrap(), 0, "{}", self.said);
        }
    }

    pub(crate) fn end(mut self, code: i32) -> String {
        while self.stderr.read_line(&mut self.said).unwrap() > 0 {}
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.said);
        std::mem::take(&mut self.said)
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

/// The exit status, then stdout, then stderr with each line marked.
pub(crate) fn show(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr).replace(".\\", "./").replace(".exe", "");
    let stderr: String =
        stderr.lines().map(|line| format!("! {line}\n").replace(" \n", "\n")).collect();
    let stdout = String::from_utf8_lossy(&output.stdout);
    format!("exit {}\n{stdout}{stderr}", output.status.code().unwrap_or(-1))
}

pub(crate) fn says(text: &str) -> Turn {
    Script::named("a").text(text).completed()
}

/// The same text as editors and shells save it.
pub(crate) fn as_people_save(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), windows.into(), utf16]
}
