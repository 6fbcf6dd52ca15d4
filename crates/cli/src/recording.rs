//! Recording, for `ask --record` and `mock --record`.

use std::path::Path;

use holdfast::{Client, Config};
use holdfast_replay::Recorder;

use crate::error::{Error, Result};
use crate::terminal::{Label, say};

/// Starts a recorder in front of the configured backend.
pub(crate) fn start(config: &Config, port: u16, path: &Path) -> Result<Recorder> {
    let route = config.backend_route()?;
    let recorder = Recorder::to(route.endpoint().clone()).http_client(route.upgrade_client()?);
    (recorder.port(port).start(path))
        .map_err(|error| Error::bad_input(format!("cannot record: {error}")))
}

pub(crate) fn finish(recorder: Recorder, path: &Path) -> Result<()> {
    let file = path.display();
    match recorder.finish().map_err(|error| Error::failed(format!("{file}: {error}")))? {
        0 => say(Label::Warning, format!("No turn was recorded, so {file} was left alone")),
        turns => say(Label::Note, format!("Turns recorded in {file}: {turns}")),
    }
    Ok(())
}

/// Runs `work` with `client`, whose traffic is recorded if there is a `path`.
pub(crate) async fn around<T>(
    client: &Client,
    config: &Config,
    path: Option<&Path>,
    work: impl AsyncFnOnce(&Client) -> Result<T>,
) -> Result<T> {
    let Some(path) = path else { return work(client).await };
    let recorder = start(config, 0, path)?;
    let result = work(&client.through(&recorder.url())?).await;
    finish(recorder, path).and(result)
}
