//! Turns what a file declares, and what the user says about it, into what the gate is told.

use std::collections::BTreeSet;

use adk_core::Effect;
use reqwest::header::HeaderName;

use crate::operation::{Operation, Place};

/// The headers that are known to take an idempotency key. The first is the standard's.
const KEY_HEADERS: [&str; 2] = ["Idempotency-Key", "X-Idempotency-Key"];

/// What the user says about operations, by their ids.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) read_only: BTreeSet<String>,
    pub(crate) idempotent: BTreeSet<String>,
    pub(crate) idempotency_header: Option<String>,
    pub(crate) approve: BTreeSet<String>,
    pub(crate) approve_effects: bool,
    pub(crate) only: Option<BTreeSet<String>>,
    pub(crate) except: BTreeSet<String>,
}

fn names(list: &BTreeSet<String>, operation: &Operation) -> bool {
    list.iter().any(|name| operation.is_named(name))
}

impl Rules {
    pub(crate) fn check(&self, operations: &[Operation]) -> Result<(), String> {
        let lists = [("approve", &self.approve), ("read_only", &self.read_only)].into_iter();
        let lists = lists.chain([("idempotent", &self.idempotent), ("except", &self.except)]);
        for (list, names) in lists.chain(self.only.iter().map(|only| ("only", only))) {
            let is_unknown = |name: &&String| !operations.iter().any(|it| it.is_named(name));
            if let Some(name) = names.iter().find(is_unknown) {
                let near = nearest(name, operations).join(", ");
                return Err(format!(
                    "`{list}` names {name:?}, which is no operation of its file; the nearest are \
                     [{near}]"
                ));
            }
        }
        let is_in_both =
            |it: &&Operation| names(&self.read_only, it) && names(&self.idempotent, it);
        if let Some(operation) = operations.iter().find(is_in_both) {
            return Err(format!("{:?} is in both `read_only` and `idempotent`", operation.id));
        }
        match &self.idempotency_header {
            Some(name) if HeaderName::try_from(name).is_err() => {
                Err(format!("`idempotency_header` is {name:?}, which no header can be named"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn offers(&self, operation: &Operation) -> bool {
        !names(&self.except, operation)
            && self.only.as_ref().is_none_or(|only| names(only, operation))
    }

    /// Returns the header in which the operation is sent our idempotency key, if it takes one.
    pub(crate) fn key_header(&self, operation: &Operation) -> Option<String> {
        let declares =
            |name: &&str| operation.parameters.iter().any(|it| it.is(Place::Header, name));
        let configured = self.idempotency_header.as_deref();
        let configured = configured.filter(|name| !operation.method.is_safe() || declares(name));
        let listed = names(&self.idempotent, operation).then_some(KEY_HEADERS[0]);
        configured.or(KEY_HEADERS.into_iter().find(declares)).or(listed).map(Into::into)
    }

    pub(crate) fn effect(&self, operation: &Operation) -> Effect {
        let is_read = operation.method.is_safe() && !names(&self.idempotent, operation);
        if is_read || names(&self.read_only, operation) {
            Effect::ReadOnly
        } else if self.key_header(operation).is_some() {
            Effect::Idempotent
        } else {
            Effect::Mutating
        }
    }

    pub(crate) fn needs_approval(&self, operation: &Operation) -> bool {
        names(&self.approve, operation)
            || (self.approve_effects && self.effect(operation) != Effect::ReadOnly)
    }
}

fn nearest<'a>(name: &str, operations: &'a [Operation]) -> Vec<&'a str> {
    let likeness = |id: &str| strsim::sorensen_dice(&name.to_lowercase(), &id.to_lowercase());
    let mut ids: Vec<_> = operations.iter().map(|it| (likeness(&it.id), it.id.as_str())).collect();
    ids.sort_by(|a, b| b.0.total_cmp(&a.0));
    ids.into_iter().take(5).map(|(_, id)| id).collect()
}
