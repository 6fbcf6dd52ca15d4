//! One test that records when asked to, and otherwise replays.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Backend, BackendBuilder, Matching, Mismatch, Recorder, Recording, made_up_token};

const REAL_BACKEND: &str = "https://chatgpt.com/backend-api";

/// A backend for a test: a recording, or with `HOLDFAST_RECORD=1` the real one behind a recorder.
///
/// ```no_run
/// # fn run_the_agent(_: String, _: String) {}
/// let cassette = holdfast_replay::Cassette::open("tests/agent.holdfast.jsonl")?;
/// run_the_agent(cassette.url(), cassette.token());
/// cassette.finish()?;
/// # Ok::<(), holdfast_replay::Mismatch>(())
/// ```
#[derive(Debug)]
#[must_use = "`finish` is what checks the requests"]
pub struct Cassette(Mode);

#[derive(Debug)]
enum Mode {
    Replaying(Backend),
    Recording(Recorder, PathBuf),
}

impl BackendBuilder {
    /// Opens a [`Cassette`] that replays with these settings.
    ///
    /// # Errors
    /// If the recording cannot be read, or when recording, written.
    pub fn cassette(self, path: impl AsRef<Path>) -> Result<Cassette, Mismatch> {
        let path = path.as_ref();
        if variable("HOLDFAST_RECORD")
            .is_none_or(|it| it == "0" || it.eq_ignore_ascii_case("false"))
        {
            let recording = Recording::load(path).map_err(|error| {
                Mismatch::of(format!("{error}\nRecord it with HOLDFAST_RECORD=1"))
            })?;
            return Ok(Cassette(Mode::Replaying(self.start(recording).map_err(Mismatch::of)?)));
        }
        let upstream = variable("HOLDFAST_BASE_URL").unwrap_or_else(|| REAL_BACKEND.to_owned());
        let upstream =
            upstream.parse().map_err(|it| Mismatch::of(format!("HOLDFAST_BASE_URL: {it}")))?;
        let recorder = Recorder::to(upstream).start(path).map_err(Mismatch::of)?;
        Ok(Cassette(Mode::Recording(recorder, path.to_owned())))
    }
}

impl Cassette {
    /// Replays with requests matched in order and no pauses. [`BackendBuilder::cassette`] takes
    /// other settings.
    ///
    /// # Errors
    /// If the recording cannot be read, or when recording, written.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Mismatch> {
        Backend::builder().matching(Matching::InOrder).timing(false).cassette(path)
    }

    /// What the client uses in place of `https://chatgpt.com/backend-api`.
    pub fn url(&self) -> String {
        match &self.0 {
            Mode::Replaying(backend) => backend.url(),
            Mode::Recording(recorder, _) => recorder.url(),
        }
    }

    /// A token for the client: `HOLDFAST_ACCESS_TOKEN` when recording, or else a made-up one.
    pub fn token(&self) -> String {
        let is_recording = matches!(self.0, Mode::Recording(..));
        variable("HOLDFAST_ACCESS_TOKEN").filter(|_| is_recording).unwrap_or_else(made_up_token)
    }

    /// Ends the test.
    ///
    /// # Errors
    /// When replaying, as [`Backend::verify`]. When recording, if nothing was written.
    pub fn finish(self) -> Result<(), Mismatch> {
        match self.0 {
            Mode::Replaying(backend) => backend.verify(),
            Mode::Recording(recorder, path) => match recorder.finish() {
                Ok(0) => Err(Mismatch::of(format!("{}: no turn was recorded", path.display()))),
                Ok(_) => Ok(()),
                Err(error) => Err(Mismatch::of(format!("{}: {error}", path.display()))),
            },
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
