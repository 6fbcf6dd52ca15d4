//! Text reduced to what rules match: lowercase words in sentences, less URLs and quotations.

/// What to do with quoted text, which is usually an echo of the request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quotes {
    Skip,
    KeepSentences,
}

/// Each sentence is its words with a space before and after every one.
pub(crate) struct Words(Vec<String>);

impl Words {
    pub(crate) fn of(text: &str, quotes: Quotes) -> Self {
        let mut sentences = Vec::new();
        let mut sentence = String::from(" ");
        for token in unquoted(text, quotes).split_whitespace().filter(|it| !it.contains("://")) {
            // An id stays one word, so that the digits inside it mean nothing.
            let is_id = token.contains(|it: char| it.is_ascii_digit());
            let joins = |it: char| it.is_alphanumeric() || it == '_' || (it == '-' && is_id);
            let token = token.to_lowercase().replace(['\'', '’'], "");
            for word in token.split(|it| !joins(it)).filter(|word| !word.is_empty()) {
                sentence.extend([word, " "]);
            }
            if token.ends_with(['.', '!', '?']) {
                sentences.push(std::mem::replace(&mut sentence, String::from(" ")));
            }
        }
        sentences.push(sentence);
        Self(sentences)
    }

    /// Reads `snake_case`, `kebab-case` or `CamelCase` as a sentence.
    pub(crate) fn of_code(code: &str) -> Self {
        let mut spaced = String::new();
        for letter in code.chars() {
            if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        }
        Self::of(&spaced, Quotes::Skip)
    }

    pub(crate) fn sentences(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.sentences().flat_map(str::split_whitespace)
    }
}

/// Whether a sentence has any of the `|`-separated phrases. A final `*` admits any ending.
pub(crate) fn mentions(sentence: &str, phrases: &str) -> bool {
    phrases.split('|').filter(|phrase| !phrase.is_empty()).any(|phrase| {
        let stem = phrase.trim_end_matches('*');
        sentence.contains(stem)
            && sentence.match_indices(stem).any(|(at, _)| {
                sentence[..at].ends_with(' ')
                    && (stem != phrase || sentence[at + stem.len()..].starts_with(' '))
            })
    })
}

fn unquoted(text: &str, quotes: Quotes) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut open: Option<(char, usize)> = None;
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        // A mark inside a word is an apostrophe.
        let ends_word = !letters.peek().is_some_and(|next| next.is_alphanumeric());
        match open {
            Some((mark, start)) if letter == mark && ends_word => {
                if quotes == Quotes::Skip || !kept[start..].contains(' ') {
                    kept.truncate(start);
                }
                open = None;
            }
            None if "'\"`".contains(letter) && !kept.ends_with(char::is_alphanumeric) => {
                open = Some((letter, kept.len()));
            }
            _ => kept.push(letter),
        }
    }
    kept
}

/// The text that follows a lowercase `label`, wherever it first stands and in whatever case.
pub(crate) fn rest_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let start = text.to_ascii_lowercase().find(label)? + label.len();
    Some(text[start..].trim_start_matches([' ', ':', '=', '~']))
}

/// The word that follows `label`, without the punctuation around it.
pub(crate) fn after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let word = rest_after(text, label)?.split_whitespace().next()?;
    Some(word.trim_matches(|it: char| ".,;()'\"`".contains(it)))
}

/// An error status that the text presents as one: first, labelled, or before its reason phrase.
pub(crate) fn status(text: &str) -> Option<u16> {
    let words = Words::of(text, Quotes::Skip);
    let words: Vec<&str> = words.iter().collect();
    words.iter().enumerate().find_map(|(at, word)| {
        let status = word.parse().ok().filter(|it| (400..600).contains(it) && word.len() == 3)?;
        let labelled = match words[..at] {
            [.., "os", "error"] => false,
            [] | [.., "status" | "status_code" | "http" | "code" | "error" | "returned"] => true,
            _ => false,
        };
        let reasons =
            "bad unauthorized payment forbidden not request payload too internal service gateway";
        let explained =
            words.get(at + 1).is_some_and(|next| reasons.split(' ').any(|it| it == *next));
        (labelled || explained).then_some(status)
    })
}
