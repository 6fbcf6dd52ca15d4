use holdfast::authorization::SignOut;

use crate::account::{Account, token_from_environment};
use crate::error::{Exit, Result};
use crate::terminal::{Label, locale, say};

pub(crate) async fn run() -> Result<Exit> {
    match Account::open()?.bridge()?.sign_out().await? {
        SignOut::NotSignedIn => say(Label::Note, locale().pick("Not signed in", "尚未登录")),
        SignOut::Revoked => say(Label::Note, locale().pick("Signed out", "已退出登录")),
        SignOut::NotRevoked(error) => {
            let what = locale().pick(
                "Signed out here, but the grant could not be revoked: ",
                "已在本机退出登录，但未能撤销授权：",
            );
            say(Label::Warning, format!("{what}{}", error.message(locale())));
        }
    }
    if token_from_environment().is_some() {
        say(
            Label::Warning,
            locale().pick(
                "HOLDFAST_ACCESS_TOKEN is still set, and will be used",
                "HOLDFAST_ACCESS_TOKEN 仍然有效，将继续使用",
            ),
        );
    }
    Ok(Exit::Success)
}
