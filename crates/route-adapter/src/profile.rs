use std::sync::Arc;

use holdfast_types::{
    Effort, Failure, Item, Maker, Model, Origin, PROVIDER, Purpose, ROUTE, Request, Shape, Summary,
    words,
};

use crate::{Catalog, effort, history, ids};

/// What the user chose for the route.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    /// The model for a request that names none. Unset, it is the first that is listed.
    pub model: Option<String>,
    /// The models to list: all if unset, none if empty. Any model can still be asked for.
    pub models: Option<Vec<String>>,
    /// The effort for a request that names none. Unset, it is the model's own.
    pub effort: Option<Effort>,
    /// The layout for a request that names none.
    pub shape: Option<Shape>,
    /// Whether requests carry a prompt cache key.
    pub cache_retention: Option<CacheRetention>,
}

words! {
    /// How long the backend is asked to cache a prompt.
    #[non_exhaustive]
    CacheRetention {
        /// Requests carry no cache key.
        None = "none",
        /// The backend's own retention.
        Short = "short",
        /// The same as `short`, since this backend takes no retention field.
        Long = "long",
    }
}

impl Settings {
    pub(crate) fn check(&self, catalog: &Catalog) -> Result<(), Failure> {
        let selected = self.models.as_deref().unwrap_or_default();
        for (at, slug) in selected.iter().enumerate() {
            let problem = match catalog.find(slug) {
                None => "is not in the catalog",
                _ if selected[..at].iter().any(|it| it.eq_ignore_ascii_case(slug)) => "comes twice",
                _ => continue,
            };
            return Err(Failure::invalid_input(format!("in `models`, {slug:?} {problem}")));
        }
        Ok(())
    }
}

/// The settings and the catalog, as they stood when an operation began.
#[derive(Debug, Clone)]
pub struct Profile {
    pub(crate) settings: Settings,
    pub(crate) catalog: Catalog,
}

/// A request that the backend will take.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fitted {
    /// The request, with its history repaired and its defaults filled in.
    pub request: Request,
    /// The model that it is for.
    pub model: Model,
    /// The origin of the reply's items.
    pub maker: Arc<Maker>,
    /// What the backend knows the conversation by, even if there is no cache key.
    pub conversation_id: String,
    /// Whether the person has spoken since the model last did.
    pub starts_a_user_turn: bool,
}

impl Profile {
    /// The whole catalog.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The models to offer the user.
    pub fn listed_models(&self) -> Vec<&Model> {
        match &self.settings.models {
            Some(selected) => selected.iter().filter_map(|slug| self.catalog.find(slug)).collect(),
            None => self.catalog.models().iter().filter(|model| !model.hidden).collect(),
        }
    }

    /// The model with this slug, listed or not, or the default one. A slug that the catalog lacks
    /// is for the backend to judge, so a new model works at once.
    pub fn resolve_model(&self, slug: Option<&str>) -> Model {
        match slug.or(self.settings.model.as_deref()) {
            Some(slug) => self.catalog.find(slug).cloned().unwrap_or_else(|| Model::named(slug)),
            None => {
                let first = self.listed_models().first().copied().or(self.catalog.models().first());
                first.cloned().unwrap_or_default()
            }
        }
    }

    /// Copies `request` for its model, leaving out the reasoning that `is_unreadable` picks.
    ///
    /// # Errors
    /// If there is nothing to send, or the history holds another backend's checkpoint.
    pub fn fit(
        &self,
        request: &Request,
        is_unreadable: impl Fn(&Item) -> bool,
    ) -> Result<Fitted, Failure> {
        let model = self.resolve_model(request.model.as_deref());
        let mut input = history::fit(&request.input, &model, &is_unreadable)?;
        let Some(first) = request.input.first().filter(|_| !input.is_empty()) else {
            return Err(Failure::invalid_input("it has no input"));
        };
        let mut since_the_model = input.iter().rev().take_while(|it| !history::is_from_a_model(it));
        let starts_a_user_turn = request.purpose == Purpose::Turn
            && since_the_model.any(|item| *item.origin() == Origin::User);

        let wanted = request.effort.or(self.settings.effort).or(model.default_effort);
        let effort = match wanted {
            Some(wanted) if model.effort_updates => {
                Some(effort::insert_updates(&mut input, &model, wanted))
            }
            _ => wanted,
        };
        let conversation = match (&request.cache_key, &request.session) {
            (Some(key), _) => key.clone(),
            (None, Some(session)) => format!("{ROUTE}:{session}"),
            (None, None) => first.key().to_string(),
        };
        let conversation_id = ids::fit(&conversation, |it| it.is_ascii_graphic()).into_owned();
        let caches = self.settings.cache_retention != Some(CacheRetention::None);
        let maker = Arc::new(Maker {
            provider: PROVIDER.to_owned(),
            model: model.slug.clone(),
            comp_hash: model.comp_hash.clone(),
            effort: wanted,
        });
        let request = Request {
            input,
            effort,
            model: Some(model.slug.clone()),
            system: request.system.clone(),
            tools: request.tools.clone(),
            tool_choice: request.tool_choice.clone(),
            summary: request.summary.or(model.default_effort.and(Some(Summary::Auto))),
            schema: request.schema.clone(),
            session: request.session.clone(),
            cache_key: caches.then(|| conversation_id.clone()),
            shape: request.shape.or(self.settings.shape),
            turn_metadata: request.turn_metadata.clone(),
            headers: request.headers.clone(),
            ..*request
        };
        Ok(Fitted { request, model, maker, conversation_id, starts_a_user_turn })
    }
}
