//! The fetcher's two ways out, and their real implementations.

use std::io;
use std::net::IpAddr;
use std::pin::Pin;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::LookupIpStrategy;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING};
use reqwest::{Client, Response, redirect, retry};
use tokio::sync::OnceCell;

use super::Target;

/// What a [`Resolver`] or a [`Connector`] returns.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// Looks up a host. The fetcher asks once for each hop, and checks every answer.
pub trait Resolver: Send + Sync {
    /// Every IPv4 and IPv6 address of `host`.
    fn resolve<'a>(&'a self, host: &'a str) -> Pending<'a, Vec<IpAddr>>;
}

/// Makes one request to a target that has been checked.
pub trait Connector: Send + Sync {
    /// Sends a `GET` to one of the target's addresses, following no redirect and inflating nothing.
    fn get<'a>(&'a self, target: &'a Target) -> Pending<'a, Response>;
}

/// If the system's DNS settings cannot be read, lookups fail: no public server stands in for them.
#[derive(Default)]
pub(super) struct SystemResolver(OnceCell<TokioResolver>);

impl Resolver for SystemResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> Pending<'a, Vec<IpAddr>> {
        let build = || {
            let mut builder = TokioResolver::builder_tokio()?;
            builder.options_mut().ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
            builder.build()
        };
        Box::pin(async move {
            let resolver = self.0.get_or_try_init(|| off_thread(build)).await?;
            Ok(resolver.lookup_ip(host).await.map_err(io::Error::other)?.iter().collect())
        })
    }
}

/// Each hop has a client of its own, so no pooled connection outlives the check that allowed it.
pub(super) struct PinnedConnector;

impl Connector for PinnedConnector {
    fn get<'a>(&'a self, target: &'a Target) -> Pending<'a, Response> {
        // Any crate in the build can turn decompression on, which would hide the size on the wire.
        let mut builder = Client::builder()
            .no_gzip()
            .no_deflate()
            .no_brotli()
            .no_zstd()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .user_agent(concat!("holdfast/", env!("CARGO_PKG_VERSION")));
        if let Some(domain) = target.url().domain() {
            builder = builder.resolve_to_addrs(domain, target.addresses());
        }
        Box::pin(async move {
            let client = off_thread(|| builder.build()).await?;
            let request = client
                .get(target.url().clone())
                .header(ACCEPT, "image/png, image/jpeg, image/webp, image/gif")
                .header(ACCEPT_ENCODING, "identity");
            request.send().await.map_err(|error| io::Error::other(error.without_url()))
        })
    }
}

/// Building a resolver or a client reads the system's DNS settings or trust roots from disk.
async fn off_thread<T, E>(build: impl FnOnce() -> Result<T, E> + Send + 'static) -> io::Result<T>
where
    T: Send + 'static,
    E: std::error::Error + Send + Sync + 'static,
{
    tokio::task::spawn_blocking(build).await?.map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn the_connector_dials_the_pinned_address_and_leaves_redirects_and_gzip_alone() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = tokio::spawn(async move {
            let (mut socket, _) = listener.accept().await.unwrap();
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(socket.read_u8().await.unwrap());
            }
            let reply = "HTTP/1.1 302 Found\r\nlocation: /next\r\ncontent-encoding: gzip\r\n\
                         content-length: 3\r\n\r\nraw";
            socket.write_all(reply.as_bytes()).await.unwrap();
            String::from_utf8(head).unwrap()
        });
        // No DNS server knows this name, so only the pin can lead to the listener.
        let host = format!("pinned.invalid:{}", address.port());
        let url = format!("http://{host}/a.png").parse().unwrap();

        let target = Target { url, addresses: vec![address] };
        let response = PinnedConnector.get(&target).await.unwrap();

        assert_eq!(response.status(), 302);
        assert_eq!(response.text().await.unwrap(), "raw");
        let head = server.await.unwrap();
        assert!(head.contains(&format!("host: {host}\r\n")), "{head}");
        assert!(head.contains("accept-encoding: identity\r\n"), "{head}");
    }
}
