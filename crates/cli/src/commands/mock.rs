use std::path::{Path, PathBuf};
use std::process::Command;

use holdfast_replay::{Backend, Fault, Matching, Recording};

use crate::account::Account;
use crate::error::{Error, Exit, Result};
use crate::recording;
use crate::stop_signal::{Stop, StopSignal};
use crate::terminal::{Label, print, say};
use crate::user_command::UserCommand;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The recordings, whose turns answer requests in order. With --record, the file to write
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The port on 127.0.0.1; by default, a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Break the first attempt, as in cut:50% or status:429. Repeat it to break more
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,
    /// Check each request against the recorded one
    #[arg(long = "match", value_name = "ORDER")]
    order: Option<Order>,
    /// A field to leave out of matching, as in input.*.id; may be repeated
    #[arg(long = "ignore", value_name = "PATH", requires = "order")]
    ignored: Vec<String>,
    /// Leave out the recorded pauses
    #[arg(long)]
    no_timing: bool,
    /// Pass traffic on to the real backend, with the client's own sign-in, and write it down
    #[arg(long, conflicts_with_all = ["faults", "order", "no_timing"])]
    record: bool,
    #[command(flatten)]
    client: UserCommand,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    InOrder,
    AnyOrder,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    match (args.record, &args.files[..]) {
        (false, _) => play(&args).await,
        (true, [path]) => record(&args, path).await,
        (true, _) => Err(Error::bad_input("--record writes one file")),
    }
}

async fn play(args: &Args) -> Result<Exit> {
    let recordings = args.files.iter().map(Recording::load).collect::<Result<Vec<_>, _>>()?;
    let turns = Recording::from_iter(recordings.into_iter().flatten());
    let builder = Backend::builder().port(args.port).logging(false).timing(!args.no_timing);
    let builder = builder.matching(match args.order {
        None => Matching::Off,
        Some(Order::InOrder) => Matching::InOrder,
        Some(Order::AnyOrder) => Matching::AnyOrder,
    });
    let builder = args.ignored.iter().fold(builder, |builder, path| builder.ignore(path));
    let backend = builder.start(turns).map_err(|error| {
        Error::failed(format!("port {}: {error}", args.port))
            .with_hint("Choose another with --port")
    })?;
    args.faults.iter().for_each(|fault| backend.inject(fault.clone()));
    let exit = serve(args, &backend.url(), UserCommand::without_account).await?;
    if exit != Exit::Cancelled && (args.client.is_given() || args.order.is_some()) {
        backend.verify().map_err(Error::failed)?;
    }
    Ok(exit)
}

async fn record(args: &Args, path: &Path) -> Result<Exit> {
    let recorder = recording::start(&Account::open()?.config, args.port, path)?;
    let exit = serve(args, &recorder.url(), UserCommand::pointed_at).await?;
    recording::finish(recorder, path)?;
    Ok(exit)
}

/// Waits for the user's command, or with none, for a signal.
async fn serve(args: &Args, url: &str, command: fn(&UserCommand, &str) -> Command) -> Result<Exit> {
    let mut stop = StopSignal::listen()?;
    if !args.client.is_given() {
        print(url)?;
        say(Label::Note, "Use this as the client's base URL. Ctrl-C stops it");
        stop.next().await;
        return Ok(Exit::Success);
    }
    let mut command = tokio::process::Command::from(command(&args.client, url));
    let child = command.kill_on_drop(true).spawn();
    let mut child = child.map_err(|error| args.client.did_not_start(&error))?;
    let mut if_it_fails = Exit::Failed;
    loop {
        tokio::select! {
            biased;
            stop = stop.next() => match stop {
                // The command has it too, and may clean up or carry on.
                Stop::Interrupt => if_it_fails = Exit::Cancelled,
                Stop::Terminate => return Ok(Exit::Cancelled),
            },
            status = child.wait() => {
                return Ok(if status?.success() { Exit::Success } else { if_it_fails });
            }
        }
    }
}
