//! Makes provider text fit to show: one bounded line, with nothing secret or invisible in it.

/// Room for the backend's longest useful explanations, which run to about 350 characters.
const MAX_REASON_CHARS: usize = 500;
/// Names and ids that a reason may need are at most 64 characters. A longer run is opaque data.
const MAX_NAME_CHARS: usize = 64;
const MAX_ID_CHARS: usize = 128;

pub(crate) fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

pub(crate) fn reason(text: &str) -> Option<String> {
    let is_invisible = |it: char| {
        it.is_control()
            || matches!(it, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let words = text.split(|it: char| it.is_whitespace() || is_invisible(it));
    let line = redacted(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "));
    let kept = first_chars(&line, MAX_REASON_CHARS);
    let ellipsis = if kept.len() < line.len() { "…" } else { "" };
    (!kept.is_empty()).then(|| format!("{kept}{ellipsis}"))
}

fn redacted(line: &str) -> String {
    let in_run = |it: char| it.is_ascii_alphanumeric() || "_-.+~*".contains(it);
    let mut clean = String::new();
    let mut label = String::new();
    let mut is_assigned = false;
    for piece in line.split_inclusive(|it| !in_run(it)) {
        let run = piece.trim_end_matches(|it| !in_run(it));
        let separator = &piece[run.len()..];
        if !run.is_empty() {
            let follows_label = label == "bearer"
                || is_assigned
                    && ["token", "key", "secret", "password"].iter().any(|it| label.ends_with(it));
            let is_secret = run.len() > MAX_NAME_CHARS
                || ["eyJ", "sk-", "rt_", "rt."].iter().any(|prefix| run.starts_with(prefix))
                || follows_label
                    && !run.trim_end_matches('.').bytes().all(|it| it.is_ascii_lowercase());
            clean.push_str(if is_secret { "[redacted]" } else { run });
            label = run.to_ascii_lowercase();
            is_assigned = false;
        }
        is_assigned |= separator.contains([':', '=']);
        clean.push_str(separator);
    }
    clean
}

pub(crate) fn request_id(text: &str) -> Option<String> {
    plain(text, b"._:-")
}

pub(crate) fn field_name(text: &str) -> Option<String> {
    plain(text, b"._-[]")
}

fn plain(text: &str, punctuation: &[u8]) -> Option<String> {
    let is_plain = (1..=MAX_ID_CHARS).contains(&text.len())
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(&it))
        && !text.starts_with("eyJ");
    is_plain.then(|| text.to_owned())
}
