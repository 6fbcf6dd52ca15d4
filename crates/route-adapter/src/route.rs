//! Hosts see the route `dsh-codex`, so that it can stand beside their own Codex provider. Ids
//! and encrypted items belong to `openai-codex`. These functions cross between the two names.

use std::sync::Arc;

use holdfast_types::{Failure, Item, Maker, Model, Origin, PROVIDER, ROUTE};
use serde::Serialize;

/// How a host lists the route.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct ProviderInfo {
    /// The route.
    pub id: &'static str,
    /// The name to show.
    pub name: &'static str,
}

/// A model as a host lists it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RoutedModel {
    /// The route.
    pub provider: &'static str,
    /// The model.
    #[serde(flatten)]
    pub model: Model,
}

/// Whether `provider` is either name of this backend.
pub fn is_ours(provider: &str) -> bool {
    provider == ROUTE || provider == PROVIDER
}

/// Describes `route` to a host.
///
/// # Errors
/// If it is some other route.
pub fn provider_info(route: &str) -> Result<ProviderInfo, Failure> {
    if route != ROUTE {
        return Err(Failure::invalid_input(format!("the route is {ROUTE}, not {route:?}")));
    }
    Ok(ProviderInfo { id: ROUTE, name: "Codex (ChatGPT subscription)" })
}

/// A model under the route's name.
pub fn outward_model(model: Model) -> RoutedModel {
    RoutedModel { provider: ROUTE, model }
}

/// An item of this backend with the route as its source, for a host to store.
pub fn outward_item(item: Item) -> Item {
    match item.origin() {
        Origin::Model(maker) if maker.provider == PROVIDER => {
            let maker = Maker { provider: ROUTE.to_owned(), ..Maker::clone(maker) };
            item.with_origin(Origin::Model(Arc::new(maker)))
        }
        _ => item,
    }
}

/// A failure that speaks of the route, so that the reader looks at the right settings.
pub fn outward_failure(failure: Failure) -> Failure {
    match failure.reason().map(|reason| reason.replace(PROVIDER, ROUTE)) {
        Some(reason) => failure.with_reason(reason),
        None => failure,
    }
}
