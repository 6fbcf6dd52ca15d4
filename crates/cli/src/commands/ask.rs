use std::path::PathBuf;

use holdfast::image_policy::fetch::Fetcher;
use holdfast::session::Driver;
use holdfast::{Client, Effort, Item, Part, Request, Role, Transport};

use super::session;
use crate::account::{Account, unless_cancelled};
use crate::error::{Error, Exit, Result};
use crate::terminal::locale;
use crate::{input, recording};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to ask. Piped input is added after it
    prompt: Vec<String>,
    /// The model, in place of the configured or first listed one
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// How hard the model thinks, such as low, medium or high
    #[arg(long)]
    effort: Option<Effort>,
    /// Use the Fast tier, which spends quota faster
    #[arg(long)]
    fast: bool,
    /// auto, sse, websocket or websocket-cached
    #[arg(long)]
    transport: Option<Transport>,
    /// A JSON file of tools. Calls are printed, one to a line, and never run
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// A JSON Schema that the answer must follow
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// An image to attach; may be repeated
    #[arg(long = "image", value_name = "PATH|URL")]
    images: Vec<String>,
    /// Go on with this stored conversation, or begin it
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Write the traffic to this file, for `holdfast replay` and `holdfast mock`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Print one JSON object, however the turn ends
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    let account = Account::open()?;
    let mut request = Request {
        model: args.model,
        system: args.system,
        effort: args.effort,
        fast: args.fast.then_some(true),
        transport: args.transport,
        tools: args.tools.as_deref().map(input::tools).transpose()?.unwrap_or_default(),
        schema: args.schema.as_deref().map(input::schema).transpose()?,
        ..Request::default()
    };
    let mut texts = vec![args.prompt.join(" "), input::piped()?];
    texts.retain(|text| !text.trim().is_empty());
    let log = args.session.as_deref().map(session::log).transpose()?;
    let is_empty = texts.is_empty() && args.images.is_empty();
    if is_empty && !log.as_ref().map_or(Ok(false), session::awaits_reply)? {
        let error = Error::bad_input("there is nothing to ask");
        return Err(
            error.with_hint("Give a prompt, as in `holdfast ask \"Name a knot\"`, or pipe one in")
        );
    }
    let ask = async |client: &Client| {
        let text = (!texts.is_empty()).then(|| Part::Text(texts.join("\n\n").into()));
        let mut parts = Vec::from_iter(text);
        for source in &args.images {
            parts.push(unless_cancelled(image(client, source)).await?);
        }
        request.input.extend((!is_empty).then(|| Item::message(Role::User, &parts)));
        let send = async |client: &Client| {
            session::ask(Driver::new(client.clone(), &account.config), log, request, args.json)
                .await
        };
        recording::around(client, &account.config, args.record.as_deref(), send).await
    };
    account.with_client(ask).await
}

async fn image(client: &Client, source: &str) -> Result<Part<'static>> {
    let policy = *client.image_policy();
    let image = if source.contains("://") {
        Fetcher::new(policy).behind_proxy(client.wire().route().is_proxied()).fetch(source).await
    } else {
        policy.prepare_file(source)
    };
    let image = image.map_err(|error| Error::bad_input(error.message(locale())))?;
    Ok(Part::Image { url: image.data_url().into(), detail: None })
}
