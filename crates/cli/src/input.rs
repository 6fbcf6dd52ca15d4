//! Reads what users hand in: text on stdin, and files of settings, tools and schemas.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use holdfast::{RawObject, Schema, Tool};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::terminal::{Label, locale, say};

/// Several times the text that the largest context window holds.
const MAX_TEXT_MIB: u64 = 32;

/// Longer than most commands take to fill a pipe, and short enough that nobody gives up first.
const PIPE_PATIENCE: Duration = Duration::from_secs(3);

/// What was piped in; nothing, if stdin is a terminal.
pub(crate) fn piped() -> Result<String> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let (_reading, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(PIPE_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            say(Label::Note, locale().pick(
                "Waiting for stdin to end. If nothing is piped in, close it, as with `</dev/null`",
                "正在等待标准输入结束。如果没有管道输入，请关闭它，如 `</dev/null`",
            ));
        }
    });
    text("stdin", io::stdin())
}

pub(crate) fn file(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    text(&name, File::open(path).map_err(|error| Error::bad_input(format!("{name}: {error}")))?)
}

pub(crate) fn text(name: &str, source: impl Read) -> Result<String> {
    let refuse = |why: String| Error::bad_input(format!("{name}: {why}"));
    let (mut bytes, limit) = (Vec::new(), MAX_TEXT_MIB << 20);
    source.take(limit + 1).read_to_end(&mut bytes).map_err(|error| refuse(error.to_string()))?;
    if bytes.len() as u64 > limit {
        return Err(refuse(format!("it is over the limit of {MAX_TEXT_MIB} MiB")));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(refuse("it is not UTF-8 text".into()).with_hint("Save or convert it as UTF-8")),
    }
}

/// A list of tools, an object with such a list under `tools`, or one tool.
pub(crate) fn tools(path: &Path) -> Result<Vec<Tool>> {
    #[derive(Deserialize)]
    struct Wrapped {
        tools: Vec<Tool>,
    }
    let json = file(path)?;
    let tools = match serde_json::from_str::<RawObject<'_>>(&json) {
        Ok(object) if object.raw("tools").is_some() && object.raw("type").is_none() => {
            serde_json::from_str(&json).map(|it: Wrapped| it.tools)
        }
        _ if json.trim_start().starts_with('{') => serde_json::from_str(&json).map(|it| vec![it]),
        _ => serde_json::from_str(&json),
    };
    tools.map_err(|error| {
        Error::bad_input(format!("{}: {error}", path.display())).with_hint(
            r#"A tools file is JSON such as [{"name": "add", "parameters": {"type": "object"}}]"#,
        )
    })
}

/// A JSON Schema, bare or in the API's `{name, schema, strict}` wrapper.
pub(crate) fn schema(path: &Path) -> Result<Schema> {
    let json = file(path)?;
    let refuse = |error: serde_json::Error| {
        Error::bad_input(format!("{}: {error}", path.display()))
            .with_hint(r#"A schema file is JSON such as {"type": "object", "properties": {}}"#)
    };
    let outer: RawObject<'_> = serde_json::from_str(&json).map_err(refuse)?;
    let object = outer.get("json_schema").unwrap_or_else(|| outer.clone());
    let (name, strict) = (object.get("name"), object.get("strict"));
    let schema = object.raw("schema").map_or(json.trim(), |inner| inner.get());
    Ok(Schema {
        name: name.unwrap_or_else(|| "output".to_owned()),
        schema: RawValue::from_string(schema.to_owned()).map_err(refuse)?,
        strict: strict.unwrap_or(true),
    })
}
