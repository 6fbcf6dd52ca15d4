//! The facts of the catalog that Codex CLI 0.177.4 ships, read on 2027-01-02.

use holdfast_types::{Effort, Model};

pub(crate) const DATE: &str = "2027-01-02";

/// Slug, context window, default effort, and whether an item can change the effort.
const CURRENT: &[(&str, u64, Effort, bool)] = &[
    ("gpt-6.3-astra", 272_000, Effort::Low, true),
    ("gpt-6.2-sol", 500_000, Effort::Low, true),
    ("gpt-6.2-astra", 272_000, Effort::Low, true),
    ("gpt-6.1-sol", 500_000, Effort::Low, true),
    ("gpt-6.1-terra", 500_000, Effort::Low, true),
    ("gpt-6-astra", 272_000, Effort::Low, true),
    ("gpt-6-sol", 272_000, Effort::Medium, false),
    ("gpt-6-luna", 272_000, Effort::Medium, false),
    ("gpt-5.6-sol", 272_000, Effort::Low, false),
    ("gpt-5.6-terra", 272_000, Effort::Medium, false),
    ("gpt-5.6-luna", 272_000, Effort::Medium, false),
];

pub(crate) fn models() -> Vec<Model> {
    let mut older = model(&("gpt-5.5", 272_000, Effort::Medium, false));
    older.max_context_window = older.context_window;
    older.comp_hash = Some("2911".to_owned());
    older.responses_lite = false;
    older.efforts.retain(|effort| *effort != Effort::Max);
    CURRENT.iter().map(model).chain([older]).collect()
}

fn model(&(slug, context_window, effort, effort_updates): &(&str, u64, Effort, bool)) -> Model {
    let mut model = Model::named(slug);
    model.context_window = Some(context_window);
    model.max_context_window = Some(872_000);
    model.effective_context_window_percent = Some(95);
    model.tool_output_token_limit = Some(10_000);
    model.comp_hash = Some("3000".to_owned());
    model.efforts = vec![Effort::Low, Effort::Medium, Effort::High, Effort::ExtraHigh, Effort::Max];
    model.default_effort = Some(effort);
    model.effort_updates = effort_updates;
    model.responses_lite = true;
    model.original_image_detail = true;
    model.fast_tier = true;
    model
}
