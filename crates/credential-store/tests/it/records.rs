use std::fs;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use holdfast_credential_store::*;
use holdfast_types::Locale;
use tempfile::TempDir;

use crate::support::*;

const VERSION_1: &str = r#"{
  "version": 1,
  "key": "dsh-codex/openai-codex",
  "sign_outs": 0,
  "type": "oauth",
  "identity": {
    "account_id": "acct-1",
    "email": "user@example.com",
    "plan": "plus"
  },
  "access_token": "planted-access",
  "refresh_token": "planted-refresh",
  "expires_at": 4102444800,
  "refreshed_at": null
}
"#;

fn store_in(folder: &TempDir) -> (CredentialStore, PathBuf) {
    let storage = FileStorage::new(folder.path());
    let path = storage.path(&RecordKey::default());
    (CredentialStore::new(storage, FakeIssuer::default()), path)
}

fn holding(bytes: impl AsRef<[u8]>) -> (TempDir, CredentialStore, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let (store, path) = store_in(&folder);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    (folder, store, path)
}

#[tokio::test]
async fn version_1_is_read_as_editors_save_it() {
    for text in [
        VERSION_1.to_owned(),
        format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")),
        format!("\n\n{VERSION_1}\n\n"),
    ] {
        let (_folder, store, _) = holding(text);
        let token = store.access_token().await.unwrap();
        assert_eq!((token.expose(), token.account_id()), ("planted-access", Some("acct-1")));
        let Ok(Status::SignedIn { identity, expires_at }) = store.status().await else { panic!() };
        assert_eq!(identity.plan.as_deref(), Some("plus"));
        assert_eq!(expires_at, Some(UNIX_EPOCH + Duration::from_secs(4_102_444_800)));
    }
}

#[tokio::test]
async fn what_is_not_our_grant_fails_closed_and_is_left_untouched() {
    let edited = |from, to| VERSION_1.replace(from, to);
    let cases = [
        ("sk-planted\n".to_owned(), Fault::ApiKey),
        (r#"{"type":"api_key","key":"sk-planted"}"#.to_owned(), Fault::ApiKey),
        (r#"{"OPENAI_API_KEY":"sk-planted"}"#.to_owned(), Fault::ApiKey),
        (edited("oauth", "api_key"), Fault::ApiKey),
        (edited("openai-codex", "anthropic"), Fault::Foreign),
        (r#"{"OPENAI_API_KEY":null,"tokens":{"refresh_token":"planted"}}"#.into(), Fault::Foreign),
        (r#"{"openai-codex":{"type":"oauth","refresh":"planted"}}"#.to_owned(), Fault::Foreign),
        (edited(r#""version": 1"#, r#""version": 2"#), Fault::Newer),
        (edited(r#""version": 1,"#, ""), Fault::Damaged),
        (edited("planted-refresh", ""), Fault::Damaged),
        (edited("planted-access", r"planted\r\nx-header: 1"), Fault::Damaged),
        (edited("4102444800", r#""planted""#), Fault::Damaged),
        (VERSION_1[..VERSION_1.len() - 30].to_owned(), Fault::Damaged),
        (VERSION_1.to_owned() + &" ".repeat(1 << 20), Fault::Damaged),
        ("[".repeat(20_000), Fault::Damaged),
        ("{}".to_owned(), Fault::Damaged),
        (String::new(), Fault::Damaged),
    ];
    for (text, expected) in cases {
        let (_folder, store, path) = holding(&text);
        assert_eq!(fault(store.status().await), expected, "{text:.200}");
        assert_eq!(fault(store.sign_out().await), expected);
        assert_eq!(fault(store.begin_sign_in(SignInGate::default()).await), expected);
        let error = token(&store).await.unwrap_err();
        for message in [error.to_string(), error.message(Locale::Chinese)] {
            assert!(message.contains(path.to_str().unwrap()), "{message}");
            assert!(!message.contains("planted"), "{message}");
        }
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

#[tokio::test]
async fn a_store_touches_its_own_record_and_no_other() {
    let (_folder, default, path) = holding(VERSION_1);
    let other = default.clone().with_key("my-app/openai-codex".parse().unwrap());
    assert_eq!(other.status().await, Ok(Status::SignedOut));
    sign_in(&other, issued("b", 0)).await;
    assert_eq!(token(&other).await.unwrap(), "b'");
    other.sign_out().await.unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), VERSION_1);
}

#[test]
fn a_key_cannot_name_a_file_elsewhere() {
    let long = format!("a/{}", "b".repeat(65));
    for key in ["", "a", "a/", "/a", "../a", "a/b/c", r"a/..\b", "A/b", "a/b.lock", &long] {
        assert_eq!(key.parse::<RecordKey>(), Err(Error::InvalidKey), "{key}");
    }
}

#[tokio::test]
async fn the_largest_grant_fits_a_record_and_a_larger_token_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (store, _) = store_in(&folder);
    let largest = "x".repeat(16 * 1024);
    sign_in(&store, issued(&largest, 3600)).await;
    assert_eq!(token(&store).await.unwrap(), largest);
    assert!(issued(&(largest + "x"), 3600).is_empty());
}

#[tokio::test]
async fn a_label_that_could_drive_a_terminal_is_dropped() {
    let (_folder, store, _) = holding(VERSION_1.replace("user@", r"\u001b[2Juser@"));
    let Ok(Status::SignedIn { identity, .. }) = store.status().await else { panic!() };
    assert_eq!((identity.email, identity.plan.as_deref()), (None, Some("plus")));
}

#[tokio::test]
async fn sign_out_leaves_no_token_in_any_file() {
    let (_folder, store, path) = holding(VERSION_1);
    fs::write(path.with_added_extension("next"), &VERSION_1[..VERSION_1.len() - 9]).unwrap();
    store.sign_out().await.unwrap();
    for file in fs::read_dir(path.parent().unwrap()).unwrap() {
        assert!(!fs::read_to_string(file.unwrap().path()).unwrap().contains("planted"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_a_grant() {
    use std::os::unix::fs::PermissionsExt;

    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let folder = tempfile::tempdir().unwrap();
    let (store, path) = store_in(&folder);
    sign_in(&store, issued("a", 0)).await;
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));

    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    token(&store).await.unwrap();
    assert_eq!(mode(&path), 0o600);
}

#[cfg(unix)]
#[tokio::test]
async fn homes_that_link_to_one_record_share_its_refresh() {
    let (_folder, first, target) = holding(VERSION_1.replace("4102444800", "1"));
    let (_other, second, link) = holding("");
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();

    assert_eq!(token(&second).await.unwrap(), "planted-refresh'");
    assert!(link.is_symlink());
    assert!(fs::read_to_string(target).unwrap().contains("planted-refresh'"));
    assert_eq!(first.status().await, second.status().await);
}
