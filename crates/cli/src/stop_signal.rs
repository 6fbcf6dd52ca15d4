//! Ctrl-C, or a supervisor's request to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

#[cfg(unix)]
pub(crate) struct StopSignal(Signal, Signal);
#[cfg(windows)]
pub(crate) struct StopSignal(CtrlC, CtrlBreak);

pub(crate) enum Stop {
    /// Ctrl-C, which the terminal sends to our children too.
    Interrupt,
    Terminate,
}

impl StopSignal {
    /// From now on, a signal waits for [`next`](Self::next) and does not end the process.
    pub(crate) fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        return Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?));
        #[cfg(windows)]
        return Ok(Self(ctrl_c()?, ctrl_break()?));
    }

    pub(crate) async fn next(&mut self) -> Stop {
        tokio::select! {
            _ = self.0.recv() => Stop::Interrupt,
            _ = self.1.recv() => Stop::Terminate,
        }
    }
}
