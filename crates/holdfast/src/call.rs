//! One model call across its attempts: what to send, and what to change after a failure.

use std::mem;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use holdfast_protocol::{Announced, Body};
use holdfast_route_adapter::{Fitted, Profile};
use holdfast_stream_resilience::{Guard, Repair};
use holdfast_transport::{Fault, Outgoing};
use holdfast_types::{
    AccessToken, Cause, Code, Failure, Finish, Item, ItemKind, Origin, Purpose, Request,
    TokenSource, Transport,
};

use crate::memory::{Lessons, OptionalField};
use crate::{Client, lock};

pub(crate) struct Call {
    pub(crate) client: Client,
    pub(crate) tokens: Arc<dyn TokenSource>,
    pub(crate) request: Request,
    profile: Arc<Profile>,
    lessons: Lessons,
    has_begun: bool,
    /// The token of the latest attempt, or the one that replaced it.
    pub(crate) token: Option<AccessToken>,
    /// The latest attempt, without its input.
    sent: Option<Fitted>,
    sent_reasoning: bool,
    tighter_image_budget: Option<u64>,
    /// Why the socket was given up.
    socket_failure: Option<Failure>,
}

/// The parts of an attempt that have to be waited for.
pub(crate) struct Prepared {
    token: AccessToken,
    input: Vec<Item>,
    tighter_image_budget: Option<u64>,
    fitted: Fitted,
}

impl Call {
    pub(crate) fn new(client: Client, request: Request) -> Self {
        Self {
            tokens: client.0.tokens.clone(),
            profile: client.profile(),
            client,
            request,
            lessons: Lessons::default(),
            has_begun: false,
            token: None,
            sent: None,
            sent_reasoning: false,
            tighter_image_budget: None,
            socket_failure: None,
        }
    }

    /// Repairs a copy of the history, then waits for its images and a token.
    pub(crate) fn prepare(
        &mut self,
    ) -> Result<BoxFuture<'static, Result<Prepared, Failure>>, Failure> {
        let is_first = !mem::replace(&mut self.has_begun, true);
        if is_first {
            self.recall_session()?;
        }
        let mut fitted =
            self.profile.fit(&self.request, |item| self.lessons.is_unreadable(item))?;
        if is_first && fitted.starts_a_user_turn {
            self.lessons.turn_state = None;
        }
        let (images, budget) = (self.client.0.images.clone(), self.lessons.image_budget);
        let (tokens, held) = (self.tokens.clone(), self.token.take());
        Ok(async move {
            let input = mem::take(&mut fitted.request.input);
            let (input, tighter_image_budget) = images.fit(input, budget).await?;
            let token = match held {
                Some(token) => token,
                None => tokens.token().await?,
            };
            Ok(Prepared { token, input, tighter_image_budget, fitted })
        }
        .boxed())
    }

    fn recall_session(&mut self) -> Result<(), Failure> {
        let (shared, request) = (&self.client.0, &mut self.request);
        let preferences = shared.preferences.resolve(request.session.as_deref())?;
        request.fast.get_or_insert(preferences.fast);
        request.transport.get_or_insert(preferences.transport);
        request.verbosity = request.verbosity.or(preferences.verbosity);
        request.summary = request.summary.or(preferences.summary);
        if let Some(session) = self.session() {
            self.lessons = lock(&self.client.0.memory).recall(session);
        }
        Ok(())
    }

    /// A side request shares its session's preferences, and nothing else.
    fn session(&self) -> Option<&str> {
        self.request.session.as_deref().filter(|_| self.request.purpose != Purpose::Side)
    }

    pub(crate) fn encode(&mut self, prepared: Prepared) -> Outgoing {
        let Prepared { token, input, tighter_image_budget, mut fitted } = prepared;
        self.sent_reasoning = input.iter().any(is_reasoning);
        self.tighter_image_budget = tighter_image_budget;
        self.token = Some(token.clone());

        lock(&self.client.0.memory).drop_refused(&mut fitted.request);
        fitted.request.input = input;
        let mut body = Body::new(&fitted.request, &fitted.model);
        fitted.request.input = Vec::new();
        body.set_turn_state(self.lessons.turn_state.clone());

        let mut outgoing = Outgoing::new(body, token);
        outgoing.transport = self.request.transport.unwrap_or(Transport::Auto);
        outgoing.conversation_id = Some(fitted.conversation_id.clone());
        outgoing.session = self.session().map(str::to_owned);
        outgoing.headers = mem::take(&mut fitted.request.headers);
        self.sent = Some(fitted);
        outgoing
    }

    pub(crate) fn hear(&mut self, announced: &Announced) {
        if self.lessons.turn_state.is_none() {
            self.lessons.turn_state.clone_from(&announced.turn_state);
        }
        if let Some(etag) = &announced.models_etag {
            let shared = &self.client.0;
            shared.catalog_watch.announce(etag, &shared.account, &shared.wire, &self.tokens);
        }
    }

    /// Makes the change that may get past `fault`, if there is one and the guard allows it.
    pub(crate) fn repair(&mut self, fault: &Fault, guard: &Guard) -> Option<Repair> {
        let allowed = |repair| guard.allows(repair).then_some(repair);
        if let Some(repair) = fault.repairs.iter().copied().find_map(allowed) {
            if repair == Repair::OtherTransport {
                self.request.transport = Some(Transport::Sse);
                self.socket_failure = Some(fault.failure.clone());
            }
            return Some(repair);
        }
        let sent = self.sent.as_ref()?;
        match fault.failure.cause() {
            Cause::UnsupportedParameter => {
                let field = OptionalField::sent_as(fault.failure.param()?, &sent.request)?;
                allowed(Repair::RefusedField)
                    .inspect(|_| lock(&self.client.0.memory).note_refusal(&sent.model.slug, field))
            }
            Cause::UnreadableContent if self.sent_reasoning => allowed(Repair::UnreadableReasoning)
                .inspect(|_| {
                    self.lessons
                        .note_unreadable(self.request.input.iter().filter(|it| is_reasoning(it)));
                }),
            Cause::PayloadTooLarge => {
                let budget = self.tighter_image_budget?;
                allowed(Repair::FewerImages).inspect(|_| self.lessons.image_budget = Some(budget))
            }
            _ => None,
        }
    }

    /// Adds what the backend's own words may leave out.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        let Some(sent) = &self.sent else { return failure };
        let subject = match failure.code() {
            Code::ModelUnavailable => Some(sent.model.slug.as_str()),
            Code::InvalidRequest => failure.param().and_then(|param| {
                let (position, _) = param.rsplit_once("tools[")?.1.split_once(']')?;
                sent.request.tools.get(position.parse::<usize>().ok()?)?.name()
            }),
            _ => None,
        };
        let names_a_tool = |reason: &str| {
            sent.request
                .tools
                .iter()
                .filter_map(|it| it.name())
                .any(|it| reason.contains(&format!("'{it}'")))
        };
        let reason = match (subject, failure.reason()) {
            (Some(subject), None) => subject.to_owned(),
            (Some(subject), Some(reason)) if !reason.contains(subject) && !names_a_tool(reason) => {
                format!("{subject}: {reason}")
            }
            _ => return self.with_socket_failure(failure),
        };
        failure.with_reason(reason)
    }

    fn with_socket_failure(&self, failure: Failure) -> Failure {
        let is_the_network = matches!(failure.code(), Code::Transport | Code::Timeout);
        let first = self.socket_failure.as_ref().map(|it| it.underlying().unwrap_or(it));
        match (first, &self.socket_failure) {
            (Some(first), Some(whole)) if is_the_network && first.cause() != failure.cause() => {
                failure.with_underlying(whole.clone())
            }
            _ => failure,
        }
    }

    /// Marks the reply's items as this model's, and keeps what the turn has taught.
    pub(crate) fn conclude(&mut self, finish: &mut Finish) {
        let Some(sent) = &self.sent else { return };
        let stamp = |item: Item| item.with_origin(Origin::Model(sent.maker.clone()));
        finish.items = mem::take(&mut finish.items).into_iter().map(stamp).collect();
        // A repair that did not help must not cost the session its reasoning or its images.
        let has_worked = finish.reason.is_success() || !finish.items.is_empty();
        if let Some(session) = self.session().filter(|_| has_worked) {
            lock(&self.client.0.memory).keep(session, &self.lessons);
        }
    }
}

fn is_reasoning(item: &Item) -> bool {
    item.kind() == ItemKind::Reasoning
}
