use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use holdfast::failure_normalizer::Evidence;
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use crate::error::{Error, Exit, Result};
use crate::terminal::{Label, locale, print, print_json, say};
use crate::{hints, input};

/// A failure with what is known of how it came.
#[derive(Deserialize)]
struct Case {
    via: String,
    status: Option<u16>,
    headers: Option<BTreeMap<String, Value>>,
    #[serde(default)]
    body: Value,
}

pub(crate) fn run(format: Format) -> Result<Exit> {
    if io::stdin().is_terminal() {
        say(Label::Note, "Paste the error, then press Ctrl-D");
    }
    let failure = evidence(&input::text("stdin", io::stdin())?)?.classify();
    if format.json {
        print_json(&failure.to_json(locale()))?;
        return Ok(Exit::Success);
    }
    print(format_args!("{}: {}", failure.code(), hints::describe(&failure)))?;
    print(match failure.is_transient() {
        true => locale()
            .pick("It may be sent again, unless output had begun.", "若尚未开始输出，可以重发。"),
        false => locale().pick("Do not send it again as it is.", "请勿原样重发。"),
    })?;
    hints::next_step(&failure).inspect(|hint| say(Label::Hint, hint));
    Ok(Exit::Success)
}

fn evidence(text: &str) -> Result<Evidence> {
    if text.trim().is_empty() {
        let hint = "Pipe the error in, as in `holdfast explain < error.txt`";
        return Err(Error::bad_input("stdin is empty").with_hint(hint));
    }
    let object = serde_json::from_str::<Value>(text).ok().filter(|it| it.get("via").is_some());
    let Some(object) = object else { return Ok(Evidence::message(text)) };
    let case = Case::deserialize(object).map_err(|it| Error::bad_input(format!("stdin: {it}")))?;
    let body = plain(case.body);
    match (case.via.to_lowercase().as_str(), case.status) {
        ("http", Some(status)) => {
            let headers = case.headers.into_iter().flatten().map(|(name, it)| (name, plain(it)));
            Ok(Evidence::http(status, headers, body))
        }
        ("event", _) => Ok(Evidence::event(body)),
        ("message" | "http", _) => Ok(Evidence::message(&body)),
        _ => Err(Error::bad_input("stdin: `via` is http, event or message")),
    }
}

fn plain(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
