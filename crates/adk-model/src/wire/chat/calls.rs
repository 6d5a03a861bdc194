//! Puts calls together from their fragments.
//!
//! A fragment should name its call by index, and only the first should have an id and a name.
//! Real servers leave indexes out, make them all zero, repeat ids, or invent one per fragment, so
//! the arguments have the last word: an object that has closed cannot be continued.

use adk_core::{ToolCall, model::Delta};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};

use crate::wire::{Fault, reply::Reply};

#[derive(Default, Deserialize)]
pub(super) struct Fragment {
    index: Option<i64>,
    id: Option<Box<Value>>,
    pub(super) function: Option<Function>,
    /// Gemini's thought signature, at its own chat endpoint.
    extra_content: Option<Box<Value>>,
    /// The same, through LiteLLM.
    provider_specific_fields: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Function {
    name: Option<String>,
    arguments: Option<Value>,
}

pub(super) struct Draft {
    pub(super) index: Option<i64>,
    pub(super) call: ToolCall,
    pub(super) fields: Map<String, Value>,
    /// Its name came again after its arguments closed, which may announce a second call.
    named_again: bool,
}

impl From<Function> for Fragment {
    fn from(function: Function) -> Self {
        Self { function: Some(function), ..Self::default() }
    }
}

pub(super) fn add(
    drafts: &mut Vec<Draft>,
    fragment: Fragment,
    reply: &mut Reply,
) -> Result<(), Fault> {
    let Fragment { index, id, function, extra_content, provider_specific_fields } = fragment;
    let Function { name, arguments } = function.unwrap_or_default();
    let mut new = ToolCall::new(text(id.map(|id| *id)), name.unwrap_or_default(), "");
    new.arguments = text(arguments);
    reply.spend(new.id.len() + new.name.len())?;

    let fits = |draft: &Draft| index.is_none() || draft.index.is_none() || draft.index == index;
    let by_id = drafts.iter().rposition(|d| !new.id.is_empty() && d.call.id == new.id && fits(d));
    // Bare arguments under an index that no call has can only be more of the last call.
    let bare = new.id.is_empty() && new.name.is_empty() && !opens(&new.arguments);
    let last = drafts.len().checked_sub(1).filter(|_| bare);
    let known = by_id.or_else(|| drafts.iter().rposition(fits)).or(last);
    let draft = match known {
        Some(at) if continues(&drafts[at], &new) => &mut drafts[at],
        None if bare && new.arguments.is_empty() => return Ok(()),
        _ => {
            reply.begin_part()?;
            reply.begin_call();
            let announced = known.filter(|&at| new.name.is_empty() && drafts[at].named_again);
            let name = announced.map(|at| drafts[at].call.name.clone()).unwrap_or_default();
            let call = ToolCall::new("", name, "");
            drafts.push_mut(Draft { index, call, fields: Map::new(), named_again: false })
        }
    };
    if !new.name.is_empty() {
        draft.named_again = new.arguments.is_empty() && is_closed(&draft.call.arguments);
    }

    let call = &mut draft.call;
    if call.id.is_empty() {
        call.id = new.id;
    }
    if call.name != new.name {
        // A name is either repeated from its start or sent in pieces.
        let piece = new.name.strip_prefix(&call.name).unwrap_or(&new.name);
        call.name.push_str(piece);
    }
    // Some servers send `{}` before the real arguments, and some send the whole again at the end.
    if opens(&new.arguments) && is_closed(&call.arguments) {
        if new.arguments == "{}" || new.arguments == call.arguments {
            new.arguments.clear();
        } else if call.arguments == "{}" {
            call.arguments.clear();
        }
    }
    reply.extend(&mut call.arguments, new.arguments, Delta::Call)?;
    let kept =
        [("extra_content", extra_content), ("provider_specific_fields", provider_specific_fields)];
    for (key, value) in kept {
        if let Some(value) = value.filter(|value| value.as_object().is_some_and(|v| !v.is_empty()))
        {
            reply.spend(value.to_string().len())?;
            draft.fields.insert(key.into(), *value);
        }
    }
    Ok(())
}

/// Tells whether `new` is more of `call`, and not the start of another.
fn continues(draft: &Draft, new: &ToolCall) -> bool {
    let call = &draft.call;
    if draft.named_again && opens(&new.arguments) && new.arguments != call.arguments {
        return false;
    }
    if new.name.is_empty() || call.name.is_empty() {
        let other_id = !new.id.is_empty() && !call.id.is_empty() && new.id != call.id;
        return !(other_id && is_closed(&call.arguments) && !new.arguments.is_empty());
    }
    let same_name = new.name == call.name;
    if !new.id.is_empty() && !call.id.is_empty() && new.id != call.id {
        let midway = !call.arguments.is_empty() && !is_closed(&call.arguments);
        return same_name && midway && !new.arguments.is_empty() && !opens(&new.arguments);
    }
    let same_id = !new.id.is_empty() && new.id == call.id;
    if !same_name {
        return call.arguments.is_empty() && !call.id.is_empty();
    }
    let restarts = opens(&new.arguments) && is_closed(&call.arguments);
    let restates = new.arguments == call.arguments || call.arguments == "{}";
    !restarts || (same_id && restates)
}

fn opens(arguments: &str) -> bool {
    arguments.trim_start().starts_with('{')
}

fn is_closed(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

fn text(value: Option<Value>) -> String {
    match value {
        Some(Value::String(text)) => text,
        other => other.map(|value| value.to_string()).unwrap_or_default(),
    }
}
