//! Faults as a command line or a recording spells them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::refusal::is_header;
use super::{Fault, Position, Refusal, Stage};

/// Text that spells no [`Fault`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a fault; use cut:AT, end:AT, stall:headers, stall:AT, error:AT:CODE, \
     close:CODE:AT, status:STATUS[,HEADER=VALUE][:BODY], chunk:BYTES, chunk:seed:N, ping:MS, \
     drop-idle:MS, handshake:hang, handshake:status:STATUS[:BODY] or \
     handshake:max-message-bytes:N, where AT is event:N, byte:N or N%"
)]
pub struct BadFault(String);

impl FromStr for Fault {
    type Err = BadFault;

    fn from_str(text: &str) -> Result<Self, BadFault> {
        Words(text.trim()).fault().ok_or_else(|| BadFault(text.to_owned()))
    }
}

/// What is left of a fault's spelling.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn word(&mut self) -> &'a str {
        let (word, rest) = self.0.split_once(':').unwrap_or((self.0, ""));
        self.0 = rest;
        word
    }

    fn take(&mut self, keyword: &str) -> bool {
        let found = Words(self.0).word().eq_ignore_ascii_case(keyword);
        if found {
            self.word();
        }
        found
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.word().parse().ok()
    }

    fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.0)
    }

    fn position(&mut self) -> Option<Position> {
        if self.take("event") {
            self.number().map(Position::Event)
        } else if self.take("byte") {
            self.number().map(Position::Byte)
        } else {
            let percent = self.word().strip_suffix('%')?.parse().ok()?;
            (percent <= 100).then_some(Position::Percent(percent))
        }
    }

    fn refusal(&mut self) -> Option<Refusal> {
        let mut head = self.word().split(',');
        let status = head.next()?.parse().ok().filter(|status| (200..600).contains(status))?;
        head.try_fold(Refusal::new(status, self.rest()), |refusal, header| {
            let (name, value) =
                header.split_once('=').map(|(name, value)| (name.trim(), value.trim()))?;
            is_header(name, value).then(|| refusal.header(name, value))
        })
    }

    fn fault(mut self) -> Option<Fault> {
        let fault = match self.word().to_ascii_lowercase().as_str() {
            "cut" => Fault::Cut(self.position()?),
            "end" => Fault::End(self.position()?),
            "stall" if self.take("headers") => Fault::Stall(Stage::Headers),
            "stall" => Fault::Stall(Stage::After(self.position()?)),
            "status" => Fault::Status(self.refusal()?),
            "error" => Fault::Error {
                after: self.position()?,
                error: Some(self.rest()).filter(|error| !error.is_empty())?.to_owned(),
            },
            "close" => Fault::Close { code: self.number()?, after: self.position()? },
            "chunk" if self.take("seed") => Fault::RandomChunks(self.number()?),
            "chunk" => Fault::Chunk(self.number()?),
            "ping" => Fault::Ping(Duration::from_millis(self.number()?)),
            "drop-idle" => Fault::DropIdle(Duration::from_millis(self.number()?)),
            "handshake" if self.take("hang") => Fault::HangHandshake,
            "handshake" if self.take("status") => Fault::RefuseHandshake(self.refusal()?),
            "handshake" if self.take("max-message-bytes") => Fault::MaxMessageBytes(self.number()?),
            _ => return None,
        };
        self.0.is_empty().then_some(fault)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut(at) => write!(f, "cut:{at}"),
            Self::End(at) => write!(f, "end:{at}"),
            Self::Stall(Stage::Headers) => f.write_str("stall:headers"),
            Self::Stall(Stage::After(at)) => write!(f, "stall:{at}"),
            Self::Status(refusal) => write!(f, "status:{refusal}"),
            Self::Error { after, error } => write!(f, "error:{after}:{error}"),
            Self::Close { code, after } => write!(f, "close:{code}:{after}"),
            Self::Chunk(bytes) => write!(f, "chunk:{bytes}"),
            Self::RandomChunks(seed) => write!(f, "chunk:seed:{seed}"),
            Self::Ping(every) => write!(f, "ping:{}", every.as_millis()),
            Self::RefuseHandshake(refusal) => write!(f, "handshake:status:{refusal}"),
            Self::HangHandshake => f.write_str("handshake:hang"),
            Self::MaxMessageBytes(bytes) => write!(f, "handshake:max-message-bytes:{bytes}"),
            Self::DropIdle(after) => write!(f, "drop-idle:{}", after.as_millis()),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(count) => write!(f, "event:{count}"),
            Self::Byte(count) => write!(f, "byte:{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        self.headers.iter().try_for_each(|(name, value)| write!(f, ",{name}={value}"))?;
        if self.body.is_empty() { Ok(()) } else { write!(f, ":{}", self.body) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_around_a_header_are_no_part_of_it() {
        let refusal = Refusal::new(429, "").header("retry-after", "2");
        assert_eq!("status:429, retry-after = 2 :".parse(), Ok(Fault::Status(refusal)));
    }
}
