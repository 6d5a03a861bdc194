//! Commands that need no model: sentences that map straight to a call.

mod matcher;
mod template;

use std::{collections::BTreeMap, ops::RangeInclusive};

use adk_core::{
    ModelResponse, Part, Plugin, ToolResult, async_trait,
    json::digest,
    plugin::{RunContext, Step, StepDecision},
};
use serde_json::Value;

use self::{
    matcher::{Matcher, Values},
    template::Node,
};
use crate::error::BuildError;

/// A longer input is no command, and goes to the model.
const MAX_INPUT_CHARS: usize = 500;

/// What a `{slot}` of a template accepts.
#[derive(Clone, Debug)]
pub struct Slot(SlotKind);

#[derive(Clone, Debug)]
enum SlotKind {
    List(Vec<(Vec<char>, Value)>),
    Range(RangeInclusive<i64>),
    Wildcard,
}

impl Slot {
    /// Accepts any of these phrases, and gives it as it is written here.
    pub fn list(phrases: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::map(phrases.into_iter().map(Into::into).map(|phrase| (phrase.clone(), phrase)))
    }

    /// Accepts any of these phrases, and gives the value beside it.
    pub fn map(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>) -> Self {
        let pairs = pairs.into_iter().map(|(phrase, value)| {
            let phrase = phrase.into().split_whitespace().collect::<Vec<_>>().join(" ");
            (phrase.chars().map(fold).collect(), value.into())
        });
        Self(SlotKind::List(pairs.collect()))
    }

    /// Accepts a whole number in this range, written in digits.
    pub fn range(range: RangeInclusive<i64>) -> Self {
        Self(SlotKind::Range(range))
    }

    /// Accepts any words.
    pub fn wildcard() -> Self {
        Self(SlotKind::Wildcard)
    }
}

/// Sentences that stand for a call to one tool. The slots that they fill are its arguments.
#[derive(Clone, Debug)]
pub struct Command {
    tool: String,
    sentences: Vec<String>,
    slots: BTreeMap<String, Slot>,
    arguments: Values,
    reply: String,
}

impl Command {
    /// Makes a command from templates such as `turn (on|off) [the] {room} light[s]`.
    pub fn new(
        tool: impl Into<String>,
        sentences: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            tool: tool.into(),
            sentences: sentences.into_iter().map(Into::into).collect(),
            slots: BTreeMap::new(),
            arguments: Values::new(),
            reply: "{result}".into(),
        }
    }

    /// Says what `{name}` accepts. `{name:other}` accepts the same, for the argument `other`.
    pub fn slot(mut self, name: impl Into<String>, slot: Slot) -> Self {
        self.slots.insert(name.into(), slot);
        self
    }

    /// Sets an argument that no slot has filled.
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.arguments.insert(name.into(), value.into());
        self
    }

    /// Sets the reply after a successful call, which is otherwise the tool's result. `{result}`
    /// and `{argument}` are filled in.
    pub fn reply(mut self, template: impl Into<String>) -> Self {
        self.reply = template.into();
        self
    }

    fn compile(self) -> Result<(Vec<Vec<Node>>, Self), BuildError> {
        let compile = |sentence: &String| {
            let nodes = template::parse(sentence)?;
            match template::lists(&nodes).iter().find(|list| !self.slots.contains_key(**list)) {
                Some(list) => Err(format!("no slot is named `{list}`")),
                None => Ok(nodes),
            }
        };
        let templates = self.sentences.iter().map(|sentence| {
            compile(sentence)
                .map_err(|why| BuildError(format!("the template {sentence:?} is invalid: {why}")))
        });
        Ok((templates.collect::<Result<_, _>>()?, self))
    }

    /// Fills in the reply in one pass, so that braces in a value stay text.
    fn answer(&self, arguments: &Values, result: &ToolResult) -> String {
        let mut pieces = self.reply.split('{');
        let mut reply = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
            reply += &match arguments.get(name) {
                _ if name == "result" => format!("{}{rest}", result.text()),
                Some(Value::String(text)) => format!("{text}{rest}"),
                Some(other) => format!("{other}{rest}"),
                None => format!("{{{piece}"),
            };
        }
        if reply.trim().is_empty() { "Done.".into() } else { reply }
    }
}

/// Answers an input without any inference if the whole of it matches exactly one granted call.
///
/// Case, extra spaces and closing punctuation are ignored. The call passes the gate like any
/// other. If nothing or more than one call matches, or if the call fails, the model takes over.
#[derive(Clone, Debug)]
pub struct Commands(Vec<(Vec<Vec<Node>>, Command)>);

impl Commands {
    /// Checks and compiles the commands' templates.
    pub fn new(commands: impl IntoIterator<Item = Command>) -> Result<Self, BuildError> {
        commands.into_iter().map(Command::compile).collect::<Result<_, _>>().map(Self)
    }

    fn find(&self, input: &str, granted: impl Fn(&str) -> bool) -> Option<(&Command, Values)> {
        if input.chars().count() > MAX_INPUT_CHARS {
            return None;
        }
        let mut matcher = Matcher::new(input);
        let mut found: Option<(&Command, Values)> = None;
        for (templates, command) in self.0.iter().filter(|(_, command)| granted(&command.tool)) {
            for template in templates {
                for values in matcher.matches(template, &command.slots)? {
                    let mut arguments = command.arguments.clone();
                    arguments.extend(values);
                    let (first, same) = found.get_or_insert_with(|| (command, arguments.clone()));
                    if first.tool != command.tool || *same != arguments {
                        return None;
                    }
                }
            }
        }
        found
    }
}

#[async_trait]
impl Plugin for Commands {
    async fn before_model(&self, run: &RunContext, step: &mut Step) -> StepDecision {
        let plain = run.input.parts().iter().all(|part| matches!(part, Part::Text(_)));
        if run.steps > 1 || run.clarifications > 0 || !plain {
            return StepDecision::Continue;
        }
        let granted = |tool: &str| step.request().tools.iter().any(|spec| spec.name == tool);
        let Some((command, arguments)) = self.find(&run.input.text(), granted) else {
            return StepDecision::Continue;
        };
        if run.steps == 0 {
            return StepDecision::Respond(ModelResponse::calls([(
                &command.tool,
                arguments.into(),
            )]));
        }
        let signature = Some(digest(&command.tool, &arguments.clone().into()));
        match run.receipts.last() {
            Some(own) if own.signature == signature && !own.result.is_error && !own.in_doubt() => {
                StepDecision::Respond(ModelResponse::text(command.answer(&arguments, &own.result)))
            }
            _ => StepDecision::Continue,
        }
    }
}

/// Returns a character as it is compared: in lower case, and with one kind of apostrophe.
fn fold(c: char) -> char {
    match c {
        '’' => '\'',
        'ς' => 'σ',
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

fn trim_closing(text: &str) -> &str {
    let closing = |c: char| c.is_whitespace() || ".!?,;…。！？".contains(c);
    text.trim_start().trim_end_matches(closing)
}
