use std::iter;
use std::path::{Path, PathBuf};

use holdfast::{AccessToken, Client, Config, FinishReason, Request, Transport, Turn};
use holdfast_replay::{Backend, Fault, Outcome, Recording, Report, Sweep, Via, made_up_token};
use serde_json::json;

use crate::error::{Error, Exit, Result};
use crate::printer::Printer;
use crate::terminal::{print, print_json};
use crate::user_command::UserCommand;

/// More requests than one turn's retries and repairs can make.
const MAX_ATTEMPTS: usize = 16;
/// With no pauses to play, silence this long can only be a stall.
const STALL_MS: u64 = 3_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// SSE bodies, WebSocket frames one to a line, or Holdfast recordings
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Break each turn's first attempt, as in cut:50%, stall:headers, status:429 or chunk:7.
    /// Repeat it to break the retries too
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,
    /// Cut each turn at and inside every event, and check that no promise breaks: by Holdfast, or by
    /// the COMMAND
    #[arg(long, conflicts_with_all = ["faults", "timing"])]
    sweep: bool,
    /// sse, websocket, websocket-cached or auto
    #[arg(long, default_value = "sse")]
    transport: Transport,
    /// Play the recorded pauses
    #[arg(long)]
    timing: bool,
    /// Print one JSON object for each turn, or for each file swept
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: UserCommand,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    if args.client.is_given() && !args.sweep {
        let error = Error::bad_input("a command goes with --sweep");
        return Err(error.with_hint("To run it once, use `holdfast mock FILE -- COMMAND`"));
    }
    let recordings = args.files.iter().map(Recording::load).collect::<Result<Vec<_>, _>>()?;
    let mut exit = Exit::Success;
    for (path, recording) in args.files.iter().zip(recordings) {
        exit = exit.or_worse(match args.sweep {
            true => show_report(&args, path, &sweep(&args, recording).await?)?,
            false => play(&args, &recording).await?,
        });
        if exit == Exit::Cancelled {
            break;
        }
    }
    Ok(exit)
}

fn start_turn(args: &Args, base_url: String) -> Result<Turn> {
    let mut config = Config { base_url, transport: args.transport, ..Config::default() };
    config.proxy = Some("direct".to_owned());
    if !args.timing {
        (config.retry_backoff_ms, config.idle_timeout_ms) = (0, STALL_MS);
    }
    let client = Client::new(&config, AccessToken::new(made_up_token()))?;
    Ok(client.turn(Request::new("Play the recording")))
}

async fn play(args: &Args, recording: &Recording) -> Result<Exit> {
    let (mut rest, mut exit) = (recording.turns(), Exit::Success);
    while let Some(last) = rest.last().filter(|_| exit != Exit::Cancelled) {
        // A retry gets the turn that was recorded next, or the last one again.
        let answers = rest.iter().chain(iter::repeat(last)).take(MAX_ATTEMPTS).cloned();
        let backend =
            Backend::builder().timing(args.timing).start(Recording::from_iter(answers))?;
        args.faults.iter().cloned().for_each(|fault| backend.inject(fault));
        exit = exit.or_worse(Printer::new(args.json).show(start_turn(args, backend.url())?).await?);
        rest = &rest[(MAX_ATTEMPTS - backend.unused_turns()).clamp(1, rest.len())..];
    }
    Ok(exit)
}

async fn sweep(args: &Args, recording: Recording) -> Result<Report> {
    if args.client.is_given() {
        let sweep = Sweep::new(recording);
        let report = sweep.run_command(|base_url| args.client.without_account(base_url)).await;
        return report.map_err(|error| args.client.did_not_start(&error));
    }
    let is_sse = args.transport == Transport::Sse;
    let sweep = Sweep::new(recording).via(if is_sse { Via::Sse } else { Via::WebSocket });
    let client = async |base_url| {
        let Ok(turn) = start_turn(args, base_url) else { return Outcome::default() };
        let reply = turn.reply().await;
        Outcome {
            tool_calls: reply.finish.tool_calls().count(),
            claimed_success: matches!(
                reply.finish.reason,
                FinishReason::Stop | FinishReason::ToolCalls
            ),
            text: reply.text,
            refusal: reply.refusal,
            ..Outcome::default()
        }
    };
    Ok(sweep.inside_events(is_sse).run(client).await?)
}

fn show_report(args: &Args, path: &Path, report: &Report) -> Result<Exit> {
    if args.json {
        let broken = report.broken().map(|cut| {
            let breaches: Vec<_> = cut.breaches.iter().map(ToString::to_string).collect();
            json!({"turn": cut.turn + 1, "fault": cut.fault.to_string(), "breaches": breaches})
        });
        let (file, broken) = (path.to_string_lossy(), broken.collect::<Vec<_>>());
        print_json(&json!({"file": file, "cuts": report.cuts.len(), "broken": broken}))?;
    } else {
        print(format_args!("{}: {report}", path.display()))?;
    }
    Ok(if report.passed() { Exit::Success } else { Exit::Failed })
}
