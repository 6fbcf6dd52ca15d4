//! Downloads an image from a URL that a user or a model gave, without reaching a private network.
//!
//! [`Fetcher`] is all that most callers need. [`Resolver`] and [`Connector`] are its only ways
//! out, so a test that replaces both sees every lookup and every connection.

mod address;
mod body;
mod limiter;
mod network;
mod target;

use std::fmt;
use std::sync::Arc;

use reqwest::header::LOCATION;
use url::Url;

use self::body::Body;
use self::limiter::{Limiter, Slot};
pub use self::network::{Connector, Pending, Resolver};
use self::network::{PinnedConnector, SystemResolver};
pub use self::target::Target;
use crate::{ImageError, ImagePolicy, PreparedImage, Problem, prepare};

/// Fetches and prepares remote images: two at a time, with 32 more waiting. Clones share the queue.
///
/// ```no_run
/// # async fn example() -> Result<(), holdfast_image_policy::ImageError> {
/// use holdfast_image_policy::{ImagePolicy, fetch::Fetcher};
///
/// let fetcher = Fetcher::new(ImagePolicy::default());
/// let image = fetcher.fetch("https://example.com/chart.png").await?;
/// println!("{} by {}", image.width(), image.height());
/// fetcher.shutdown().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Fetcher {
    policy: ImagePolicy,
    behind_proxy: bool,
    resolver: Arc<dyn Resolver>,
    connector: Arc<dyn Connector>,
    limiter: Limiter,
}

impl Fetcher {
    /// A fetcher on the system's DNS servers, which it reads at the first lookup.
    pub fn new(policy: ImagePolicy) -> Self {
        Self::with_network(policy, Arc::new(SystemResolver::default()), Arc::new(PinnedConnector))
    }

    /// A fetcher that reaches the network only through `resolver` and `connector`.
    pub fn with_network(
        policy: ImagePolicy,
        resolver: Arc<dyn Resolver>,
        connector: Arc<dyn Connector>,
    ) -> Self {
        Self { policy, behind_proxy: false, resolver, connector, limiter: Limiter::new() }
    }

    /// Says that other traffic goes through a proxy. Downloads never do, since a proxy would
    /// resolve the name again, so a host that cannot be reached is then explained by that.
    #[must_use]
    pub fn behind_proxy(self, behind_proxy: bool) -> Self {
        Self { behind_proxy, ..self }
    }

    /// Downloads an image and prepares it on a blocking thread.
    ///
    /// Dropping the future removes a waiting job, or aborts its download.
    ///
    /// # Errors
    ///
    /// The URL or a redirect is not public HTTP(S), a limit is passed, the server fails, the body
    /// is no usable image, the queue is full, or the fetcher is shut down.
    pub async fn fetch(&self, url: &str) -> Result<PreparedImage, ImageError> {
        let (_slot, image) = self.run(url).await.map_err(|problem| error(url, problem))?;
        Ok(image)
    }

    /// Like [`fetch`](Self::fetch), and then stores the image with `save`, in the same slot.
    ///
    /// A save that has begun is never cut short: it keeps its slot even if this future is
    /// dropped, and [`shutdown`](Self::shutdown) waits for it.
    ///
    /// # Errors
    ///
    /// As for `fetch`. After a shutdown the result is an error even if the save went through.
    pub async fn fetch_and_save<F>(
        &self,
        url: &str,
        save: impl FnOnce(PreparedImage) -> F,
    ) -> Result<F::Output, ImageError>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let job = async {
            let (slot, image) = self.run(url).await?;
            slot.finish(|| save(image)).await
        };
        let (_slot, saved) = job.await.map_err(|problem| error(url, problem))?;
        Ok(saved)
    }

    /// Rejects waiting and later jobs, aborts downloads, and waits for saves that have begun.
    pub async fn shutdown(&self) {
        self.limiter.shutdown().await;
    }

    async fn run(&self, url: &str) -> Result<(Slot, PreparedImage), Problem> {
        let url = target::parse(url, None)?;
        let slot = self.limiter.enter().await?;
        let policy = self.policy;
        let download = async {
            let download = tokio::time::timeout(policy.download_timeout(), self.download(url));
            download.await.unwrap_or(Err(Problem::Timeout { behind_proxy: self.behind_proxy }))
        };
        let body = slot.abortable(download).await??;
        let work =
            move || prepare::prepare(&policy, &body.decompress(policy.max_download_bytes())?);
        let (slot, image) = slot.finish(|| tokio::task::spawn_blocking(work)).await?;
        Ok((slot, limiter::joined(image)??))
    }

    async fn download(&self, mut url: Url) -> Result<Body, Problem> {
        let behind_proxy = self.behind_proxy;
        for _ in 0..=self.policy.max_redirects() {
            let target = Target::admit(url, &*self.resolver, &self.policy, behind_proxy).await?;
            let response = self.connector.get(&target).await;
            let response = response.map_err(|_| Problem::Unreachable { behind_proxy })?;
            let location = response.headers().get(LOCATION);
            url = match (response.status().as_u16(), location) {
                (200, _) => return Body::read(response, self.policy.max_download_bytes()).await,
                (301..=303 | 307 | 308, Some(location)) => {
                    let location = String::from_utf8_lossy(location.as_bytes());
                    target::parse(&location, Some(target.url()))?
                }
                (status, _) => return Err(Problem::Status(status)),
            };
        }
        Err(Problem::TooManyRedirects { limit: self.policy.max_redirects() })
    }
}

impl fmt::Debug for Fetcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fetcher").field("policy", &self.policy).finish_non_exhaustive()
    }
}

/// Names a URL without its user info and query, which is where passwords and signatures go.
fn error(url: &str, problem: Problem) -> ImageError {
    let name = match Url::parse(url) {
        Ok(url) if url.has_host() => {
            let place = &url[url::Position::BeforeHost..url::Position::AfterPath];
            format!("{}://{place}", url.scheme())
        }
        _ => "URL".to_owned(),
    };
    ImageError::new(&name, problem)
}
