//! A client that is another program.

use std::io;
use std::process::{Command, Output, Stdio};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Outcome, Report, Sweep};

impl Sweep {
    /// Sweeps a program, which `command` sets up for a base URL. One that hangs is killed.
    ///
    /// If it prints an object like that of `holdfast ask --json`, that is its outcome. Otherwise
    /// what it prints is its text, and exit status 0 claims success.
    ///
    /// # Errors
    /// If a backend or the program cannot be started.
    pub async fn run_command(&self, command: impl Fn(&str) -> Command) -> io::Result<Report> {
        self.try_run(|base_url| {
            let mut command = tokio::process::Command::from(command(&base_url));
            async move { command.stdin(Stdio::null()).kill_on_drop(true).output().await.map(outcome) }
        })
        .await
    }
}

#[derive(Deserialize)]
struct Printed {
    finish: String,
    text: String,
    #[serde(default)]
    refusal: String,
    #[serde(default)]
    tool_calls: Vec<IgnoredAny>,
}

fn outcome(output: Output) -> Outcome {
    match serde_json::from_slice::<Printed>(&output.stdout) {
        Ok(Printed { finish, text, refusal, tool_calls }) => Outcome {
            text,
            refusal,
            tool_calls: tool_calls.len(),
            claimed_success: matches!(finish.as_str(), "stop" | "tool-calls"),
            has_other_output: false,
        },
        Err(_) => Outcome {
            text: String::from_utf8_lossy(&output.stdout).into_owned(),
            claimed_success: output.status.success(),
            has_other_output: true,
            ..Outcome::default()
        },
    }
}
