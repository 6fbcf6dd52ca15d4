//! An npm registry on loopback that holds our packages and no others.

use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::pack::VERSION;

pub(super) struct Registry {
    pub(super) url: String,
}

impl Registry {
    /// It serves until the runtime ends.
    pub(super) async fn start(packages: &[(Value, PathBuf)]) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (url, mut router) = (format!("http://{}/", listener.local_addr()?), Router::new());
        for (manifest, tarball) in packages {
            let (mut manifest, bytes) = (manifest.clone(), std::fs::read(tarball)?);
            let name = manifest["name"].as_str().context("a package has no name")?.to_owned();
            let path = format!("{name}/-/{name}-{VERSION}.tgz");
            manifest["dist"]["tarball"] = format!("{url}{path}").into();
            let listing = json!({"name": name, "dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}});
            router = router
                .route(&format!("/{name}"), get(Json(listing)))
                .route(&format!("/{path}"), get(bytes));
        }
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { url })
    }
}
