//! What each run is to do, and a model that does it.

use std::time::Duration;

use adk_tests::server::{Reply, Request};
use serde_json::{Value, json};

const NAP: Duration = Duration::from_secs(2);

pub(super) enum Step {
    Mail(String),
    /// A mail that needs an approval.
    Post(String),
    /// A script that sends two mails, and counts itself in a variable.
    Script([String; 2]),
    Sleep,
    Ask,
}

pub(super) fn steps(run: usize) -> Vec<Step> {
    let to = |letter| format!("{run}-{letter}");
    match run % 5 {
        0 => vec![Step::Mail(to('a')), Step::Sleep, Step::Mail(to('b'))],
        1 => vec![Step::Script([to('a'), to('b')]), Step::Sleep, Step::Script([to('c'), to('d')])],
        2 => vec![Step::Sleep, Step::Post(to('a')), Step::Mail(to('b'))],
        _ => vec![Step::Mail(to('a')), Step::Ask, Step::Sleep, Step::Mail(to('b'))],
    }
}

/// Tells whether the run's person ever answers its question.
pub(super) fn is_attended(run: usize) -> bool {
    run % 10 != 4
}

impl Step {
    pub(super) fn addresses(&self) -> &[String] {
        match self {
            Self::Mail(to) | Self::Post(to) => std::slice::from_ref(to),
            Self::Script(both) => both,
            Self::Sleep | Self::Ask => &[],
        }
    }

    fn call(&self, is_first: bool) -> Reply {
        match self {
            Self::Mail(to) => Reply::call("mail_send", json!({"to": to})),
            Self::Post(to) => Reply::call("post_send", json!({"to": to})),
            Self::Script(both) => {
                let count = if is_first { "count = 1" } else { "count += 1" };
                let sends = format!("for to in {}:\n    await mail_send(to=to)", json!(both));
                let code = format!("{sends}\n{count}\nf'counted to {{count}}'");
                Reply::call("execute_code", json!({"code": code}))
            }
            Self::Sleep => Reply::call("sleep", json!({"seconds": NAP.as_secs()})),
            Self::Ask => Reply::call("ask_user", json!({"question": "Go on?", "options": ["yes"]})),
        }
    }

    fn succeeded(&self, is_first: bool, result: &str) -> bool {
        match self {
            Self::Mail(to) | Self::Post(to) => result.contains(&format!("sent to {to}")),
            Self::Script(_) => {
                result.contains(if is_first { "counted to 1" } else { "counted to 2" })
            }
            Self::Sleep => result.contains("time is up"),
            Self::Ask => result.contains("yes"),
        }
    }
}

/// Takes the next step. One that failed or is uncertain is tried once more, as a careless model
/// would, and then the model gives up.
pub(super) fn model(request: &Request) -> Reply {
    fn text(message: &Value) -> &str {
        message["content"].as_str().unwrap_or_default()
    }
    let messages = request.messages();
    let run = messages
        .iter()
        .find_map(|it| text(it).strip_prefix("Job ")?.split('.').next()?.parse().ok());
    let Some(run) = run else { return Reply::error(400, "no input") };
    let (steps, mut done, mut failures) = (steps(run), 0, 0);
    for result in messages.iter().filter(|message| message["role"] == "tool") {
        if steps.get(done).is_some_and(|step| step.succeeded(done == 0, text(result))) {
            (done, failures) = (done + 1, 0);
        } else {
            failures += 1;
        }
    }
    let reply = match steps.get(done) {
        None => Reply::text("Finished."),
        Some(_) if failures > 1 => Reply::text("I gave up."),
        Some(step) => step.call(done == 0),
    };
    reply.paced(Duration::from_millis(30))
}
