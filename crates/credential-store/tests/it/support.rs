use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use holdfast_credential_store::*;
use tokio::sync::Notify;

/// Answers as scripted, and otherwise adds a `'` to the refresh token and issues it as both tokens.
#[derive(Clone, Default)]
pub struct FakeIssuer {
    pub calls: Arc<Mutex<Vec<(String, RefreshReason)>>>,
    script: Arc<Mutex<VecDeque<Result<Issued, RefreshError>>>>,
    hold: Option<Arc<(Notify, Notify)>>,
}

impl FakeIssuer {
    /// An issuer that answers only on [`release`](Self::release).
    pub fn slow() -> Self {
        Self { hold: Some(Arc::default()), ..Self::default() }
    }

    pub async fn called(&self) {
        self.hold.as_ref().unwrap().0.notified().await;
    }

    pub fn release(&self) {
        self.hold.as_ref().unwrap().1.notify_one();
    }

    pub fn then(self, answer: Result<Issued, RefreshError>) -> Self {
        self.script.lock().unwrap().push_back(answer);
        self
    }

    pub fn spent(&self) -> Vec<String> {
        self.calls.lock().unwrap().iter().map(|(token, _)| token.clone()).collect()
    }
}

impl Refresher for FakeIssuer {
    fn refresh<'a>(&'a self, token: &'a RefreshToken, reason: RefreshReason) -> RefreshFuture<'a> {
        Box::pin(async move {
            self.calls.lock().unwrap().push((token.expose().to_owned(), reason));
            if let Some(hold) = &self.hold {
                hold.0.notify_one();
                hold.1.notified().await;
            }
            let scripted = self.script.lock().unwrap().pop_front();
            scripted.unwrap_or_else(|| Ok(successor(token)))
        })
    }
}

pub fn successor(token: &RefreshToken) -> Issued {
    issued(&format!("{}'", token.expose()), 3600)
}

pub fn issued(token: &str, seconds: u64) -> Issued {
    Issued::default().access_token(token).refresh_token(token).expires_in(seconds)
}

pub async fn sign_in(store: &CredentialStore, issued: Issued) {
    let grant = Grant::new(issued, SystemTime::now()).unwrap();
    store.begin_sign_in(SignInGate::default()).await.unwrap().commit(grant).await.unwrap();
}

pub async fn token(store: &CredentialStore) -> Result<String, Error> {
    store.access_token().await.map(|token| token.expose().to_owned())
}

pub fn fault<T>(result: Result<T, Error>) -> Fault {
    match result.err() {
        Some(Error::Record { fault, .. }) => fault,
        other => panic!("expected a fault of the record, got {other:?}"),
    }
}

/// Runs a hook before each `reserve`, and before and after each `write`, of the storage within.
pub struct Hooked<S>(pub S, pub Arc<dyn Fn(Moment) -> io::Result<()> + Send + Sync>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Reserve,
    Write,
    Written,
}

impl<S: Storage> Storage for Hooked<S> {
    fn read(&self, key: &RecordKey) -> io::Result<Option<Vec<u8>>> {
        self.0.read(key)
    }

    fn try_lock(&self, key: &RecordKey) -> io::Result<Option<Box<dyn RecordLock>>> {
        Ok(self.0.try_lock(key)?.map(|lock| Box::new(Hooked(lock, self.1.clone())) as _))
    }

    fn place(&self, key: &RecordKey) -> String {
        self.0.place(key)
    }
}

impl RecordLock for Hooked<Box<dyn RecordLock>> {
    fn reserve(&mut self, len: usize) -> io::Result<()> {
        self.1(Moment::Reserve)?;
        self.0.reserve(len)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.1(Moment::Write)?;
        self.0.write(bytes)?;
        self.1(Moment::Written)
    }

    fn remove(&mut self) -> io::Result<()> {
        self.0.remove()
    }
}
