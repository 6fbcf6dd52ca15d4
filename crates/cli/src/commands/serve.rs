use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::Duration;

use holdfast::Client;
use holdfast::authorization::Status;
use holdfast_gateway::{Gateway, Key, Settings};

use crate::account::Account;
use crate::error::{Error, Exit, Result};
use crate::settings::variable;
use crate::stop_signal::StopSignal;
use crate::terminal::{Label, locale, print, say};

const KEY_VARIABLE: &str = "HOLDFAST_GATEWAY_KEY";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = Settings::default().listen.port())]
    port: u16,
    /// The address to listen on. In a container, use 0.0.0.0
    #[arg(long, value_name = "ADDRESS", default_value_t = Settings::default().listen.ip())]
    listen: IpAddr,
    /// A name that clients reach the gateway by, beside those of loopback; may be repeated
    #[arg(long = "allow-host", value_name = "HOST", value_parser = host)]
    allowed_hosts: Vec<String>,
    /// A web origin that may call the gateway, beside those on loopback; may be repeated
    #[arg(long = "allow-origin", value_name = "ORIGIN", value_parser = origin)]
    allowed_origins: Vec<String>,
    /// Print the key and settings for common clients, and exit
    #[arg(long)]
    show_key: bool,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    let account = Account::open()?;
    let key = key(&account)?;
    let mut settings = Settings::default();
    settings.listen = (args.listen, args.port).into();
    settings.allowed_hosts = args.allowed_hosts;
    settings.allowed_origins = args.allowed_origins;
    settings.locale = locale();
    if args.show_key {
        return account.with_client(async |client| show_key(client, &key, &settings)).await;
    }
    // Each stream takes two descriptors, and a shell often allows only 256 or 1,024.
    _ = rlimit::increase_nofile_limit(4 * settings.max_concurrency as u64 + 1024);
    let serve = async |client: &Client| {
        let (address, drain) = (settings.listen, settings.drain.as_secs());
        let gateway = Gateway::bind(client.clone(), &key, settings).map_err(|error| {
            Error::failed(format!("cannot listen on {address}: {error}"))
                .with_hint("Choose another with --port or --listen")
        })?;
        let (mut stop, mut hurry) = (StopSignal::listen()?, StopSignal::listen()?);
        print(gateway.base_url())?;
        say(
            Label::Note,
            "Use this as the base URL. `holdfast serve --show-key` prints the API key",
        );
        if !address.ip().is_loopback() {
            say(Label::Warning, "Other machines can connect, and the key travels unencrypted");
        }
        if !matches!(account.status().await, Ok(Status::SignedIn { .. })) {
            say(Label::Warning, "Not signed in. Requests fail until you run `holdfast login`");
        }
        let draining = async {
            stop.next().await;
            say(Label::Note, format!("Giving requests {drain} s to finish. Ctrl-C stops at once"));
        };
        let stopped_twice = async {
            hurry.next().await;
            hurry.next().await;
        };
        tokio::select! {
            () = gateway.serve(draining) => Ok(Exit::Success),
            () = stopped_twice => Ok(Exit::Cancelled),
            never = give_memory_back() => match never {},
        }
    };
    account.with_client(serve).await
}

/// The allocator returns freed memory only as it works, which an idle gateway gives it no cause to.
async fn give_memory_back() -> Infallible {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        mimalloc::collect(true);
    }
}

fn key(account: &Account) -> Result<Key> {
    if let Some(key) = variable(KEY_VARIABLE) {
        return key.parse().map_err(|error| Error::bad_input(format!("{KEY_VARIABLE}: {error}")));
    }
    let path = account.home.data.join("gateway.key");
    Key::load_or_create(&path).map_err(|error| {
        let step = match error.kind() {
            ErrorKind::InvalidData => "Delete the file to get a new key",
            _ => "Check its folder's space and permissions",
        };
        Error::failed(format!("{}: {error}", path.display()))
            .with_hint(format!("{step}, or set {KEY_VARIABLE}"))
    })
}

fn show_key(client: &Client, key: &Key, settings: &Settings) -> Result<Exit> {
    let model = serde_json::Value::from(client.profile().resolve_model(None).slug);
    print(format_args!(
        include_str!("serve_settings.txt"),
        key = key.expose(),
        url = settings.base_url(),
        model = model
    ))?;
    Ok(Exit::Success)
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_a_host = !text.is_empty() && !text.contains(['/', '*', ' ', ',']);
    is_a_host.then(|| text.to_owned()).ok_or("expected one name, such as gateway.internal")
}

fn origin(text: &str) -> Result<String, &'static str> {
    let name = text.trim_end_matches('/').split_once("://").and_then(|(_, name)| host(name).ok());
    name.map(|_| text.to_owned()).ok_or("expected one origin, such as https://app.example")
}
