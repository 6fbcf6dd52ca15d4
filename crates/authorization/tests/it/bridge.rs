use std::time::Duration;

use futures::future::{FutureExt, join_all};
use holdfast_authorization::*;

use crate::support::*;

#[tokio::test]
async fn a_cancelled_attempt_stores_nothing_and_frees_its_port() {
    let (_issuer, bridge, store) = loopback();
    let (attempt, page) = start_browser(&bridge).await;
    let callback = redirect(&page, "allow").await;
    assert_eq!(bridge.cancel(attempt), Ok(Cancel::Accepted));
    assert_eq!(outcome(&bridge, attempt).await, Outcome::Cancelled);
    assert!(get(&callback).await.is_err());
    assert!(!is_signed_in(&store).await);
}

#[tokio::test]
async fn an_old_attempt_cannot_cancel_a_newer_one_or_its_grant() {
    let (_issuer, bridge, store) = loopback();
    let (old, old_page) = start_browser(&bridge).await;
    let (new, page) = start_browser(&bridge).await;
    assert_eq!(outcome(&bridge, old).await, Outcome::Cancelled);
    assert_eq!(bridge.cancel(old), Ok(Cancel::TooLate));
    assert_eq!(bridge.paste(new, &redirect(&old_page, "allow").await), Err(Error::WrongRedirect));

    bridge.paste(new, &redirect(&page, "allow").await).unwrap();
    assert_eq!(outcome(&bridge, new).await, Outcome::Authorized);
    assert_eq!(bridge.cancel(new), Ok(Cancel::TooLate));
    assert!(is_signed_in(&store).await);
}

#[tokio::test]
async fn promise_4_nothing_comes_back_after_a_sign_out_here_or_elsewhere() {
    for is_elsewhere in [false, true] {
        let (_issuer, bridge, store) = loopback();
        let (attempt, page) = start_browser(&bridge).await;
        let callback = redirect(&page, "allow").await;
        if is_elsewhere {
            store.sign_out().await.unwrap();
        } else {
            assert_eq!(bridge.sign_out().await, Ok(SignOut::NotSignedIn));
        }
        _ = bridge.paste(attempt, &callback);
        assert_eq!(outcome(&bridge, attempt).await, Outcome::Cancelled);
        assert_eq!(bridge.status().await, Ok(Status::SignedOut));
    }
}

#[tokio::test]
async fn attempts_and_observers_are_bounded() {
    let (_issuer, bridge, _) = loopback();
    let attempts: Vec<_> = (0..8).map(|_| bridge.start(Method::Browser).unwrap()).collect();
    assert_eq!(bridge.start(Method::Browser), Err(Error::Busy));
    outcome(&bridge, attempts[0]).await;
    let (newest, _) = start_browser(&bridge).await;
    assert_eq!(bridge.cancel(attempts[0]), Err(Error::UnknownAttempt));

    tokio::time::pause();
    let polls = join_all((0..17).map(|_| bridge.observe(newest, 1).boxed())).await;
    assert_eq!(polls[..16], vec![Ok(Progress::default()); 16]);
    assert_eq!(polls[16], Err(Error::Busy));
}

#[tokio::test]
async fn an_attempt_expires_after_fifteen_minutes() {
    let (_issuer, bridge, _) = loopback();
    let (attempt, _) = start_browser(&bridge).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_mins(14)).await;
    assert_eq!(bridge.observe(attempt, 0).await.unwrap().outcome, None);
    tokio::time::sleep(Duration::from_mins(1)).await;
    assert_eq!(outcome(&bridge, attempt).await, Outcome::Failed(Error::Expired));
}
