use std::path::PathBuf;

use holdfast_replay::{Backend, Fault, Recording};

use crate::error::{Error, Exit, Result};
use crate::terminal::{Label, print, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The recordings, whose turns answer requests in order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The port on 127.0.0.1; by default, a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Break the first attempt, as in cut:50% or status:429. Repeat it to break more
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    let recordings = args.files.iter().map(Recording::load).collect::<Result<Vec<_>, _>>()?;
    let turns = Recording::from_iter(recordings.into_iter().flatten());
    let backend =
        Backend::builder().port(args.port).logging(false).start(turns).map_err(|error| {
            Error::failed(format!("port {}: {error}", args.port))
                .with_hint("Choose another with --port")
        })?;
    args.faults.into_iter().for_each(|fault| backend.inject(fault));
    print(backend.url())?;
    say(Label::Note, "Use this as the client's base URL. Ctrl-C stops it");
    tokio::signal::ctrl_c().await?;
    Ok(Exit::Success)
}
