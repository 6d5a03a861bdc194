//! From text to terms. Databases keep these terms, so a change here is a change of their format.

use std::{borrow::Cow, collections::HashSet};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::english::{is_stop_word, stem};

/// A longer word is known by its beginning.
const MAX_WORD_BYTES: usize = 64;

/// A longer query is searched by its first terms and its last, since that is where people ask.
const MAX_QUERY_TERMS: usize = 32;

/// How much is read at each end of a query.
const QUERY_END_BYTES: usize = 4_096;

/// A run of this many Chinese characters is taken for a sentence, which has words of one character.
const SENTENCE_CHARS: usize = 5;

/// Pronouns, particles and the like.
const CHINESE_STOP_CHARS: &str =
    "的了是我你您他她它们們吗嗎呢吧啊什么麼怎哪谁誰这這那个個在有和与與也都就不一";

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    /// A letter or a digit of a script that puts spaces between words.
    Spaced,
    /// One of a script that does not, or that joins particles to its words.
    Unspaced,
    Emoji,
}

fn class(c: char) -> Class {
    match c {
        'a'..='z' | '0'..='9' => Class::Spaced,
        '\0'..='\x7f' => Class::Gap,
        '\u{2600}'..='\u{27bf}' | '\u{1f000}'..='\u{1faff}' => Class::Emoji,
        _ if !c.is_alphanumeric() && !is_combining_mark(c) => Class::Gap,
        // Thai and Lao, Burmese, Khmer, kana, and Hangul.
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{30ff}'
        | '\u{ac00}'..='\u{d7af}' => Class::Unspaced,
        _ if is_chinese(c) => Class::Unspaced,
        _ => Class::Spaced,
    }
}

fn is_chinese(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// Removes the differences that people don't type when they search: case, accents and width.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    for c in text.nfkd().flat_map(char::to_lowercase) {
        match c {
            // Accents, and the optional vowels of Hebrew and Arabic.
            '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}'
                if is_combining_mark(c) => {}
            // Soft hyphens, joiners and variation selectors.
            '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(c),
        }
    }
    folded.nfc().collect()
}

/// Splits folded text into words, runs of unspaced script, and single emoji.
fn pieces(mut rest: &str) -> impl Iterator<Item = (Class, &str)> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c| class(c) == Class::Gap);
        let first = rest.chars().next()?;
        let kind = class(first);
        let end = match kind {
            Class::Emoji => first.len_utf8(),
            _ => rest.find(|c| class(c) != kind).unwrap_or(rest.len()),
        };
        let piece;
        (piece, rest) = rest.split_at(end);
        Some((kind, piece))
    })
}

fn word_term(word: &str) -> Cow<'_, str> {
    stem(&word[..word.floor_char_boundary(MAX_WORD_BYTES)])
}

fn singles(run: &str) -> impl Iterator<Item = &str> {
    run.char_indices().map(|(at, c)| &run[at..at + c.len_utf8()])
}

fn pairs(run: &str) -> impl Iterator<Item = &str> {
    let ends = run.char_indices().skip(1).map(|(at, c)| at + c.len_utf8());
    run.char_indices().zip(ends).map(|((start, _), end)| &run[start..end])
}

/// Returns the characters of a run that may be words: the only one, any Chinese one in a sentence,
/// and otherwise those that stand alone between particles.
fn words_of_one_character(run: &str) -> Vec<&str> {
    match run.chars().count() {
        1 => vec![run],
        SENTENCE_CHARS.. => singles(run).filter(|single| single.starts_with(is_chinese)).collect(),
        _ => {
            let words = run.split(|c| !is_chinese(c) || CHINESE_STOP_CHARS.contains(c));
            words.filter(|word| word.chars().count() == 1).collect()
        }
    }
}

/// Appends each term of a text, after a space. Where words can't be told apart, every character is
/// a term, and so is every two in a row.
pub fn append_terms(text: &str, terms: &mut String) {
    let mut append = |term: &str| terms.extend([" ", term]);
    for (kind, piece) in pieces(&fold(text)) {
        match kind {
            Class::Unspaced => singles(piece).chain(pairs(piece)).for_each(&mut append),
            _ => append(&word_term(piece)),
        }
    }
}

/// Returns the terms of a query that tell what it is about, and then its stop words.
fn keywords_and_stop_words(query: &str) -> (Vec<String>, Vec<String>) {
    let (head, rest) = query.split_at(query.floor_char_boundary(QUERY_END_BYTES));
    let folded = match rest.ceil_char_boundary(rest.len().saturating_sub(QUERY_END_BYTES)) {
        0 => fold(query),
        tail => fold(&format!("{head} {}", &rest[tail..])),
    };
    let (mut keywords, mut stop_words) = (Vec::new(), Vec::new());
    let mut add = |term: &str, is_stop: bool| {
        if is_stop { &mut stop_words } else { &mut keywords }.push(term.to_owned());
    };
    for (kind, piece) in pieces(&folded) {
        if kind != Class::Unspaced {
            add(&word_term(piece), is_stop_word(piece));
            continue;
        }
        for term in pairs(piece).chain(words_of_one_character(piece)) {
            add(term, term.chars().all(|c| CHINESE_STOP_CHARS.contains(c)));
        }
    }
    (keywords, stop_words)
}

/// Tells whether a text has any word but stop words.
pub fn has_keywords(text: &str) -> bool {
    !keywords_and_stop_words(text).0.is_empty()
}

/// Returns the distinct terms to look for. Stop words count only in a query that has nothing else.
pub fn query_terms(query: &str) -> Vec<String> {
    let (keywords, stop_words) = keywords_and_stop_words(query);
    let mut terms = if keywords.is_empty() { stop_words } else { keywords };
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert(term.clone()));
    if terms.len() > MAX_QUERY_TERMS {
        terms.drain(MAX_QUERY_TERMS / 2..terms.len() - MAX_QUERY_TERMS / 2);
    }
    terms
}
