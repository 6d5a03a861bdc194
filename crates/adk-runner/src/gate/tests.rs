//! A table of cases for each rule. A case is a log, a tool and a call, with no runtime.

use std::{sync::Arc, time::Duration};

use adk_core::{
    Effect, Event, EventKind, Message, Part, Role, ToolCall, ToolResult, ToolSpec,
    event::{
        ApprovalRequest, CallStatus, Clarification, Decision, Input, Receipt, Reply, Settlement,
        Settler, Started, Suspension, Witness,
    },
    json::digest,
    model::Finish,
    plugin::CallDecision,
};
use serde_json::json;

use super::{
    Limits, Refusal, Valid,
    case::{Case, Circumstances},
    rules::{Ruling, rule},
};
use crate::{
    catalog::{Action, COMPLETE, Entry},
    log::{CallId, View},
};

/// A call is written as its target and a number, such as `a1`. Calls to one target are identical.
/// The target `t` stands for `task.complete`.
fn call(id: &str) -> ToolCall {
    ToolCall::new(id, if id.starts_with('t') { COMPLETE } else { "tool" }, json!({"to": id[..1]}))
}

struct Setting {
    spec: ToolSpec,
    limits: Limits,
    now: Circumstances,
    target: Option<String>,
}

type Change = fn(&mut Setting);

const PLAIN: Change = |_| {};
const READ_ONLY: Change = |s| s.spec.effect = Effect::ReadOnly;
const IDEMPOTENT: Change = |s| s.spec.effect = Effect::Idempotent;
const APPROVAL: Change = |s| s.spec.needs_approval = true;

/// Returns the event for one sentence of a case's log: a verb, and the calls that it is about.
fn event(sentence: &str, effect: Effect) -> EventKind {
    let words: Vec<&str> = sentence.split(' ').collect();
    let first = || call(words[1]);
    let signature = || digest("tool", &first().parsed_arguments().unwrap());
    let close = |change: fn(&mut Receipt)| {
        let mut receipt = Receipt::new(CallStatus::Error, ToolResult::error(&first(), "no"));
        receipt.signature = Some(signature());
        change(&mut receipt);
        EventKind::Receipt(receipt)
    };
    match words[0] {
        "propose" => {
            let message =
                Message::new(Role::Assistant, words[1..].iter().map(|id| Part::Call(call(id))));
            EventKind::Reply(Reply::new(message, Finish::Stop))
        }
        "start" => EventKind::Started(Started::new(first(), signature(), effect)),
        "return" => close(|r| (r.status, r.result.is_error) = (CallStatus::Returned, false)),
        "observe" => close(|receipt| receipt.witness = Some(Witness::new("a".into(), &json!(1)))),
        "replay" => close(|receipt| receipt.replay_of = Some("a1".into())),
        "fail" => close(|_| {}),
        "lose" => close(|receipt| receipt.uncertain = true),
        "break" => close(|receipt| receipt.partial = true),
        "ruin" => close(|receipt| receipt.fatal = true),
        "ask" => {
            let mut request = ApprovalRequest::new(first(), "why");
            request.repeats = words.get(2).map(|id| id.to_string());
            EventKind::ApprovalRequested(request)
        }
        "approve" | "deny" => EventKind::Decided(Decision::new(words[1], words[0] == "approve")),
        "confirm" | "refute" => {
            EventKind::Settled(Settlement::new(words[1], words[0] == "confirm", Settler::Person))
        }
        "suspend" => EventKind::Suspended(Suspension::new(words[1])),
        "steer" => EventKind::Steered(Clarification::new("No.")),
        "input" => EventKind::Input(Input::new(Message::user("More"))),
        "resume" => EventKind::Resumed,
        verb => panic!("no such verb: {verb}"),
    }
}

/// Rules on the call `a9` after `log`, and describes the ruling in a word or two.
fn ruling(log: &str, change: Change) -> String {
    let mut setting = Setting {
        spec: ToolSpec::new("tool", "", json!({"type": "object"})),
        limits: Limits { witness_lifetime: Duration::from_secs(10), ..Limits::default() },
        now: Circumstances {
            interrupted: false,
            caller_has_ended: false,
            steered: false,
            time_ms: 0,
            plugins: CallDecision::Allow,
            renewed: false,
        },
        target: None,
    };
    change(&mut setting);
    let Setting { spec, limits, now, target } = setting;
    let (mut view, mut input) = (View::default(), Input::new(Message::user("Go")));
    input.target = target;
    // `do` stands for a call that is proposed and started.
    let sentences = log.split(", ").flat_map(|sentence| match sentence.strip_prefix("do ") {
        Some(id) => vec![format!("propose {id}"), format!("start {id}")],
        None => vec![sentence.to_owned()],
    });
    let kinds = sentences.map(|sentence| event(&sentence, spec.effect));
    for kind in [EventKind::Input(input)].into_iter().chain(kinds) {
        let mut event = Event::new(view.seq + 1, kind);
        event.time_ms = 0;
        view.apply(&event);
    }
    let entry = Arc::new(Entry::new(spec, Action::Complete).unwrap());
    let valid = Valid::new(CallId::stored("a9"), entry, json!({"to": "a"}));
    match rule(&Case::new(&view, None, &valid, &limits, now)) {
        Ruling::Start { retry_of: None, .. } => "start".into(),
        Ruling::Start { retry_of: Some(first), .. } => format!("retry {first}"),
        Ruling::Ask { repeats: None, .. } => "ask".into(),
        Ruling::Ask { repeats: Some(earlier), .. } => format!("ask about {earlier}"),
        Ruling::Wait => "wait".into(),
        Ruling::OutOfCalls => "out of calls".into(),
        Ruling::Refuse(Refusal::Reject(_)) => "reject".into(),
        Ruling::Refuse(Refusal::Skip(_)) => "skip".into(),
        Ruling::Refuse(Refusal::Narrowed) => "narrowed".into(),
        Ruling::Refuse(Refusal::Replay { earlier, .. }) => {
            format!("replay {}", earlier.result.call)
        }
    }
}

#[track_caller]
fn check(table: &[(&str, Change, &str)]) {
    for (row, (log, change, expected)) in table.iter().enumerate() {
        assert_eq!(ruling(log, *change), *expected, "row {row}: {log}");
    }
}

#[test]
fn superseded() {
    check(&[
        ("propose a9", |s| s.now.steered = true, "skip"),
        ("propose a9", |s| (s.now.steered, s.now.interrupted) = (true, true), "skip"),
        ("propose a9, steer", PLAIN, "skip"),
        ("steer, propose a9", PLAIN, "start"),
    ]);
}

#[test]
fn run_is_ending() {
    check(&[
        ("propose a9", |s| s.now.interrupted = true, "wait"),
        ("propose a9, ask a9, approve a9", |s| s.now.interrupted = true, "wait"),
        ("propose a9", PLAIN, "start"),
    ]);
}

#[test]
fn caller_has_ended() {
    check(&[
        ("propose a9", |s| s.now.caller_has_ended = true, "skip"),
        ("propose a9", |s| (s.now.caller_has_ended, s.now.interrupted) = (true, true), "wait"),
    ]);
}

#[test]
fn task_is_complete() {
    check(&[
        ("propose t1 a9, start t1, return t1", PLAIN, "skip"),
        ("propose t1 a9, start t1, fail t1", PLAIN, "start"),
    ]);
}

#[test]
fn denied() {
    check(&[
        ("propose a9, ask a9, deny a9", PLAIN, "reject"),
        ("do a1, lose a1, propose a9, ask a9 a1, deny a9", PLAIN, "reject"),
        ("do a1, lose a1, propose a9, ask a9 a1, deny a9, confirm a1", PLAIN, "replay a1"),
        (
            "do a1, return a1, do b1, return b1, resume, propose a9, ask a9 a1, deny a9",
            PLAIN,
            "replay a1",
        ),
    ]);
}

#[test]
fn undecided() {
    check(&[
        ("propose a9, ask a9", PLAIN, "wait"),
        ("do a1, lose a1, propose a9, ask a9 a1", PLAIN, "wait"),
        ("do a1, lose a1, propose a9, ask a9 a1, refute a1", PLAIN, "start"),
        ("do a1, lose a1, propose a9, ask a9 a1, refute a1", APPROVAL, "ask"),
    ]);
}

#[test]
fn refused_by_a_plugin() {
    let refuse: Change = |s| s.now.plugins = CallDecision::Refuse("no".into());
    check(&[
        ("propose a9", refuse, "reject"),
        ("propose a9, ask a9, approve a9", refuse, "reject"),
        ("do a9, suspend a9", refuse, "reject"),
    ]);
}

#[test]
fn entered_again() {
    let witnessed: Change = |s| {
        (s.spec.target, s.spec.needs_witness) = (Some("to".into()), true);
        s.spec.effect = Effect::Idempotent;
    };
    check(&[
        ("do a9", READ_ONLY, "start"),
        ("do a9", IDEMPOTENT, "start"),
        ("do a9", PLAIN, "skip"),
        ("do a9", witnessed, "skip"),
        ("do a9, suspend a9", PLAIN, "start"),
        ("do a9, suspend a9", APPROVAL, "start"),
        ("do a9, suspend a9", |s| s.now.plugins = CallDecision::Ask("why".into()), "ask"),
        ("do a9, ask a9.1, suspend a9", PLAIN, "wait"),
        ("do a9, ask a9.1, suspend a9, deny a9.1", PLAIN, "start"),
    ]);
}

#[test]
fn outside_the_target() {
    check(&[
        (
            "propose a9",
            |s| (s.target, s.spec.target) = (Some("a".into()), Some("to".into())),
            "start",
        ),
        (
            "propose a9",
            |s| (s.target, s.spec.target) = (Some("b".into()), Some("to".into())),
            "reject",
        ),
        (
            "propose a9",
            |s| (s.target, s.spec.target) = (Some("a".into()), Some("x".into())),
            "reject",
        ),
        ("propose a9", |s| s.target = Some("b".into()), "start"),
    ]);
}

#[test]
fn answered_from_the_log() {
    check(&[
        ("do a1, return a1, resume, propose a9", PLAIN, "replay a1"),
        ("do a1, return a1, resume, propose a9", IDEMPOTENT, "retry a1"),
        ("do a1, return a1, resume, propose a9", READ_ONLY, "start"),
        ("do a1, return a1, propose a9", PLAIN, "start"),
        ("do a1, fail a1, resume, propose a9", PLAIN, "start"),
        ("propose a1 a9, start a1, return a1, resume", PLAIN, "start"),
        ("do a1, return a1, propose a9, resume", PLAIN, "start"),
        ("propose a1, resume, start a1, return a1, propose a9", PLAIN, "start"),
        ("do a1, lose a1, propose a9, ask a9 a1, confirm a1", PLAIN, "replay a1"),
        ("do a1, lose a1, propose a9, ask a9 a1, approve a9, confirm a1", PLAIN, "start"),
        ("propose a1 a9, start a1, lose a1, ask a9 a1, confirm a1", PLAIN, "start"),
    ]);
}

#[test]
fn narrowed() {
    check(&[
        ("do b1, lose b1, propose a9", PLAIN, "narrowed"),
        ("do b1, ruin b1, propose a9", PLAIN, "narrowed"),
        ("do b1, lose b1, propose a9", IDEMPOTENT, "narrowed"),
        ("do b1, lose b1, propose a9", READ_ONLY, "start"),
        ("do b1, lose b1, propose a9", APPROVAL, "ask"),
        ("do b1, lose b1, propose a9, ask a9, approve a9", APPROVAL, "start"),
        ("do b1, lose b1, confirm b1, propose a9", PLAIN, "start"),
        ("do b1, break b1, propose a9", PLAIN, "start"),
        ("do a1, lose a1, propose a9", IDEMPOTENT, "retry a1"),
        ("do a1, fail a1, do b1, lose b1, propose a9", IDEMPOTENT, "retry a1"),
    ]);
}

#[test]
fn without_a_witness() {
    fn needs(setting: &mut Setting) {
        (setting.spec.target, setting.spec.needs_witness) = (Some("to".into()), true);
    }
    fn late(setting: &mut Setting) {
        needs(setting);
        setting.now.time_ms = 10_000;
    }
    let renewed: Change = |s| {
        late(s);
        s.now.renewed = true;
    };
    check(&[
        ("propose a9", needs, "reject"),
        ("do o1, observe o1, propose a9", needs, "start"),
        ("propose o1 a9, start o1, observe o1", needs, "reject"),
        ("do o1, observe o1, do b1, return b1, propose a9", needs, "reject"),
        ("do o1, observe o1, propose a9", late, "reject"),
        ("do o1, observe o1, propose a9", renewed, "start"),
    ]);
}

#[test]
fn out_of_calls() {
    let one: Change = |s| s.limits.calls = vec![(None, 1)];
    check(&[
        ("propose a9", one, "start"),
        ("do b1, return b1, propose a9", one, "out of calls"),
        ("do a1, return a1, resume, propose a9", one, "replay a1"),
    ]);
}

#[test]
fn needs_a_person() {
    check(&[
        ("propose a9", APPROVAL, "ask"),
        ("propose a9", |s| s.now.plugins = CallDecision::Ask("why".into()), "ask"),
        ("propose a9, ask a9, approve a9", APPROVAL, "start"),
        ("do a1, lose a1, propose a9", PLAIN, "ask about a1"),
        ("do a1, break a1, propose a9", PLAIN, "ask about a1"),
        ("do a1, lose a1, input, confirm a1, propose a9", PLAIN, "ask about a1"),
        ("do a1, lose a1, confirm a1, input, propose a9", PLAIN, "start"),
        ("propose a1 a9, start a1, lose a1, ask a9 a1, approve a9", PLAIN, "start"),
        (
            "do a1, return a1, resume, propose a2, replay a2, resume, propose a9",
            PLAIN,
            "ask about a1",
        ),
        ("do a1, lose a1, propose a9, ask a9 a1, approve a9", PLAIN, "retry a1"),
        ("propose a1 a9, ask a9, approve a9, start a1, lose a1", APPROVAL, "ask about a1"),
        ("do a1, return a1, do b1, return b1, resume, propose a9", PLAIN, "ask about a1"),
        ("do a1, return a1, do b1, return b1, resume, propose a9", IDEMPOTENT, "ask about a1"),
        ("do a1, lose a1, do b1, return b1, propose a9", IDEMPOTENT, "ask about a1"),
        ("do a1, return a1, do a2, fail a2, resume, propose a9", PLAIN, "ask about a1"),
        (
            "do a1, lose a1, do b1, return b1, propose a9, ask a9 a1, confirm a1",
            PLAIN,
            "ask about a1",
        ),
    ]);
}
