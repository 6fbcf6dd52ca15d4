//! One sign-in, from its start to its outcome.

use std::sync::Arc;
use std::time::Duration;

use holdfast_credential_store::SignInGate;
use holdfast_types::Locale;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;

use crate::browser::RedirectSlot;
use crate::callback::CallbackServer;
use crate::{
    CredentialStore, Error, Event, Issuer, Method, Notice, Outcome, Progress, StoreError, browser,
    device,
};

/// As long as a device code lasts.
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

/// What every attempt of a bridge works with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) issuer: Issuer,
    pub(crate) store: CredentialStore,
    pub(crate) ports: Vec<u16>,
    pub(crate) locale: Locale,
    /// Held while an attempt runs, so that the next finds the port free.
    pub(crate) turn: Arc<Mutex<()>>,
}

#[derive(Default)]
pub(crate) struct Attempt {
    pub(crate) redirect: RedirectSlot,
    pub(crate) progress: watch::Sender<Progress>,
    /// The outcome, for the browser's page. Observers hear it once that page has been sent.
    decision: watch::Sender<Option<Outcome>>,
    gate: SignInGate,
    stop: CancellationToken,
}

impl Attempt {
    pub(crate) async fn run(self: Arc<Self>, setup: Setup, method: Method) {
        let (mut server, mut turn) = (None, None);
        let sign_in = async {
            turn = Some(setup.turn.lock().await);
            self.sign_in(&setup, method, &mut server).await
        };
        // `stop` fires only once the gate is shut, so it never interrupts a write.
        let outcome = match self.stop.run_until_cancelled(sign_in).await {
            Some(Ok(())) => Outcome::Authorized,
            None | Some(Err(Error::Store(StoreError::Cancelled))) => Outcome::Cancelled,
            Some(Err(error)) => Outcome::Failed(error),
        };
        self.decision.send_replace(Some(outcome.clone()));
        if let Some(server) = server {
            server.close().await;
        }
        self.progress.send_modify(|progress| progress.outcome = Some(outcome));
    }

    async fn sign_in(
        self: &Arc<Self>,
        setup: &Setup,
        method: Method,
        server: &mut Option<CallbackServer>,
    ) -> Result<(), Error> {
        let pending = setup.store.begin_sign_in(self.gate.clone()).await?;
        if method == Method::Browser {
            *server = CallbackServer::start(&setup.ports, self.clone(), setup.locale).await;
            if server.is_none() {
                self.tell(Event::Notice { notice: Notice::NoCallbackPort });
            }
        }
        let flow = async {
            match server {
                Some(server) => browser::sign_in(&setup.issuer, self, &server.redirect_uri).await,
                None => device::sign_in(&setup.issuer, self).await,
            }
        };
        let grant = tokio::time::timeout(TIME_LIMIT, flow).await.map_err(|_| Error::Expired)??;
        Ok(pending.commit(grant).await?)
    }

    /// Returns `false` if the store has already chosen to write the grant.
    pub(crate) fn cancel(&self) -> bool {
        let in_time = self.gate.cancel();
        if in_time {
            self.stop.cancel();
        }
        in_time
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.progress.borrow().outcome.is_some()
    }

    pub(crate) async fn decided(&self) -> Outcome {
        let mut decision = self.decision.subscribe();
        let outcome = decision.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        outcome.unwrap_or(Outcome::Cancelled)
    }

    /// Adds an event unless it has been told before, which is what bounds their number.
    pub(crate) fn tell(&self, event: Event) {
        self.progress.send_if_modified(|progress| {
            let is_news = !progress.events.contains(&event);
            if is_news {
                progress.events.push(event);
            }
            is_news
        });
    }
}
