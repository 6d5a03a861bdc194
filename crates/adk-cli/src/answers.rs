//! The flags of `adk resume`: what a person says to a turn that has stopped.

use adk_core::{event::Coverage, json::parse_json};
use adk_runner::Resume;
use clap::Args;
use serde_json::Value;

use crate::failure::Failure;

#[derive(Debug, Args)]
pub(crate) struct Answers {
    /// Let a waiting call run; `all` stands for every call that waits for approval
    #[arg(long, value_name = "CALL")]
    approve: Vec<String>,
    /// Run the one approved call with these arguments in place of its own
    #[arg(long, value_name = "JSON", requires = "approve", value_parser = json)]
    arguments: Option<Value>,
    /// Refuse a waiting call; `all` stands for every call that waits for approval
    #[arg(long, value_name = "CALL")]
    deny: Vec<String>,
    /// Tell the model why the calls are denied
    #[arg(long, value_name = "TEXT", requires = "deny", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Answer a question, or give a job's result. Plain words need no quotes of JSON's
    #[arg(long, value_name = "CALL=JSON", value_parser = answer)]
    answer: Vec<(String, Value)>,
    /// Approve a tool's calls for the rest of the turn, or of the session
    #[arg(long, value_name = "TOOL[=turn|session]", value_parser = allowance)]
    allow: Vec<(String, Coverage)>,
    /// Take back what --allow gave. Alone, this also reaches a run that is going on
    #[arg(long, value_name = "TOOL")]
    withdraw: Vec<String>,
    /// List the calls that a waiting script would go on to make, for one approval
    #[arg(long, conflicts_with_all = ["approve", "deny", "answer", "allow", "withdraw", "settle"])]
    rehearse: bool,
    /// Say what became of an uncertain call
    #[arg(long, value_name = "CALL=happened|not-happened", value_parser = settlement)]
    settle: Vec<(String, bool)>,
    /// Who decides, for the log [default: your login name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

impl Answers {
    pub(crate) fn only_withdraws(&self) -> bool {
        let others = [self.approve.len(), self.deny.len(), self.answer.len(), self.allow.len()];
        !self.withdraw.is_empty() && self.settle.is_empty() && others == [0; 4]
    }

    pub(crate) fn into_resume(self) -> Result<Resume, Failure> {
        let all = |calls: &[String]| calls.iter().any(|call| call == "all");
        if all(&self.approve) && all(&self.deny) {
            return Err(Failure::usage("`all` cannot be both approved and denied"));
        }
        if self.arguments.is_some() && (self.approve.len() > 1 || all(&self.approve)) {
            return Err(Failure::usage("--arguments goes with one --approve that names its call"));
        }
        let mut resume = match self.by {
            Some(name) => Resume::new().by(name),
            None => by_this_user(),
        };
        for call in self.approve {
            resume = match &self.arguments {
                Some(arguments) => resume.approve_with(call, arguments.clone()),
                None if call == "all" => resume.approve_all(),
                None => resume.approve(call),
            };
        }
        for call in self.deny {
            resume = match (&self.reason, call == "all") {
                (Some(reason), true) => resume.deny_all_because(reason),
                (Some(reason), false) => resume.deny_because(call, reason),
                (None, true) => resume.deny_all(),
                (None, false) => resume.deny(call),
            };
        }
        for (call, answer) in self.answer {
            resume = resume.answer(call, answer);
        }
        for (tool, covers) in self.allow {
            resume = resume.allow(tool, covers);
        }
        for tool in self.withdraw {
            resume = resume.allow(tool, Coverage::Nothing);
        }
        for (call, happened) in self.settle {
            resume = resume.settle(call, happened);
        }
        Ok(if self.rehearse { resume.rehearse() } else { resume })
    }
}

/// Starts an answer in the name of whoever is logged in.
pub(crate) fn by_this_user() -> Resume {
    match std::env::var(if cfg!(windows) { "USERNAME" } else { "USER" }) {
        Ok(name) if !name.is_empty() => Resume::new().by(name),
        _ => Resume::new(),
    }
}

pub(crate) fn json(text: &str) -> Result<Value, String> {
    parse_json(text).map_err(|error| format!("this is not JSON: {error}"))
}

/// Text that begins as an object, a list or a quoted string does has to be one.
fn answer(text: &str) -> Result<(String, Value), String> {
    let (call, answer) = text.split_once('=').ok_or("write CALL=ANSWER")?;
    match json(answer) {
        Err(_) if !answer.trim_start().starts_with(['{', '[', '"']) => {
            Ok((call.into(), answer.into()))
        }
        parsed => Ok((call.into(), parsed?)),
    }
}

fn allowance(text: &str) -> Result<(String, Coverage), String> {
    match text.rsplit_once('=').unwrap_or((text, "turn")) {
        (tool, "turn") => Ok((tool.into(), Coverage::Turn)),
        (tool, "session") => Ok((tool.into(), Coverage::Session)),
        _ => Err("write TOOL, TOOL=turn or TOOL=session".into()),
    }
}

pub(crate) fn settlement(text: &str) -> Result<(String, bool), String> {
    match text.rsplit_once('=') {
        Some((call, "happened")) => Ok((call.into(), true)),
        Some((call, "not-happened")) => Ok((call.into(), false)),
        _ => Err("write CALL=happened or CALL=not-happened".into()),
    }
}
