//! Jobs are polled by hand here, so that each test fixes the order of events.

use std::pin::pin;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, poll};
use holdfast_image_policy::fetch::Fetcher;
use holdfast_image_policy::{ImageError, ImagePolicy, PreparedImage, Problem};
use tokio::sync::oneshot;

use crate::network::*;

type Job<T = PreparedImage> = BoxFuture<'static, Result<T, ImageError>>;

async fn start(fetcher: &Fetcher, number: usize) -> Job {
    let fetcher = fetcher.clone();
    let job = async move { fetcher.fetch(&format!("{URL}?{number}")).await };
    let mut job = tokio::task::unconstrained(job).boxed();
    assert!(poll!(&mut job).is_pending());
    job
}

/// Two stalled downloads and a full queue. The `Arc` has a clone for each reply not yet dropped.
async fn full() -> (Arc<Network>, Fetcher, Vec<Job>, Arc<()>) {
    let alive = Arc::new(());
    let network = Network::new(&[], [stalled(&alive), stalled(&alive)]);
    let fetcher = network.fetcher(ImagePolicy::default());
    let mut jobs = Vec::new();
    for number in 0..34 {
        jobs.push(start(&fetcher, number).await);
    }
    (network, fetcher, jobs, alive)
}

/// A job whose save has begun, and ends when the sender is used.
async fn saving(fetcher: &Fetcher) -> (Job<()>, oneshot::Sender<()>) {
    let ((begin, begun), (end, ended)) = (oneshot::channel(), oneshot::channel());
    let save = |_| async {
        begin.send(()).unwrap();
        ended.await.unwrap();
    };
    let fetcher = fetcher.clone();
    let mut job = async move { fetcher.fetch_and_save(URL, save).await }.boxed();
    tokio::select! {
        result = &mut job => panic!("the job ended early: {result:?}"),
        _ = begun => (job, end),
    }
}

#[tokio::test]
async fn two_jobs_run_thirty_two_wait_and_the_next_is_refused() {
    let (network, fetcher, _jobs, _) = full().await;
    assert_eq!(fetcher.fetch(URL).await.unwrap_err().problem().code(), "TOO_MANY_REQUESTS");
    assert_eq!(network.connections().len(), 2);
}

#[tokio::test]
async fn cancelling_a_waiting_job_frees_its_place_and_it_never_connects() {
    let (network, fetcher, mut jobs, _) = full().await;
    drop(jobs.remove(2));
    let _admitted = start(&fetcher, 34).await;
    drop(jobs.remove(0));
    jobs.remove(1).await.unwrap_err();
    assert!(network.connections()[2].starts_with(&format!("{URL}?3 ")));
}

#[tokio::test]
async fn cancelling_a_running_job_aborts_it_and_the_longest_waiting_runs() {
    let (network, _fetcher, mut jobs, alive) = full().await;
    network.replies.lock().unwrap().push_back(picture());
    drop(jobs.remove(0));
    assert_eq!(Arc::strong_count(&alive), 2);
    assert!(poll!(&mut jobs[2]).is_pending());
    assert_eq!(network.connections().len(), 2);
    jobs.remove(1).await.unwrap();
}

#[tokio::test]
async fn shutdown_rejects_the_queue_aborts_downloads_and_admits_nothing_more() {
    let (network, fetcher, jobs, alive) = full().await;
    fetcher.shutdown().await;
    for job in jobs {
        assert_eq!(job.await.unwrap_err().problem(), Problem::ShutDown);
    }
    assert_eq!(fetcher.fetch(URL).await.unwrap_err().problem(), Problem::ShutDown);
    assert_eq!((network.connections().len(), Arc::strong_count(&alive)), (2, 1));
}

#[tokio::test]
async fn a_job_given_a_slot_just_before_shutdown_never_connects() {
    let (network, fetcher, mut jobs, _) = full().await;
    drop(jobs.remove(0));
    fetcher.shutdown().await;
    assert_eq!(jobs.remove(1).await.unwrap_err().problem(), Problem::ShutDown);
    assert_eq!(network.connections().len(), 2);
}

#[tokio::test]
async fn shutdown_waits_for_a_save_that_has_begun_and_reports_no_success() {
    let fetcher = Network::new(&[], [picture()]).fetcher(ImagePolicy::default());
    let (job, end) = saving(&fetcher).await;
    let mut shutdown = pin!(fetcher.shutdown());
    assert!(poll!(&mut shutdown).is_pending());
    end.send(()).unwrap();
    shutdown.await;
    assert_eq!(job.await.unwrap_err().problem(), Problem::ShutDown);
}

#[tokio::test]
async fn a_cancelled_save_runs_on_and_keeps_its_slot() {
    let network = Network::new(&[], [picture(), picture(), picture()]);
    let fetcher = network.fetcher(ImagePolicy::default());
    let ((cancelled, end), (other, end_other)) = (saving(&fetcher).await, saving(&fetcher).await);
    drop(cancelled);
    tokio::task::yield_now().await;
    let next = start(&fetcher, 3).await;
    assert_eq!(network.connections().len(), 2);
    end.send(()).unwrap();
    next.await.unwrap();
    end_other.send(()).unwrap();
    other.await.unwrap();
}

#[tokio::test]
async fn no_save_begins_after_shutdown() {
    let fetcher = Network::new(&[], [picture()]).fetcher(ImagePolicy::default());
    let mut began = false;
    let mut job = Box::pin(fetcher.fetch_and_save(URL, |_| {
        began = true;
        async {}
    }));
    assert!(poll!(&mut job).is_pending());
    fetcher.shutdown().await;
    assert_eq!(job.await.unwrap_err().problem(), Problem::ShutDown);
    assert!(!began);
}
