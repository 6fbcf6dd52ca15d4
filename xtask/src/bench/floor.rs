//! The least that any client must do, in memory and with no socket.

use std::borrow::Cow;
use std::hint::black_box;

use cpu_time::ThreadTime;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    delta: Option<Cow<'a, str>>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'a str,
    content: &'a str,
}

/// CPU milliseconds to write the history as JSON, split the body into lines and read each delta.
pub(super) fn cpu_ms(history: &[String], body: &str) -> f64 {
    let once = |_| {
        let (start, mut text, mut from) = (ThreadTime::now(), String::new(), 0);
        let messages =
            Vec::from_iter(history.iter().map(|content| Message { role: "user", content }));
        black_box(serde_json::to_vec(&messages).ok());
        for end in memchr::memchr_iter(b'\n', body.as_bytes()) {
            let data = body[from..end].strip_prefix("data: ");
            text.extend(data.and_then(|it| serde_json::from_str::<Event<'_>>(it).ok()?.delta));
            from = end + 1;
        }
        black_box(text);
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..5).map(once).fold(f64::INFINITY, f64::min)
}
