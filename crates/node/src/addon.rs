//! The classes that JavaScript sees; `js/shared/addon.ts` declares them. Data crosses as JSON.
//!
//! A panic in an `async` method rejects its promise. Every other method needs `catch_unwind`, or
//! a panic would end the host.
#![allow(missing_docs, unreachable_pub, dead_code, reason = "JavaScript is the only caller")]

use std::collections::HashMap;
use std::sync::Arc;

use napi::bindgen_prelude::{Buffer, ClassInstance, Uint8Array};
use napi::{Error, Result};
use napi_derive::napi;

use crate::{dsh, parse, pi};

/// One thread, in place of one for each core. A reply and its connection then wake each other
/// with no system call.
#[napi_derive::module_init]
fn start_runtime() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if let Ok(runtime) = builder.worker_threads(1).thread_name("holdfast").enable_all().build() {
        napi::bindgen_prelude::create_custom_tokio_runtime(runtime);
    }
}

fn thrown(failure: holdfast::Failure) -> Error {
    Error::from_reason(failure.reason().map_or_else(|| failure.to_string(), str::to_owned))
}

#[napi]
pub struct Call(crate::Call);

#[napi]
impl Call {
    #[napi]
    pub async fn next(&self) -> Option<String> {
        self.0.next().await
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.0.cancel();
    }

    #[napi(catch_unwind)]
    pub fn detail(&self) -> Option<String> {
        self.0.detail()
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, answer: Option<String>) {
        self.0.answer(answer);
    }
}

#[napi]
pub struct Message(crate::Message);

#[napi]
impl Message {
    #[napi(constructor, catch_unwind)]
    pub fn new(json: String) -> Self {
        Self(crate::Message::new(json))
    }
}

type Messages<'env> = Vec<ClassInstance<'env, Message>>;

fn held(messages: Messages<'_>) -> Vec<crate::Message> {
    messages.iter().map(|it| it.0.clone()).collect()
}

#[napi(object)]
pub struct Image {
    pub data: Buffer,
    pub media_type: String,
}

#[napi]
pub struct Dsh(dsh::Plugin);

#[napi]
impl Dsh {
    #[napi(constructor, catch_unwind)]
    pub fn new(folder: String, environment: String, settings: String) -> Result<Self> {
        let plugin =
            parse(&environment).and_then(|it| dsh::Plugin::new(folder.into(), it, &settings));
        plugin.map(Self).map_err(thrown)
    }

    #[napi(catch_unwind)]
    pub fn check(&self, settings: String) -> Result<()> {
        self.0.check(&settings).map_err(thrown)
    }

    #[napi(catch_unwind)]
    pub fn configure(&self, settings: String) -> Result<()> {
        self.0.configure(&settings).map_err(thrown)
    }

    #[napi(catch_unwind)]
    pub fn route(&self) -> String {
        self.0.route().to_string()
    }

    #[napi(catch_unwind)]
    pub fn model(&self, id: String) -> String {
        self.0.model(&id).to_string()
    }

    #[napi(catch_unwind)]
    pub fn stream(
        &self,
        request: String,
        messages: Messages<'_>,
        images: HashMap<String, Uint8Array>,
    ) -> Call {
        let images = images.into_iter().map(|(id, bytes)| (id, Arc::from(&*bytes))).collect();
        Call(self.0.stream(request, held(messages), images))
    }

    #[napi]
    pub async fn command(&self, invocation: String) -> Result<String> {
        Ok(self.0.command(&invocation).await.map_err(thrown)?.to_string())
    }

    #[napi]
    pub async fn serve(&self, endpoint: String, payload: String) -> String {
        self.0.serve(&endpoint, &payload).await.to_string()
    }

    #[napi]
    pub async fn fetch_image(&self, cancel: &Cancel, url: String, limits: String) -> Result<Image> {
        let fetched = cancel.0.run_until_cancelled(self.0.fetch_image(&url, &limits)).await;
        let image = fetched.unwrap_or(Err("Cancelled".to_owned())).map_err(Error::from_reason)?;
        Ok(Image { data: image.bytes().into(), media_type: image.media_type().to_owned() })
    }

    #[napi(catch_unwind)]
    pub fn close_session(&self, session: String) {
        self.0.close_session(&session);
    }

    #[napi]
    pub async fn close(&self) {
        self.0.close().await;
    }
}

/// An `AbortSignal` that Rust can wait on.
#[napi]
#[derive(Default)]
pub struct Cancel(tokio_util::sync::CancellationToken);

#[napi]
impl Cancel {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

#[napi]
#[derive(Default)]
pub struct Pi(pi::Extension);

#[napi]
impl Pi {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi(catch_unwind)]
    pub fn stream(
        &self,
        setup: String,
        request: String,
        messages: Messages<'_>,
        branch: Option<String>,
    ) -> Call {
        Call(self.0.stream(&setup, request, held(messages), branch))
    }

    #[napi(catch_unwind)]
    pub fn stubs(&self, branch: String) -> Result<Vec<String>> {
        pi::stubs(&branch).map_err(thrown)
    }

    #[napi]
    pub async fn command(&self, setup: String, invocation: String) -> Result<String> {
        Ok(self.0.command(&setup, &invocation).await.map_err(thrown)?.to_string())
    }

    #[napi]
    pub async fn close(&self) {
        self.0.close();
    }
}
