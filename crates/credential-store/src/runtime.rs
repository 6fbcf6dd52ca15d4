//! All that the store asks of its runtime. The model check swaps in shuttle's scheduler here, and so
//! explores the code that ships.

#[cfg(test)]
pub(crate) use self::checked::*;
#[cfg(not(test))]
pub(crate) use self::real::*;

#[cfg(not(test))]
mod real {
    pub(crate) use std::sync::atomic::AtomicU8;

    use tokio::task::JoinHandle;
    pub(crate) use tokio::time::sleep;

    /// Runs `work` to its end, even if the returned future is dropped.
    pub(crate) async fn detached<T: Send + 'static>(
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        join(tokio::spawn(work)).await
    }

    /// The same for work that blocks.
    pub(crate) async fn blocking<T: Send + 'static>(
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        join(tokio::task::spawn_blocking(work)).await
    }

    async fn join<T>(task: JoinHandle<T>) -> T {
        match task.await.map_err(|error| error.try_into_panic()) {
            Ok(value) => value,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this task next.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod checked {
    pub(crate) use shuttle::sync::atomic::AtomicU8;

    pub(crate) async fn detached<T: Send + 'static>(
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        shuttle::future::spawn(work).await.unwrap()
    }

    pub(crate) async fn blocking<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    pub(crate) async fn sleep(_: std::time::Duration) {
        unreachable!("the model's lock blocks instead of refusing")
    }
}
