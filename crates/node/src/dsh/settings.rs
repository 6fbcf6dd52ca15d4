//! The `dsh-codex` settings, and the models that they offer.

use holdfast::route_adapter::{CacheRetention, Catalog, Profile};
use holdfast::{Config, Failure, Model, ROUTE};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Environment, MAX_IDLE_MS};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    models: Option<Vec<Entry>>,
    partial_response_recovery: Option<bool>,
    cache_retention: Option<CacheRetention>,
    stream_idle_timeout_ms: Option<f64>,
    max_request_image_bytes: Option<f64>,
    request_image_pixel_budget: Option<f64>,
    request_image_max_bytes: Option<f64>,
    pub(super) proxy: Option<String>,
    auto_continue: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    id: String,
    /// `name`, `contextWindow`, `maxTokens`, and whatever else the user wrote.
    #[serde(flatten)]
    overrides: Map<String, Value>,
}

impl Settings {
    pub(super) fn config(&self, environment: &Environment) -> Config {
        let mut config = environment.config();
        config.partial_recovery = self.partial_response_recovery != Some(false);
        config.auto_continue = self.auto_continue == Some(true);
        config.cache_retention = self.cache_retention.unwrap_or(config.cache_retention);
        config.proxy = self.proxy.clone().filter(|it| !it.trim().is_empty()).or(config.proxy);
        if let Some(timeout) = self.stream_idle_timeout_ms {
            config.idle_timeout_ms = (timeout.ceil() as u64).min(MAX_IDLE_MS);
        }
        config.images.max_request_bytes = self.max_request_image_bytes;
        config.images.max_pixels = self.request_image_pixel_budget;
        config.images.max_bytes = self.request_image_max_bytes;
        config
    }

    /// A model that has left the catalog since it was saved must not block other changes.
    pub(super) fn check_models(&self, saved: &Self, catalog: &Catalog) -> Result<(), Failure> {
        let has_left = |id: &str| catalog.find(id).is_none() && saved.entry(id).is_some();
        let ids = self.models.iter().flatten().map(|it| it.id.clone());
        let models = Some(ids.filter(|id| !has_left(id)).collect());
        let settings = holdfast::route_adapter::Settings { models, ..Default::default() };
        holdfast::route_adapter::RouteAdapter::new(settings, catalog.clone()).map(drop)
    }

    pub(super) fn listed(&self, profile: &Profile) -> Vec<Value> {
        self.selected(profile).iter().map(|model| self.describe(profile, &model.slug)).collect()
    }

    /// Every model that can be selected, and whether it is.
    pub(super) fn choices(&self, profile: &Profile) -> Vec<Value> {
        let selected = self.selected(profile);
        let models =
            profile.catalog().models().iter().filter(|it| !it.hidden || selected.contains(it));
        let choice = |model: &Model| {
            let mut choice = json!({"id": model.slug, "name": self.name(model), "selected": selected.contains(&model)});
            if let Some(window) = self.resolve(profile, &model.slug).context_window {
                choice["contextWindow"] = window.into();
            }
            choice
        };
        models.map(choice).collect()
    }

    /// The `models` setting for a selection. With every model and no override there is none, so
    /// that the list follows the catalog.
    pub(super) fn select(&self, profile: &Profile, ids: &[String]) -> Option<Vec<Entry>> {
        let plain = |id: &String| Entry { id: id.clone(), overrides: Map::new() };
        let entries: Vec<_> =
            ids.iter().map(|id| self.entry(id).cloned().unwrap_or_else(|| plain(id))).collect();
        let all = profile.listed_models();
        let is_default = all.len() == ids.len()
            && all.iter().all(|model| ids.contains(&model.slug))
            && entries.iter().all(|entry| entry.overrides.is_empty());
        (!is_default).then_some(entries)
    }

    pub(super) fn resolve(&self, profile: &Profile, id: &str) -> Model {
        let mut model = profile.resolve_model(Some(id));
        model.context_window = self.number(id, "contextWindow").or(model.context_window);
        model
    }

    pub(super) fn describe(&self, profile: &Profile, id: &str) -> Value {
        let model = self.resolve(profile, id);
        let modalities: &[_] = if model.text_only { &["text"] } else { &["text", "image"] };
        let mut info = json!({"provider": ROUTE, "id": id, "name": self.name(&model), "inputModalities": modalities});
        if let Some(window) = model.context_window {
            info["context"] = json!({"contextWindow": window});
        }
        if let Some(tokens) = self.number(id, "maxTokens") {
            info["defaultMaxTokens"] = tokens.into();
        }
        if !model.efforts.is_empty() {
            let efforts =
                model.efforts.iter().map(|it| json!({"id": it, "name": capitalised(it.as_str())}));
            info["reasoning"] = json!({"efforts": efforts.collect::<Vec<_>>()});
        }
        if let Some(effort) = model.default_effort.filter(|it| model.efforts.contains(it)) {
            info["reasoning"]["defaultEffort"] = json!(effort);
        }
        info
    }

    fn selected<'a>(&self, profile: &'a Profile) -> Vec<&'a Model> {
        let Some(entries) = &self.models else { return profile.listed_models() };
        let mut models = Vec::new();
        for model in entries.iter().filter_map(|entry| profile.catalog().find(&entry.id)) {
            if !models.contains(&model) {
                models.push(model);
            }
        }
        models
    }

    fn name(&self, model: &Model) -> String {
        let given = self.entry(&model.slug).and_then(|it| it.overrides.get("name")?.as_str());
        let name = given.or(model.display_name.as_deref()).filter(|it| !it.is_empty());
        name.map_or_else(|| title(&model.slug), str::to_owned)
    }

    fn number(&self, id: &str, field: &str) -> Option<u64> {
        self.entry(id)?.overrides.get(field)?.as_u64().filter(|it| *it > 0)
    }

    fn entry(&self, id: &str) -> Option<&Entry> {
        self.models.as_ref()?.iter().find(|entry| entry.id.eq_ignore_ascii_case(id))
    }
}

/// `gpt-6.2-sol` as `GPT-6.2 Sol`.
fn title(slug: &str) -> String {
    let Some(rest) = slug.strip_prefix("gpt-") else { return slug.to_owned() };
    format!("GPT-{}", rest.split('-').map(capitalised).collect::<Vec<_>>().join(" "))
}

fn capitalised(word: &str) -> String {
    let (first, rest) = word.split_at_checked(1).unwrap_or(("", word));
    first.to_uppercase() + rest
}
