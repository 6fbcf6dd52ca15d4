use std::path::PathBuf;

use holdfast::image_policy::fetch::Fetcher;
use holdfast::session::{Driver, Session};
use holdfast::session_log::Log;
use holdfast::{Client, Effort, Item, ItemKind, Part, Request, Role, Transport};

use super::session;
use crate::account::{Account, unless_cancelled};
use crate::error::{Error, Exit, Result};
use crate::printer::Printer;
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
    /// The result of a call that the session's last reply made; may be repeated
    #[arg(long = "tool-output", num_args = 2, value_names = ["CALL_ID", "FILE"], requires = "session")]
    tool_outputs: Vec<String>,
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
    let log = args.session.as_deref().map(session::log).transpose()?;
    if let Some(log) = log.as_ref().filter(|_| !args.tool_outputs.is_empty()) {
        request.input = tool_outputs(log, &args.tool_outputs)?;
    }
    // By custom, a lone dash stands for stdin.
    let prompt = Some(args.prompt.join(" ")).filter(|it| it != "-").unwrap_or_default();
    let mut texts = vec![prompt, input::piped()?];
    texts.retain(|text| !text.trim().is_empty());
    let is_empty = texts.is_empty() && args.images.is_empty();
    if is_empty && request.input.is_empty() && !log.as_ref().map_or(Ok(false), awaits_reply)? {
        let error = Error::bad_input(locale().pick("there is nothing to ask", "没有要提问的内容"));
        return Err(error.with_hint(locale().pick(
            "Give a prompt, as in `holdfast ask \"Name a knot\"`, or pipe one in",
            "请给出提示词，如 `holdfast ask \"说出一种绳结\"`，或通过管道传入",
        )));
    }
    let ask = async |client: &Client| {
        let text = (!texts.is_empty()).then(|| Part::Text(texts.join("\n\n").into()));
        let mut parts = Vec::from_iter(text);
        for source in &args.images {
            parts.push(unless_cancelled(image(client, source)).await?);
        }
        request.input.extend((!is_empty).then(|| Item::message(Role::User, &parts)));
        let send = async |client: &Client| {
            let (driver, printer) = (Driver::new(client.clone()), Printer::new(args.json));
            match log {
                Some(log) => printer.show(Session::new(driver, log).turn(request)).await,
                None => printer.show(driver.reply(request)).await,
            }
        };
        recording::around(client, &account.config, args.record.as_deref(), send).await
    };
    account.with_client(ask).await
}

/// Whether the session's last input got no reply, so that it can be sent with no prompt.
fn awaits_reply(log: &Log) -> Result<bool> {
    let conversation = log.read()?;
    let last = conversation.held().last().or(conversation.history().last()).map(Item::kind);
    Ok(matches!(last, Some(ItemKind::Message(Role::User) | ItemKind::Output(_))))
}

/// Reads each pair of a call's id and a file, for calls that are still waiting for a result.
fn tool_outputs(log: &Log, pairs: &[String]) -> Result<Vec<Item>> {
    let (conversation, mut waiting) = (log.read()?, Vec::new());
    for item in conversation.history().iter().chain(conversation.held()) {
        match item.kind() {
            ItemKind::Call(_) => waiting.extend(item.tool_call()),
            ItemKind::Output(_) => waiting.retain(|call| Some(&*call.call_id) != item.call_id()),
            ItemKind::Message(Role::User) => waiting.clear(),
            _ => {}
        }
    }
    let answer = |[id, file]: &[String; 2]| {
        let Some(at) = waiting.iter().position(|call| call.call_id == *id) else {
            let ids: Vec<_> = waiting.iter().map(|call| call.call_id.as_str()).collect();
            let error = Error::bad_input(format!("no call `{id}` is waiting for a result"));
            let hint = (!ids.is_empty()).then(|| format!("These are: {}", ids.join(", ")));
            return Err(Error { hint, ..error });
        };
        Ok(waiting.remove(at).output(input::file(file.as_ref())?))
    };
    pairs.as_chunks().0.iter().map(answer).collect()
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
