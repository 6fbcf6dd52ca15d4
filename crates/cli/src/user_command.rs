//! The user's own client, given after `--`.

use std::io;
use std::process::Command;

use holdfast_replay::made_up_token;

use crate::error::Error;

#[derive(clap::Args)]
pub(crate) struct UserCommand {
    /// Your client. It finds the backend in HOLDFAST_BASE_URL, or where an argument has {base_url}
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<String>,
}

impl UserCommand {
    pub(crate) fn is_given(&self) -> bool {
        !self.words.is_empty()
    }

    /// The command, with whatever sign-in it has.
    pub(crate) fn pointed_at(&self, base_url: &str) -> Command {
        let mut words = self.words.iter().map(|word| word.replace("{base_url}", base_url));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).env("HOLDFAST_BASE_URL", base_url);
        command
    }

    /// The command, with a token that only a loopback backend takes.
    pub(crate) fn without_account(&self, base_url: &str) -> Command {
        let mut command = self.pointed_at(base_url);
        command.env("HOLDFAST_ACCESS_TOKEN", made_up_token());
        command
    }

    pub(crate) fn did_not_start(&self, error: &io::Error) -> Error {
        let program = self.words.first().map_or("", String::as_str);
        Error::bad_input(format!("cannot run `{program}`: {error}"))
    }
}
