//! Synthetic inputs of any size, for timing a client.

use std::time::Duration;

use crate::turn::Event;
use crate::{Script, Turn};

/// Makes ids as long as the backend's.
const NAME: &str = "0a1b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f6071";
const TOKENS: [&str; 16] = [
    "The", " rope", " holds", " a", " knot", ",", " café", " 结", " and", " \"it\"", " will",
    " not", " slip", ".", "\n", " Then",
];

/// A turn whose deltas are as large as the backend's, and what a client should make of it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Workload {
    /// What the backend sends.
    pub turn: Turn,
    /// Its text, then its calls' arguments.
    pub answer: String,
}

impl Workload {
    /// A message in this many short deltas.
    pub fn text(deltas: usize) -> Self {
        Self::message(Script::named(NAME), TOKENS.iter().cycle().take(deltas))
    }

    /// One call with this many bytes of arguments, in deltas of eight.
    pub fn tool_call(bytes: usize) -> Self {
        let answer = format!(r#"{{"path":"a.txt","text":"{}"}}"#, "bowline ".repeat(bytes / 8));
        Self::new(Script::named(NAME).tool_call("write", &answer), answer)
    }

    /// A reasoning item with this many bytes in one event, then a short message.
    pub fn big_event(bytes: usize) -> Self {
        const FIELD: &str = r#""encrypted_content":""#;
        let filled = FIELD.to_owned() + &"QUJD".repeat(bytes / 4);
        Self::message(Script::named(NAME).reasoning(""), TOKENS.iter().cycle().take(20))
            .rewrite(|json| Event::from_json(&json.replace(FIELD, &filled)))
    }

    /// Reasoning, then a message in this many seeded deltas of many lengths and scripts.
    pub fn mixed(deltas: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(deltas as u64);
        let letters: Vec<char> = "etaoin shrdlu\\\"\t\n{}<>/жщ漢字😀\u{1}".chars().collect();
        let script = Script::named(NAME).reasoning(&"Weigh the options. ".repeat(deltas / 30));
        let delta = |_| {
            let length = 1 << random.u32(0..7);
            String::from_iter((0..length).filter_map(|_| random.choice(&letters)))
        };
        Self::message(script, (0..deltas).map(delta))
    }

    /// The same, with a pause before each event, as from a model.
    #[must_use]
    pub fn paced(self, delay: Duration) -> Self {
        self.rewrite(|json| Event { delay, ..Event::from_json(json) })
    }

    /// The texts of a long conversation: this many, of 1,000 characters each, seeded.
    pub fn history(messages: usize) -> Vec<String> {
        let mut random = fastrand::Rng::with_seed(1);
        let words = |_| {
            let tokens = std::iter::from_fn(|| random.choice(TOKENS));
            tokens.flat_map(str::chars).take(1_000).collect()
        };
        (0..messages).map(words).collect()
    }

    fn message(script: Script, deltas: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let deltas: Vec<_> = deltas.collect();
        Self::new(script.deltas(&deltas), deltas.iter().map(AsRef::as_ref).collect())
    }

    fn new(script: Script, answer: String) -> Self {
        let padding = r#""logprobs":[],"obfuscation":"Zm9vYmFyYmF6","delta":"#;
        Self { turn: script.completed(), answer }.rewrite(|json| {
            let json = json.replacen(r#""delta":"#, padding, 1);
            Event::from_json(&json.replacen("text.done\",", "text.done\",\"logprobs\":[],", 1))
        })
    }

    fn rewrite(mut self, rewrite: impl Fn(&str) -> Event) -> Self {
        let events = self.turn.events().map(|json| rewrite(&String::from_utf8_lossy(json)));
        self.turn.events = events.collect();
        self
    }
}
