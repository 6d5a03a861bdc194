//! What a tool declares about itself.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{memo::Memo, model::estimate};

/// What running a tool can change outside the session.
///
/// # Retries after an interruption
///
/// After an interruption, a model may ask again for an effect that has succeeded. A pause is not an
/// interruption. These are:
///
/// - the run was killed, cancelled or ended by a model's error, and then resumed;
/// - a call was uncertain, had a partial or fatal error, or was refused because of one of those;
/// - a call was settled;
/// - a script timed out or crashed after it had had effects, or a Task ended without completing.
///
/// The gate treats an identical call as a retry only if it can be nothing else:
///
/// | The identical call | Is |
/// |---|---|
/// | Was made before the interruption, in the same response or the same run of a script | A second effect, and runs |
/// | Comes from the model, which had made it exactly once before. There was no other effect since, or this response goes on exactly as the first one did. | A retry |
/// | Comes from the same place in the same script, which has made the same calls and read the same results so far. There was no other effect or script since. | A retry |
/// | Comes again after the model was given the stored result | Put to a person |
/// | Anything else, such as a call after another effect, or from another script or a new Task | Put to a person |
///
/// A retry of a mutating call gets the stored result, and one of an idempotent call runs with the
/// earlier key. Once the model has seen an approved repeat succeed, it may repeat the call freely.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Nothing, other than through the gate. An interrupted call may simply run again.
    ReadOnly,
    /// Running twice with the same arguments and idempotency key is the same as running once.
    Idempotent,
    /// Anything. An interrupted call is uncertain, and is not repeated without approval.
    #[default]
    Mutating,
}

/// A tool's name and schema, and what the gate must know about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name, of 1 to 64 bytes. Providers see its [`wire_name`].
    pub name: String,
    /// What the model is told the tool does.
    pub description: String,
    /// The JSON Schema of the arguments, which are always an object.
    pub schema: Value,
    /// What a call can change.
    pub effect: Effect,
    /// Whether calls may run at the same time as other parallel-safe calls.
    pub parallel_safe: bool,
    /// The deadline of one call, if not the agent's default.
    pub timeout: Option<Duration>,
    /// Whether a person must approve each call.
    pub needs_approval: bool,
    /// How long a call waits for approval, if not the agent's default.
    pub approval_timeout: Option<Duration>,
    /// The argument that names what a call acts on: a field's name, or a JSON Pointer.
    pub target: Option<String>,
    /// Whether a successful call is a witness of its target.
    pub observes: bool,
    /// Whether a call needs, and uses up, a fresh witness of its target.
    pub needs_witness: bool,
    /// Whether the tool implements [`Tool::read_back`](super::Tool::read_back).
    pub read_back: bool,
    /// Whether identical calls are expected, and so exempt from a limit on repeats.
    pub polling: bool,
    /// The tools that this one may call through the gate.
    pub calls: Vec<String>,
    /// Whether the tool is left out of requests, for the model to find with `search_tools`. A tool
    /// that gives or needs a witness is always listed.
    pub deferred: bool,
    /// Whether a call can be rehearsed: while
    /// [`ToolContext::is_rehearsal`](super::ToolContext::is_rehearsal), the tool changes nothing
    /// but through its context.
    pub rehearses: bool,
    memo: Memo,
}

impl ToolSpec {
    /// Declares a mutating tool that runs alone and needs no approval.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            schema,
            effect: Effect::Mutating,
            parallel_safe: false,
            timeout: None,
            needs_approval: false,
            approval_timeout: None,
            target: None,
            observes: false,
            needs_witness: false,
            read_back: false,
            polling: false,
            calls: Vec::new(),
            deferred: false,
            rehearses: false,
            memo: Memo::default(),
        }
    }

    /// Returns the declaration as a route sends it, calling `encode` only the first time. Use it
    /// only on a shared spec, such as those of a request, which can no longer change.
    ///
    /// `format` is as for [`Message::encoded`](crate::Message::encoded). `u64::MAX` is taken.
    pub fn encoded(&self, format: u64, encode: impl Fn(&Self) -> Vec<u8>) -> &[u8] {
        self.memo.get(format, || encode(self))
    }

    pub(crate) fn estimated_tokens(&self) -> u64 {
        let bytes = self.encoded(u64::MAX, |spec| estimate::tool(spec).to_le_bytes().into());
        bytes.try_into().map_or(0, u64::from_le_bytes)
    }
}

/// Returns a tool's name as every provider accepts it: at most 64 ASCII letters, digits, `_` and
/// `-`, starting with a letter or `_`. Routes send this form, and the runner maps it back.
///
/// ```
/// assert_eq!(adk_core::tool::wire_name("task.complete"), "task_complete");
/// ```
pub fn wire_name(name: &str) -> Cow<'_, str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = !name.is_empty() && !name.starts_with(|c: char| c.is_numeric() || c == '-');
    if starts_well && name.len() <= 64 && name.chars().all(allowed) {
        return name.into();
    }
    let rest = name.chars().map(|c| if allowed(c) { c } else { '_' });
    (!starts_well).then_some('_').into_iter().chain(rest).take(64).collect()
}

/// Returns `<prefix>_<name>` as providers accept it, for a toolset that names its tools after their
/// source. A name that has to be cut ends in a digest of the whole, so that it stays distinct and is
/// the same in every process.
///
/// ```
/// assert_eq!(adk_core::tool::prefixed_name("mail", "drafts.list"), "mail_drafts_list");
/// ```
pub fn prefixed_name(prefix: &str, name: &str) -> String {
    const LONGEST: usize = 64;
    let whole = format!("{prefix}_{name}");
    let safe = wire_name(&whole);
    if whole.chars().count() <= LONGEST {
        return safe.into();
    }
    let hash =
        whole.bytes().fold(0x811c_9dc5_u32, |h, b| (h ^ u32::from(b)).wrapping_mul(16_777_619));
    format!("{safe:.0$}_{hash:08x}", LONGEST - 9)
}
