//! Parses sentence templates: `[optional]`, `(one|other)`, `{slot}` and `{list:slot}`.

use std::{iter::Peekable, str::Chars};

const MAX_CHARS: usize = 1_000;
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    /// One character, in lower case.
    Char(char),
    /// A gap between words. Next to another gap or at either end, it matches nothing.
    Space,
    /// Any one of these sequences. An optional part has an empty one.
    Either(Vec<Vec<Node>>),
    Slot {
        list: String,
        name: String,
    },
}

pub(super) fn parse(template: &str) -> Result<Vec<Node>, String> {
    if template.chars().count() > MAX_CHARS {
        return Err(format!("it is longer than {MAX_CHARS} characters"));
    }
    let text = super::trim_closing(template);
    if text.is_empty() {
        return Err("it is empty".into());
    }
    Ok(vec![Node::Either(alternatives(&mut text.chars().peekable(), None, 0)?)])
}

/// Reads up to and including `close`, or to the end if there is none.
fn alternatives(
    chars: &mut Peekable<Chars<'_>>,
    close: Option<char>,
    depth: usize,
) -> Result<Vec<Vec<Node>>, String> {
    if depth > MAX_DEPTH {
        return Err(format!("it nests more than {MAX_DEPTH} deep"));
    }
    let (mut all, mut current) = (Vec::new(), Vec::new());
    loop {
        match chars.next() {
            next if next == close => {
                all.push(current);
                return Ok(all);
            }
            None => return Err(format!("a `{}` is missing", close.unwrap_or_default())),
            Some('|') => all.push(std::mem::take(&mut current)),
            Some('(') => current.push(Node::Either(alternatives(chars, Some(')'), depth + 1)?)),
            Some('[') => {
                let mut options = alternatives(chars, Some(']'), depth + 1)?;
                options.push(Vec::new());
                current.push(Node::Either(options));
            }
            Some('{') => current.push(slot(chars)?),
            Some(stray @ (')' | ']' | '}')) => return Err(format!("a `{stray}` closes nothing")),
            Some('\\') => {
                let escaped = chars.next().ok_or("it ends in a backslash")?;
                current.push(Node::Char(super::fold(escaped)));
            }
            Some(c) if c.is_whitespace() => current.push(Node::Space),
            Some(c) => current.push(Node::Char(super::fold(c))),
        }
    }
}

fn slot(chars: &mut Peekable<Chars<'_>>) -> Result<Node, String> {
    let inside: String = std::iter::from_fn(|| chars.next_if(|c| *c != '}')).collect();
    chars.next().ok_or("a `}` is missing")?;
    let (list, name) = inside.split_once(':').unwrap_or((&inside, &inside));
    if list.trim().is_empty() || name.trim().is_empty() {
        return Err("a slot has no name".into());
    }
    Ok(Node::Slot { list: list.trim().into(), name: name.trim().into() })
}

/// Returns the names of the lists that a template uses.
pub(super) fn lists(nodes: &[Node]) -> Vec<&str> {
    let each = nodes.iter().flat_map(|node| match node {
        Node::Slot { list, .. } => vec![list.as_str()],
        Node::Either(options) => options.iter().flat_map(|nodes| lists(nodes)).collect(),
        Node::Char(_) | Node::Space => Vec::new(),
    });
    each.collect()
}
