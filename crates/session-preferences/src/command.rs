use std::str::FromStr;

use holdfast_types::Locale;

use crate::{Change, Error, Preferences, SessionPreferences};

/// What follows `/codex`. It acts on the session that it was typed in, and no other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// Show the preferences.
    Status,
    /// Go back to the defaults. Whoever holds the session's socket should drop it.
    Reset,
    /// Change one.
    Set(Change),
}

impl Command {
    /// The words that it takes, for a host's hint.
    pub const GRAMMAR: &str = "[status|reset|set fast on|off\
        |set transport auto|sse|websocket|websocket-cached|set verbosity low|medium|high\
        |set summary auto|concise|detailed|off]";

    /// Carries it out, and returns the reply to show.
    ///
    /// # Errors
    /// As for [`SessionPreferences::configure`].
    pub fn run(
        self,
        table: &SessionPreferences,
        session: &str,
        locale: Locale,
    ) -> Result<String, Error> {
        let (notice, preferences) = match self {
            Self::Status => ("", table.resolve(Some(session))?),
            Self::Set(change) => ("", table.configure(session, change)?),
            Self::Reset => {
                table.remove(session);
                let notice =
                    locale.pick("This session is back on the defaults. ", "本会话已恢复默认设置。");
                (notice, table.resolve(Some(session))?)
            }
        };
        Ok(format!("{notice}{}", describe(preferences, locale)))
    }
}

impl FromStr for Command {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.to_ascii_lowercase();
        let change = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["status"] => return Ok(Self::Status),
            ["reset"] => return Ok(Self::Reset),
            ["set", "fast", word @ ("on" | "off")] => Ok(Change::Fast(word == "on")),
            ["set", "transport", word] => word.parse().map(Change::Transport),
            ["set", "verbosity", word] => word.parse().map(Change::Verbosity),
            ["set", "summary", word] => word.parse().map(Change::Summary),
            _ => return Err(Error::Usage),
        };
        change.map(Self::Set).map_err(|_| Error::Usage)
    }
}

fn describe(preferences: Preferences, locale: Locale) -> String {
    let fast =
        if preferences.fast { locale.pick("on", "开启") } else { locale.pick("off", "关闭") };
    let facts = [
        (locale.pick("Fast: ", "Fast："), Some(fast)),
        (locale.pick("Transport: ", "传输："), Some(preferences.transport.as_str())),
        (locale.pick("Verbosity: ", "详细程度："), preferences.verbosity.map(|it| it.as_str())),
        (locale.pick("Summary: ", "推理摘要："), preferences.summary.map(|it| it.as_str())),
    ];
    let facts = facts.into_iter().filter_map(|(label, value)| Some([label, value?].concat()));
    facts.collect::<Vec<_>>().join(" · ")
}
