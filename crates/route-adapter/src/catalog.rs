use std::sync::Arc;

use holdfast_types::{Cause, Failure, Model};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bundled;

/// The models that are known, in the order to show them. It holds facts and no prompts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    etag: Option<String>,
    models: Arc<[Model]>,
}

impl Catalog {
    /// The day that the bundled facts were read.
    pub const BUNDLED_ON: &str = bundled::DATE;
    /// The version to ask the backend's catalog for: that of the client whose wire we follow.
    pub const CLIENT_VERSION: &str = "0.177.4";

    /// The models known at this release.
    pub fn bundled() -> Self {
        Self { etag: None, models: bundled::models().into() }
    }

    /// Reads the backend's catalog. A bundled model that it leaves out stays, hidden.
    ///
    /// # Errors
    /// If `json` lists no model.
    pub fn from_backend(json: &[u8], etag: Option<String>) -> Result<Self, Failure> {
        let catalog: Value = serde_json::from_slice(json).unwrap_or_default();
        let mut entries: Vec<&Value> = catalog["models"].as_array().into_iter().flatten().collect();
        entries.sort_by_key(|entry| entry["priority"].as_i64().unwrap_or(i64::MAX));
        let mut models: Vec<Model> = entries.into_iter().filter_map(read_model).collect();
        if models.is_empty() {
            return Err(Failure::new(Cause::MalformedEvent).with_reason("a catalog with no models"));
        }
        for mut model in bundled::models() {
            model.hidden = true;
            if models.iter().all(|listed| listed.slug != model.slug) {
                models.push(model);
            }
        }
        Ok(Self { etag, models: models.into() })
    }

    /// The backend's tag for this catalog.
    pub fn etag(&self) -> Option<&str> {
        self.etag.as_deref()
    }

    /// Every model, hidden ones too.
    pub fn models(&self) -> &[Model] {
        &self.models
    }

    /// The model with this slug, in any letter case.
    pub fn find(&self, slug: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.slug.eq_ignore_ascii_case(slug))
    }
}

/// A fact of an unexpected type stays unknown, so that the catalog can grow without a release.
fn read_model(entry: &Value) -> Option<Model> {
    let text = |name: &str| entry[name].as_str().map(str::to_owned);
    let list = |name: &str| entry[name].as_array().into_iter().flatten();
    let effort = |value: &Value| value.as_str()?.parse().ok();
    let truncation = &entry["truncation_policy"];
    let bytes_per_token = if truncation["mode"] == "bytes" { 4 } else { 1 };
    let budget = &entry["model_messages"]["token_budget"];

    let mut model = Model::named(text("slug").filter(|slug| !slug.is_empty())?);
    model.display_name = text("display_name");
    model.hidden = entry["visibility"].as_str().is_some_and(|it| it != "list");
    model.context_window = entry["context_window"].as_u64();
    model.max_context_window = entry["max_context_window"].as_u64();
    model.effective_context_window_percent = entry["effective_context_window_percent"].as_u64();
    model.auto_compact_token_limit = entry["auto_compact_token_limit"].as_u64();
    model.tool_output_token_limit = truncation["limit"].as_u64().map(|it| it / bytes_per_token);
    model.token_budget_reminder = budget["reminder_threshold_tokens"].as_u64();
    model.token_budget_buffer = budget["auto_compact_fallback_buffer_tokens"].as_u64();
    model.comp_hash = text("comp_hash");
    model.efforts =
        list("supported_reasoning_levels").filter_map(|level| effort(&level["effort"])).collect();
    model.default_effort = effort(&entry["default_reasoning_level"]);
    model.effort_updates = entry["supports_reasoning_effort_updates"] == true;
    model.responses_lite = entry["use_responses_lite"] == true;
    model.text_only =
        entry["input_modalities"].is_array() && list("input_modalities").all(|it| it != "image");
    model.original_image_detail = entry["supports_image_detail_original"] == true;
    model.fast_tier = list("service_tiers").any(|tier| tier["id"] == "priority");
    Some(model)
}
