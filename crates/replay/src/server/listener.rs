use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{io, thread};

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;

/// Room for a load test that opens all its connections at once.
const BACKLOG: u32 = 4096;

/// A port on loopback. It is served on a thread of its own until dropped, so that it needs no
/// runtime from its user and a test may block on a child process.
#[derive(Debug)]
pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
}

impl Listener {
    pub(crate) fn start<F>(
        port: u16,
        serve: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> io::Result<Self>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (stop, stopped) = oneshot::channel();
        let (report, bound) = std::sync::mpsc::channel();
        let start = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let listener = runtime.block_on(async { listen(port) })?;
            let address = listener.local_addr()?;
            runtime.spawn(accept(listener, serve));
            Ok((runtime, address))
        };
        let thread =
            thread::Builder::new().name("holdfast-replay".into()).spawn(move || match start() {
                Ok((runtime, address)) => {
                    _ = report.send(io::Result::Ok(address));
                    _ = runtime.block_on(stopped);
                }
                Err(error) => _ = report.send(Err(error)),
            })?;
        let address = bound.recv().map_err(io::Error::other)??;
        Ok(Self { address, running: Some((stop, thread)) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn listen(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    // On Windows this option would let two servers share a port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(BACKLOG)
}

async fn accept<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output: Send> + Send + 'static,
{
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                _ = stream.set_nodelay(true);
                tokio::spawn(serve(stream));
            }
            // Out of descriptors, most likely: let some connections end.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}
