//! HTTPS in front of a loopback server, for clients that insist on it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::{io, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

/// Ends TLS for a [`Backend`](crate::Backend) or an [`Issuer`](crate::Issuer) until dropped, under
/// an authority made up for the occasion.
#[derive(Debug)]
pub struct TlsFront {
    address: SocketAddr,
    authority: String,
    _stop: oneshot::Sender<()>,
}

impl TlsFront {
    /// Listens on a free port, and passes each connection on to `upstream`.
    ///
    /// # Errors
    /// If no port can be bound.
    pub fn start(upstream: SocketAddr) -> io::Result<Self> {
        let (authority, config) = certify().map_err(io::Error::other)?;
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, (_stop, stopped)) = (listener.local_addr()?, oneshot::channel());
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.spawn(accept(listener, Arc::new(config).into(), upstream));
            _ = runtime.block_on(stopped);
            io::Result::Ok(())
        });
        Ok(Self { address, authority, _stop })
    }

    /// `https://127.0.0.1:PORT`, with no path.
    pub fn origin(&self) -> String {
        format!("https://{}", self.address)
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

async fn accept(
    listener: std::net::TcpListener,
    acceptor: TlsAcceptor,
    upstream: SocketAddr,
) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        let (client, acceptor) = (listener.accept().await?.0, acceptor.clone());
        tokio::spawn(async move {
            client.set_nodelay(true)?;
            let mut client = acceptor.accept(client).await?;
            let mut server = TcpStream::connect(upstream).await?;
            server.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}
