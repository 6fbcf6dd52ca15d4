use holdfast_types::{
    Effort, Item, Model, Part, RawObject, Request, Shape, Summary, Tool, Verbosity,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::Chain;

const LITE_HEADER: &str = "x-openai-internal-codex-responses-lite";
const TURN_STATE_HEADER: &str = "x-codex-turn-state";
/// The backend refuses a lower cap, which a host may ask for when a window is nearly full.
const MIN_OUTPUT_TOKENS: u64 = 16;

/// A request, ready to be written for either transport. Its items are shared, not copied.
#[derive(Debug, Clone)]
pub struct Body {
    pub(crate) input: Vec<Item>,
    /// Every other field that a continuation must repeat unchanged.
    pub(crate) settings: String,
    max_output_tokens: Option<u64>,
    is_lite: bool,
    window_id: Option<String>,
    turn_metadata: Option<String>,
    turn_state: Option<String>,
}

impl Body {
    /// Lays `request` out for `model`, sending only what the request sets.
    pub fn new(request: &Request, model: &Model) -> Self {
        let is_lite = request.shape == Some(Shape::Lite) && model.responses_lite;
        // As an item, tools stay in the cached prefix. Hosted tools are only known at the top.
        let (item_tools, top_tools): (Vec<&Tool>, Vec<&Tool>) =
            (request.tools.iter()).partition(|it| {
                model.responses_lite && matches!(it.kind(), "function" | "custom" | "namespace")
            });

        let mut input = Vec::with_capacity(request.input.len() + 2);
        input.extend(tools_item(&item_tools, is_lite));
        input.extend(request.system.as_deref().filter(|it| !it.is_empty()).and_then(system_item));
        input.extend(request.input.iter().map(|item| match is_lite && item.sizes().images > 0 {
            true => without_image_detail(item),
            false => item.clone(),
        }));

        let window_id = request.cache_key.as_ref().zip(request.window);
        Self {
            input,
            settings: to_json(&settings(request, model, &top_tools, is_lite)),
            max_output_tokens: request.max_output_tokens.map(|it| it.max(MIN_OUTPUT_TOKENS)),
            is_lite,
            window_id: window_id.map(|(key, window)| format!("{key}:{window}")),
            turn_metadata: request.turn_metadata.clone(),
            turn_state: None,
        }
    }

    /// Sends back the routing token that an earlier response of this turn announced.
    pub fn set_turn_state(&mut self, turn_state: Option<String>) {
        self.turn_state = turn_state;
    }

    /// The headers that belong to this body when it travels over HTTP.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let headers = [
            (LITE_HEADER, self.is_lite.then_some("true")),
            (TURN_STATE_HEADER, self.turn_state.as_deref()),
            ("x-codex-window-id", self.window_id.as_deref()),
            ("x-codex-turn-metadata", self.turn_metadata.as_deref()),
        ];
        headers.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    /// The size of its items, which is nearly all of a large body.
    pub fn input_bytes(&self) -> usize {
        self.input.iter().map(|item| item.json().len()).sum()
    }

    /// The JSON of an HTTP request.
    pub fn to_json(&self) -> Vec<u8> {
        self.pieces(&self.extras(), &self.input).concat().into_bytes()
    }

    /// The JSON of an HTTP request, for `content-encoding: zstd`.
    ///
    /// # Errors
    /// If the compressor cannot get its memory.
    #[cfg(feature = "zstd")]
    pub fn to_zstd(&self) -> std::io::Result<Vec<u8>> {
        // Higher levels cost more CPU time than their bytes save in upload time.
        zstd::bulk::compress(&self.to_json(), 1)
    }

    /// A WebSocket message. If this body continues `chain`, it holds only the new items.
    pub fn to_message(&self, chain: Option<&Chain>) -> Vec<u8> {
        let mut extras = self.extras();
        extras.set("type", "response.create");
        let delta = chain.and_then(|chain| Some((chain, chain.new_items(self)?)));
        if let Some((chain, _)) = delta {
            extras.set("previous_response_id", &chain.response_id);
        }
        // A socket's headers are fixed, so those of one request travel in the message.
        let mut metadata = RawObject::default();
        for (name, value) in self.headers() {
            let lite_key = "ws_request_header_x_openai_internal_codex_responses_lite";
            metadata.set(if name == LITE_HEADER { lite_key } else { name }, value);
        }
        if metadata.iter().next().is_some() {
            extras.set("client_metadata", &metadata);
        }
        self.pieces(&extras, delta.map_or(&self.input, |(_, items)| items)).concat().into_bytes()
    }

    fn extras(&self) -> RawObject<'static> {
        let mut extras = RawObject::default();
        if let Some(limit) = self.max_output_tokens {
            extras.set("max_output_tokens", &limit);
        }
        extras
    }

    /// The body's text in order, so that it is sized once and each item is copied once.
    fn pieces<'a>(&'a self, extras: &'a RawObject<'_>, input: &'a [Item]) -> Vec<&'a str> {
        let mut pieces = vec!["{"];
        pieces
            .extend(extras.iter().flat_map(|(name, value)| ["\"", name, "\":", value.get(), ","]));
        pieces.push("\"input\":[");
        pieces.extend(input.iter().flat_map(|item| [",", item.json()]).skip(1));
        pieces.extend(["],", self.settings.strip_prefix('{').unwrap_or_default()]);
        pieces
    }
}

fn settings(
    request: &Request,
    model: &Model,
    tools: &[&Tool],
    is_lite: bool,
) -> RawObject<'static> {
    #[derive(Serialize, Default, PartialEq)]
    struct Reasoning {
        #[serde(skip_serializing_if = "Option::is_none")]
        effort: Option<Effort>,
        #[serde(skip_serializing_if = "Option::is_none")]
        summary: Option<Summary>,
        #[serde(skip_serializing_if = "Option::is_none")]
        context: Option<&'static str>,
    }

    #[derive(Serialize)]
    struct Text<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        verbosity: Option<Verbosity>,
        #[serde(skip_serializing_if = "Option::is_none")]
        format: Option<Format<'a>>,
    }

    #[derive(Serialize)]
    #[serde(tag = "type", rename = "json_schema")]
    struct Format<'a> {
        name: &'a str,
        strict: bool,
        schema: &'a RawValue,
    }

    let mut fields = RawObject::default();
    fields.set("model", &model.slug);
    fields.set("store", &false);
    fields.set("stream", &true);
    fields.set("include", &["reasoning.encrypted_content"]);
    if !tools.is_empty() {
        fields.set("tools", tools);
    }
    fields.set("tool_choice", &request.tool_choice);
    fields.set("parallel_tool_calls", &(!is_lite && request.parallel_tool_calls != Some(false)));

    let reasoning = Reasoning {
        effort: request.effort,
        summary: request.summary.filter(|summary| *summary != Summary::Off),
        context: is_lite.then_some("all_turns"),
    };
    if reasoning != Reasoning::default() {
        fields.set("reasoning", &reasoning);
    }
    let format = (request.schema.as_ref()).map(|it| Format {
        name: &it.name,
        strict: it.strict,
        schema: &it.schema,
    });
    if request.verbosity.is_some() || format.is_some() {
        fields.set("text", &Text { verbosity: request.verbosity, format });
    }
    if request.fast == Some(true) {
        fields.set("service_tier", "priority");
    }
    if let Some(key) = &request.cache_key {
        fields.set("prompt_cache_key", key);
    }
    fields
}

fn system_item(prompt: &str) -> Option<Item> {
    Item::parse(&format!(r#"{{"role":"developer","content":{}}}"#, to_json(&prompt))).ok()
}

fn tools_item(tools: &[&Tool], is_lite: bool) -> Option<Item> {
    let (grouped, flat): (Vec<&Tool>, Vec<&Tool>) =
        tools.iter().partition(|tool| is_lite && tool.kind() != "namespace");
    let mut listed: Vec<String> = flat.iter().map(to_json).collect();
    if !grouped.is_empty() {
        let head = r#""type":"namespace","name":"functions","description":"""#;
        listed.insert(0, format!(r#"{{{head},"tools":{}}}"#, to_json(&grouped)));
    }
    let head = r#""type":"additional_tools","role":"developer""#;
    let item = format!(r#"{{{head},"tools":[{}]}}"#, listed.join(","));
    Item::parse(&item).ok().filter(|_| !tools.is_empty())
}

fn without_image_detail(item: &Item) -> Item {
    let mut parts = item.parts();
    for part in &mut parts {
        if let Part::Image { detail, .. } = part {
            *detail = None;
        }
    }
    item.with_parts(&parts)
}

/// Nothing here has a map with keys that are not strings, which alone can fail.
fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
