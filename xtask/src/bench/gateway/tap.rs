//! A TCP relay in front of the backend, which times its deltas or gathers them into a burst.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_replay::Backend;
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::timeout;

const DELTA: &[u8] = b"event: response.output_text.delta\n";
/// A backend that is silent for this long has written all that it has.
const QUIET: Duration = Duration::from_millis(100);

/// A stream's bytes, and when each text delta in them came.
#[derive(Default)]
pub(super) struct Arrivals {
    pub(super) bytes: Vec<u8>,
    pub(super) times: Vec<Instant>,
}

impl Arrivals {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (now, from) = (Instant::now(), self.bytes.len().saturating_sub(DELTA.len() - 1));
        self.bytes.extend_from_slice(bytes);
        self.times.extend(memmem::find_iter(&self.bytes[from..], DELTA).map(|_| now));
    }
}

pub(super) struct Tap {
    /// What to use in place of the backend's URL.
    pub(super) url: String,
    times: UnboundedReceiver<Instant>,
    _listening: JoinSet<()>,
}

impl Tap {
    pub(super) async fn timing(backend: &Backend) -> Result<Self> {
        Self::start(backend, false).await
    }

    pub(super) async fn gathering(backend: &Backend) -> Result<Self> {
        Self::start(backend, true).await
    }

    /// When each delta since the last call was passed on.
    pub(super) fn take_times(&mut self) -> Vec<Instant> {
        std::iter::from_fn(|| self.times.try_recv().ok()).collect()
    }

    async fn start(backend: &Backend, gathers: bool) -> Result<Self> {
        let (listener, address) = (TcpListener::bind("127.0.0.1:0").await?, backend.address());
        let url = backend.url().replace(&address.to_string(), &listener.local_addr()?.to_string());
        let ((report, times), mut listening) = (unbounded_channel(), JoinSet::new());
        listening.spawn(async move {
            while let Ok((gateway, _)) = listener.accept().await {
                tokio::spawn(relay(gateway, address, gathers, report.clone()));
            }
        });
        Ok(Self { url, times, _listening: listening })
    }
}

async fn relay(
    mut gateway: TcpStream,
    backend: SocketAddr,
    gathers: bool,
    report: UnboundedSender<Instant>,
) -> Result<()> {
    let mut backend = TcpStream::connect(backend).await?;
    gateway.set_nodelay(true)?;
    let ((mut requests, mut to_gateway), (mut replies, mut to_backend)) =
        (gateway.split(), backend.split());
    let pass_replies = async {
        let (mut bytes, mut arrivals) = (Vec::with_capacity(64 << 10), Arrivals::default());
        while replies.read_buf(&mut bytes).await? > 0 {
            if gathers {
                while let Ok(Ok(1..)) = timeout(QUIET, replies.read_buf(&mut bytes)).await {}
            } else {
                arrivals.push(&bytes);
                arrivals.times.drain(..).try_for_each(|time| report.send(time))?;
            }
            to_gateway.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(())
    };
    tokio::select! {
        sent = copy(&mut requests, &mut to_backend) => Ok(sent.map(drop)?),
        passed = pass_replies => passed,
    }
}
