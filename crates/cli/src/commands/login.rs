use std::io::{self, IsTerminal};
use std::thread;

use holdfast::authorization::{AttemptId, Bridge, Event, Method, Outcome, Status};
use tokio::sync::mpsc;

use crate::account::{Account, token_from_environment};
use crate::error::{Error, Exit, Result};
use crate::terminal::{Label, locale, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Sign in with a short code, entered on any device
    #[arg(long)]
    device: bool,
    /// Print the link without opening a browser
    #[arg(long, conflicts_with = "device")]
    no_browser: bool,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    let bridge = Account::open()?.bridge()?;
    let attempt = bridge.start(if args.device { Method::Device } else { Method::Browser })?;
    match follow(&bridge, attempt, &args).await? {
        Outcome::Authorized => {}
        Outcome::Cancelled => return Err(Error::cancelled()),
        Outcome::Failed(error) => return Err(error.into()),
    }
    let mut done = locale().pick("Signed in", "已登录").to_owned();
    if let Status::SignedIn { identity, .. } = bridge.status().await? {
        done.extend(identity.email.map(|email| format!(" ({email})")));
    }
    say(Label::Note, done);
    if token_from_environment().is_some() {
        say(
            Label::Warning,
            locale().pick(
                "HOLDFAST_ACCESS_TOKEN is set, and is used in place of this sign-in",
                "已设置 HOLDFAST_ACCESS_TOKEN，它会取代此次登录",
            ),
        );
    }
    Ok(Exit::Success)
}

async fn follow(bridge: &Bridge, attempt: AttemptId, args: &Args) -> Result<Outcome> {
    let (paste, mut pasted) = mpsc::channel::<String>(1);
    let mut seen = 0;
    loop {
        tokio::select! {
            progress = bridge.observe(attempt, seen) => {
                let progress = progress?;
                seen += progress.events.len();
                progress.events.into_iter().for_each(|event| show(event, args, &paste));
                if let Some(outcome) = progress.outcome {
                    return Ok(outcome);
                }
            }
            Some(address) = pasted.recv() => {
                if let Err(error) = bridge.paste(attempt, &address) {
                    say(Label::Warning, error.message(locale()));
                }
            }
            // The outcome says whether the cancel came in time.
            Ok(()) = tokio::signal::ctrl_c() => drop(bridge.cancel(attempt)?),
        }
    }
}

fn show(event: Event, args: &Args, paste: &mpsc::Sender<String>) {
    match event {
        Event::Browser { url } => {
            say(Label::Note, format!("{}\n{url}", locale().pick("Sign in at:", "请在此登录：")));
            say(
                Label::Hint,
                locale().pick(
                    "If the browser is on another machine, paste here the address that it ends on",
                    "如果浏览器在另一台机器上，请把它最终停留的地址粘贴到这里",
                ),
            );
            if !args.no_browser && io::stderr().is_terminal() {
                // The link is on the screen if there is no browser.
                let _ = open::that_detached(url);
            }
            let paste = paste.clone();
            thread::spawn(move || {
                let lines = io::stdin().lines().map_while(io::Result::ok);
                lines.filter(|it| !it.trim().is_empty()).try_for_each(|it| paste.blocking_send(it))
            });
        }
        Event::Device { url, code } => say(
            Label::Note,
            locale().pick(
                format!("Enter the code {code} at {url}"),
                format!("请在 {url} 输入代码 {code}"),
            ),
        ),
        Event::Notice { notice } => say(Label::Warning, notice.message(locale())),
    }
}
