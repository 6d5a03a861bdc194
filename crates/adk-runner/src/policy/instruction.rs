//! The part of an instruction that is made anew for each step: from the state, or by a function.

use adk_core::{
    Plugin, State, async_trait,
    plugin::{RunContext, Step, StepDecision},
};
use serde_json::Value;

pub(crate) enum Instructor {
    Template(Vec<Piece>),
    Function(Box<dyn Fn(&RunContext) -> String + Send + Sync>),
}

pub(crate) enum Piece {
    Text(String),
    Value { key: String, is_optional: bool },
}

impl Instructor {
    pub(crate) fn template(mut text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some(at) = text.find(['{', '}']) {
            let (before, rest) = text.split_at(at);
            pieces.push(Piece::Text(before.into()));
            if rest.starts_with("{{") || rest.starts_with("}}") {
                pieces.push(Piece::Text(rest[..1].into()));
                text = &rest[2..];
            } else {
                let (piece, after) = placeholder(rest).ok_or_else(|| stray_brace(rest))?;
                pieces.push(piece);
                text = after;
            }
        }
        pieces.push(Piece::Text(text.into()));
        Ok(Self::Template(pieces))
    }
}

fn placeholder(text: &str) -> Option<(Piece, &str)> {
    let (inside, after) = text.strip_prefix('{')?.split_once('}')?;
    let key = inside.trim().trim_end_matches('?');
    let is_key = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-:.".contains(c));
    let is_optional = inside.trim().ends_with('?');
    is_key.then(|| (Piece::Value { key: key.into(), is_optional }, after))
}

fn stray_brace(rest: &str) -> String {
    format!(
        "the instruction's template has a brace that encloses no key, at {:?}; write {{{{ and }}}} \
         for braces that are to stay",
        crate::text::excerpt(rest, 40)
    )
}

/// Returns the text, or else the first key that the state lacks.
fn fill<'a>(pieces: &'a [Piece], state: &State) -> Result<String, &'a str> {
    let mut filled = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => filled += text,
            Piece::Value { key, is_optional } => match state.get(key) {
                None | Some(Value::Null) if *is_optional => {}
                None | Some(Value::Null) => return Err(key),
                Some(Value::String(text)) => filled += text,
                Some(other) => filled += &other.to_string(),
            },
        }
    }
    Ok(filled)
}

#[async_trait]
impl Plugin for Instructor {
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        let text = match self {
            Self::Function(function) => function(run),
            Self::Template(pieces) => match fill(pieces, &run.state) {
                Ok(text) => text,
                Err(key) => {
                    return StepDecision::Stop(format!(
                        "the instruction of {} needs the key {key:?}, which the state lacks; set \
                         it, or write {{{key}?}}",
                        run.agent
                    ));
                }
            },
        };
        // What changes comes last, so that a server's cache keeps the rest.
        let whole = format!("{}\n\n{text}", step.request().instruction);
        step.set_instruction(whole.trim());
        StepDecision::Continue
    }
}
