//! Ways of wording a request that some servers insist on. None changes what the conversation says.
//!
//! A route starts with those that its host and its model's name are known to need, and learns the
//! rest from refusals. So a model that is newer than this file still works.

use adk_core::{ModelRequest, Role, model::ToolChoice};

use super::{Host, claude};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Concession {
    NoForcedCall,
    NoSampling,
    ThinksBetweenTools,
    AlwaysThinks,
    NoThinkingBudget,
    NoEncryptedReasoning,
    NoStreamOptions,
    NoTemplateArguments,
    NewerLimitName,
    AlternatingRoles,
    AlwaysPastReasoning,
    NoPastReasoning,
}

use Concession::*;

/// Each concession, with words that all appear in a refusal that it may answer.
const SIGNS: [(Concession, &[&str]); 21] = [
    (NoForcedCall, &["tool_choice"]),
    (NoForcedCall, &["toolchoice"]),
    (NoForcedCall, &["tool choice"]),
    (NoSampling, &["temperature", "support"]),
    (NoSampling, &["temperature", "deprecated"]),
    (NoSampling, &["top_p", "support"]),
    (NoSampling, &["top_p", "deprecated"]),
    (ThinksBetweenTools, &["between_tools", "disabled"]),
    (AlwaysThinks, &["thinking", "disabled"]),
    (AlwaysThinks, &["between_tools", "not supported"]),
    (NoThinkingBudget, &["thinking.type.enabled"]),
    (NoEncryptedReasoning, &["encrypted", "not supported"]),
    (NoStreamOptions, &["stream_options"]),
    (NoTemplateArguments, &["chat_template_kwargs"]),
    (NewerLimitName, &["max_tokens", "max_completion_tokens"]),
    (AlternatingRoles, &["must alternate"]),
    (AlternatingRoles, &["roles", "alternat"]),
    (AlternatingRoles, &["unexpected role"]),
    (AlwaysPastReasoning, &["reasoning_content", "passed back"]),
    (AlwaysPastReasoning, &["reasoning_content", "missing"]),
    (NoPastReasoning, &["reasoning_content"]),
];

impl Concession {
    /// Returns the concessions that may answer a refusal, the likeliest first.
    pub(crate) fn answering(refusal: &str) -> impl Iterator<Item = Self> {
        let fits = |words: &[&str]| words.iter().all(|word| refusal.contains(word));
        SIGNS.into_iter().filter(move |(_, words)| fits(words)).map(|(concession, _)| concession)
    }

    /// Says what it takes from the user's own settings, if anything.
    pub(crate) fn loss(self) -> Option<&'static str> {
        match self {
            NoSampling => Some("takes no temperature or top_p, so they are left out"),
            AlwaysThinks => Some("cannot stop thinking, so it gets the lowest effort"),
            NoThinkingBudget => Some("takes no budget for thinking, so it gets an effort"),
            _ => None,
        }
    }
}

/// A set of concessions.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub(crate) struct Concessions(u16);

impl Concessions {
    pub(super) fn known(host: Host, model: &str) -> Self {
        let claude = claude::version(model);
        let deepseek = host == Host::DeepSeek || model.to_lowercase().contains("deepseek-v4");
        let rules = [
            (NoForcedCall, deepseek || (claude >= Some((5, 1)) && !model.contains("haiku"))),
            (ThinksBetweenTools, claude >= Some((5, 5)) && model.contains("sonnet")),
            (AlwaysThinks, claude >= Some((5, 5)) && model.contains("opus")),
            (NoThinkingBudget, claude >= Some((4, 7))),
            (NoStreamOptions, host == Host::Mistral),
            (NoTemplateArguments, host != Host::Unknown),
            (NewerLimitName, host == Host::OpenAi),
            (AlternatingRoles, host == Host::Mistral),
            (AlwaysPastReasoning, deepseek),
            (NoPastReasoning, matches!(host, Host::OpenAi | Host::Mistral | Host::Strict)),
        ];
        let mut known = Self::default();
        for (concession, applies) in rules {
            if applies {
                known = known.with(concession);
            }
        }
        known
    }

    /// Returns the protocol's word for the request's choice of tools, unless the model decides.
    /// Where a call cannot be forced, the runner answers plain text with feedback.
    pub(super) fn tool_choice(
        self,
        request: &ModelRequest,
        required: &'static str,
        none: &'static str,
    ) -> Option<&'static str> {
        match request.tool_choice {
            _ if request.tools.is_empty() => None,
            ToolChoice::Required if !self.has(NoForcedCall) => Some(required),
            ToolChoice::None => Some(none),
            _ => None,
        }
    }

    /// Returns who must be made to say something between two messages, where roles must alternate.
    pub(super) fn missing_role(self, previous: Option<Role>, next: Role) -> Option<Role> {
        match (previous?, next) {
            _ if !self.has(AlternatingRoles) => None,
            (Role::User | Role::Tool, Role::User) => Some(Role::Assistant),
            (Role::Assistant, Role::Assistant) => Some(Role::User),
            _ => None,
        }
    }

    pub(crate) fn has(self, concession: Concession) -> bool {
        self == self.with(concession)
    }

    pub(crate) fn with(self, concession: Concession) -> Self {
        Self(self.0 | 1 << concession as u16)
    }
}
