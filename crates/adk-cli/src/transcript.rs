//! Prints a stored session for a person to read.

use adk_core::{
    Event, EventKind, Message, Part, SessionKey, SessionStore, Status, StoreError,
    model::Usage,
    store::Query,
    summary::{Standing, Summary},
};

use crate::{
    failure::Failure,
    show::{
        describe::{self, Detail},
        events,
        style::Tone,
        terminal, time, waits,
    },
    wiring::Setup,
};

const PAGE: usize = 512;

/// Passes each public event of a session to `take`, in order.
pub(crate) async fn read(
    store: &dyn SessionStore,
    key: &SessionKey,
    mut take: impl FnMut(&Event),
) -> Result<(), StoreError> {
    let mut after = 0;
    loop {
        let page = store.read(key, Query::public().after(after).limit(PAGE)).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after = last.seq;
        page.iter().for_each(|event| take(event));
    }
}

/// Prints one turn, as `show` would.
pub(crate) async fn show_turn(
    store: &dyn SessionStore,
    key: &SessionKey,
    turn: usize,
) -> Result<(), StoreError> {
    let (mut reader, mut at) = (Reader { turns: turn - 1, ..Reader::default() }, 0);
    let print = |event: &Event| {
        at += usize::from(event.begins_turn());
        if at == turn {
            reader.print(event);
        }
    };
    read(store, key, print).await
}

/// `adk sessions show`.
pub(crate) async fn show(
    setup: &Setup,
    store: &dyn SessionStore,
    key: &SessionKey,
) -> Result<(), Failure> {
    let mut reader = Reader::default();
    let print = |event: &Event| match setup.flags.json {
        true => terminal::json(event),
        false => reader.print(event),
    };
    read(store, key, print).await?;
    let Reader { summary, usage, .. } = reader;
    if let Some(total) = describe::usage(usage) {
        terminal::line(Tone::Quiet, &format!("\nIn all: {total}"));
    }
    if summary.standing() == Some(Standing::Unfinished) {
        let advice = "This turn is running or was interrupted. `adk resume` continues it.";
        terminal::line(Tone::Warning, advice);
    }
    if summary.standing() == Some(Standing::Parked) {
        terminal::line(Tone::Warning, "This turn is parked. `adk resume` continues it.");
    }
    for call in summary.in_doubt() {
        let unless = summary.open_call(call).map_or("", |_| ", unless it is still running");
        let advice = format!(
            "Call {call} may or may not have taken effect{unless}; see `adk resume --settle`."
        );
        terminal::line(Tone::Error, &advice);
    }
    Ok(())
}

/// Prints events in order, and notes what they leave open.
#[derive(Default)]
struct Reader {
    turns: usize,
    usage: Usage,
    summary: Summary,
}

impl Reader {
    fn print(&mut self, event: &Event) {
        self.summary.apply(event);
        match &event.kind {
            EventKind::Reply(reply) => self.usage += reply.usage.unwrap_or_default(),
            EventKind::Summarised(summary) => self.usage += summary.usage.unwrap_or_default(),
            _ => {}
        }
        let branch = event.branch.as_deref();
        let print = |tone, text: &str| terminal::line(tone, &events::in_branch(event, text));
        match &event.kind {
            EventKind::Input(input) => {
                if branch.is_none() {
                    self.turns += 1;
                    let gap = if self.turns > 1 { "\n" } else { "" };
                    print(
                        Tone::Strong,
                        &format!("{gap}Turn {}, {}", self.turns, time(event.time_ms)),
                    );
                }
                for recalled in &input.recalled {
                    print(Tone::Quiet, &said("recalled", &Message::user(recalled)));
                }
                if input.takes_up.is_none() {
                    print(Tone::Plain, &said("user", &input.message));
                }
            }
            EventKind::Steered(more) => {
                print(Tone::Plain, &said("user", &Message::user(&more.text)))
            }
            EventKind::Reply(reply) if !reply.message.text().trim().is_empty() => {
                print(Tone::Plain, &said("assistant", &reply.message));
            }
            EventKind::ApprovalRequested(request) => {
                print(Tone::Warning, &format!("? {}", waits::began(request)));
            }
            EventKind::Unreadable(unreadable) => {
                let line = format!(
                    "This version cannot read event {}, or continue the session: {}",
                    event.seq, unreadable.reason
                );
                print(Tone::Error, &line);
            }
            EventKind::Resumed => print(Tone::Quiet, "resumed"),
            EventKind::Detached => print(Tone::Quiet, "detached"),
            EventKind::HandedOver => print(Tone::Quiet, "handed over to the next worker"),
            EventKind::Claimed(claim) => {
                print(Tone::Quiet, &format!("taken up by a worker, attempt {}", claim.attempt));
            }
            EventKind::Ended(outcome) => {
                let tone =
                    if outcome.status == Status::Completed { Tone::Good } else { Tone::Warning };
                let line = format!("{}: {}", outcome.status, terminal::one_line(&outcome.detail));
                print(tone, line.trim_end_matches([':', ' ']));
                if let Some(due_ms) = outcome.due_ms {
                    print(Tone::Quiet, &format!("due at {}", time(due_ms)));
                }
                if let Some(spent) = describe::usage(outcome.usage) {
                    print(Tone::Quiet, &spent);
                }
            }
            _ => {}
        }
        if let Some((tone, text)) = events::describe(&event.kind, Detail::Whole) {
            print(tone, &text);
        }
    }
}

fn said(speaker: &str, message: &Message) -> String {
    let images = message.parts().iter().filter(|part| matches!(part, Part::Image(_))).count();
    let text = message.text().trim_end().replace('\n', "\n    ");
    let files: String = message.files().map(|file| format!("\n    [attached: {file}]")).collect();
    format!("{speaker}: {text}{}{files}", " [image]".repeat(images))
}
