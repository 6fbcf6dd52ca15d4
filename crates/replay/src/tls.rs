//! HTTPS in front of a loopback server, for clients that insist on it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::server::Listener;

/// Ends TLS for a [`Backend`](crate::Backend) or an [`Issuer`](crate::Issuer) until dropped, under
/// an authority made up for the occasion.
#[derive(Debug)]
pub struct TlsFront {
    listener: Listener,
    authority: String,
}

impl TlsFront {
    /// Listens on a free port, and passes each connection on to `upstream`.
    ///
    /// # Errors
    /// If no port can be bound.
    pub fn start(upstream: SocketAddr) -> io::Result<Self> {
        let (authority, config) = certify().map_err(io::Error::other)?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = Listener::start(0, move |client| {
            let handshake = acceptor.accept(client);
            async move {
                let mut client = handshake.await?;
                let mut server = TcpStream::connect(upstream).await?;
                server.set_nodelay(true)?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            }
        })?;
        Ok(Self { listener, authority })
    }

    /// `https://127.0.0.1:PORT`, with no path.
    pub fn origin(&self) -> String {
        format!("https://{}", self.listener.address)
    }

    /// The certificate that a client must trust, in PEM.
    pub fn authority(&self) -> &str {
        &self.authority
    }
}

fn certify() -> Result<(String, ServerConfig), Box<dyn std::error::Error + Send + Sync>> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, format!("replay {}", fastrand::u64(..)));
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let names = ["127.0.0.1".to_owned(), "localhost".to_owned()];
    let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into())?;
    Ok((authority.pem(), config))
}
