//! Takes a snippet's calls to the gate.
//!
//! The gate answers a call that has a receipt from it. So a snippet that runs again needs only to
//! make the same calls in the same order, and the journal knows which those were.

use adk_core::{
    ToolSpec,
    code::{ExecutionError, ToolCalls},
    json::digest,
    tool::{Journal, ToolErrorKind},
};
use adk_internal::Signature;
use futures_util::future::join_all;
use serde_json::Value;

use super::{
    Stop,
    channel::{Answer, Call},
    record::Record,
};

const MOST_CALLS_LISTED: usize = 20;
const DIVERGED: &str = "On resuming, the code made other calls than before it was interrupted, so \
    it was stopped. The calls that it made before are not undone.";

/// Python's built-ins, but for its exceptions.
const BUILT_INS: &str = "abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable \
    chr classmethod compile complex copyright credits delattr dict dir divmod enumerate eval exec \
    exit filter float format frozenset getattr globals hasattr hash help hex id input int \
    isinstance issubclass iter len license list locals map max memoryview min next object oct open \
    ord pow print property quit range repr reversed round set setattr slice sorted staticmethod str \
    sum super tuple type vars zip Ellipsis NotImplemented";
const EXCEPTION_ENDINGS: [&str; 5] = ["Error", "Exception", "Exit", "Iteration", "Warning"];

/// Returns how each tool looks from Python.
pub(super) fn signatures(tools: &[ToolSpec]) -> Result<Vec<Signature>, ExecutionError> {
    let is_taken = |name: &str| {
        let is_exception = name.starts_with(char::is_uppercase)
            && EXCEPTION_ENDINGS.iter().any(|ending| name.ends_with(ending));
        is_exception || BUILT_INS.split_whitespace().any(|built_in| built_in == name)
    };
    let mut all: Vec<Signature> = Vec::new();
    for tool in tools {
        let signature =
            Signature::of_tool(&tool.name, &tool.description, &tool.schema).avoiding(is_taken);
        if all.iter().any(|other| other.name == signature.name) {
            let name = signature.name;
            return Err(ExecutionError::Invalid(format!("two tools are `{name}` in Python")));
        }
        all.push(signature);
    }
    Ok(all)
}

pub(super) struct Calls<'a> {
    gate: Option<&'a dyn ToolCalls>,
    journal: &'a dyn Journal,
    signatures: Vec<Signature>,
    /// The digests of the calls that earlier attempts made.
    earlier: Vec<String>,
    /// How each call of this attempt ended.
    made: Vec<String>,
    asked: usize,
    limit: usize,
}

impl<'a> Calls<'a> {
    pub(super) fn new(
        gate: Option<&'a dyn ToolCalls>,
        journal: &'a dyn Journal,
        earlier: Vec<String>,
        limit: u32,
    ) -> Result<Self, ExecutionError> {
        let signatures = signatures(gate.map_or(&[], |gate| gate.specs()))?;
        Ok(Self {
            gate,
            journal,
            signatures,
            earlier,
            made: Vec::new(),
            asked: 0,
            limit: limit as usize,
        })
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.signatures.iter().map(|signature| &*signature.name).collect()
    }

    /// Makes calls that were gathered, all at once.
    pub(super) async fn answer(&mut self, calls: Vec<Call>) -> Result<Vec<Answer>, Stop> {
        self.asked += calls.len();
        if self.asked > self.limit {
            return Err(Stop::Limit(format!("The code made over {} calls.", self.limit)));
        }
        let bound: Vec<_> = calls.into_iter().map(|call| self.bind(call)).collect();
        self.announce(
            bound.iter().flatten().map(|(_, tool, arguments)| (*tool, arguments)).collect(),
        )
        .await?;

        let mut ordinal = self.made.len() as u32;
        let outcomes = join_all(bound.into_iter().map(|bound| {
            ordinal += u32::from(bound.is_ok());
            let ordinal = ordinal;
            async move {
                let (gate, tool, arguments) = bound?;
                Ok((tool, gate.call(ordinal, tool, arguments).await))
            }
        }));
        outcomes
            .await
            .into_iter()
            .map(|outcome| match outcome {
                Err(refusal) => Ok(refusal),
                Ok((tool, Ok(output))) => {
                    self.made.push(format!("{tool} returned"));
                    Ok(Answer::Value { value: output.content })
                }
                Ok((_, Err(error))) if error.kind() == ToolErrorKind::Suspended => {
                    Err(Stop::Error(ExecutionError::Suspended(error.to_string())))
                }
                Ok((tool, Err(error))) => {
                    self.made.push(format!("{tool} raised"));
                    Ok(Answer::Raise { raise: "RuntimeError", message: format!("{tool}: {error}") })
                }
            })
            .collect()
    }

    /// Stops a snippet that has ended short of the calls that it made before.
    pub(super) fn check_complete(&self) -> Result<(), Stop> {
        if self.made.len() < self.earlier.len() {
            Err(Stop::Limit(DIVERGED.into()))
        } else {
            Ok(())
        }
    }

    /// Says which calls went out, for a model that has to go on from a failure.
    pub(super) fn note(&self) -> Option<String> {
        let count = self.made.len();
        let skipped = count.saturating_sub(MOST_CALLS_LISTED);
        let (gap, list) = (if skipped > 0 { "…, " } else { "" }, self.made[skipped..].join(", "));
        (count > 0)
            .then(|| format!("Tool calls made, which are not undone ({count}): {gap}{list}."))
    }

    fn bind(&self, call: Call) -> Result<(&'a dyn ToolCalls, &'a str, Value), Answer> {
        let index = self.signatures.iter().position(|signature| signature.name == call.name);
        let Some((gate, index)) = self.gate.zip(index) else {
            return Err(Answer::Raise {
                raise: "NameError",
                message: "there is no such tool".into(),
            });
        };
        match self.signatures[index].bind(call.positional, call.named) {
            Ok(arguments) => Ok((gate, &gate.specs()[index].name, arguments)),
            Err(message) => Err(Answer::Raise { raise: "TypeError", message }),
        }
    }

    /// Holds calls to those of earlier attempts, and records the ones that go beyond them.
    async fn announce(&self, calls: Vec<(&str, &Value)>) -> Result<(), Stop> {
        let mut digests: Vec<_> =
            calls.into_iter().map(|(tool, arguments)| digest(tool, arguments)).collect();
        let expected = self.earlier.get(self.made.len()..).unwrap_or_default();
        let new = digests.split_off(expected.len().min(digests.len()));
        if !expected.starts_with(&digests) {
            return Err(Stop::Limit(DIVERGED.into()));
        }
        if !new.is_empty() {
            self.journal.append(Record::Calls(new).to_json()).await?;
        }
        Ok(())
    }
}
