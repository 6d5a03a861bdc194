//! `adk sessions`: reads, moves and deletes stored sessions.

use std::path::Path;

use adk_core::{
    Event, EventKind, Message, Part, SessionKey, SessionStore, Status, StoreError,
    event::Wait,
    model::Usage,
    store::{Query, SessionFilter, SessionInfo},
    summary::{Standing, Summary},
};
use adk_session::TransferError;

use crate::{
    args::Sessions,
    config,
    failure::{Exit, Failure},
    files, fork,
    show::{
        describe::{self, Detail},
        terminal::{self, Tone},
        waits,
    },
    wiring::{Setup, Store},
};

const PAGE: usize = 512;

pub(crate) async fn execute(setup: &Setup, command: Sessions) -> Result<Exit, Failure> {
    let store = match command {
        Sessions::Import { .. } => setup.store().await?,
        Sessions::List { .. }
        | Sessions::Show { .. }
        | Sessions::Search(_)
        | Sessions::Export { .. }
        | Sessions::Files(_) => setup.readable_store().await?,
        _ => setup.existing_store().await?,
    };
    let done = apply(setup, &store, command).await;
    store.close().await;
    done.map(|()| Exit::Completed)
}

async fn apply(setup: &Setup, store: &Store, command: Sessions) -> Result<(), Failure> {
    let sessions = &*store.sessions;
    match command {
        Sessions::List(options) => crate::list::execute(setup, store, options).await,
        Sessions::Prune(options) => crate::prune::execute(setup, store, options).await,
        Sessions::Show { id } => show(setup, sessions, &find(setup, sessions, id).await?).await,
        Sessions::Search(options) => crate::search::execute(setup, store, options).await,
        Sessions::Fork { id, at, to } => {
            let from = find(setup, sessions, id).await?;
            fork::execute(setup, store, &from, to, at).await
        }
        Sessions::Files(which) => {
            let key = find(setup, sessions, which.id.clone()).await?;
            files::execute(setup, sessions, &key, which).await
        }
        Sessions::Export { all: true, .. } => export_all(setup, sessions).await,
        Sessions::Export { id, .. } => {
            Ok(export(sessions, &find(setup, sessions, id).await?).await?)
        }
        Sessions::Import { file } => {
            let file = config::resolve(Path::new(""), file);
            let report = adk_session::import(sessions, file).await?;
            terminal::line(Tone::Plain, &report.to_string());
            let partial = || Failure::failed("some sessions were not imported, as listed above");
            report.is_complete().then_some(()).ok_or_else(partial)
        }
        Sessions::Delete { id } => {
            let key = find(setup, sessions, id).await?;
            if key.user != setup.key(&key.id).user {
                let why = format!("only {key} has this id; to delete it, name its --user");
                return Err(Failure::usage(why));
            }
            sessions.delete(&key).await?;
            terminal::note(Tone::Plain, &format!("Deleted {key}."));
            files::note_copies(&key);
            Ok(())
        }
    }
}

async fn export_all(setup: &Setup, store: &dyn SessionStore) -> Result<(), Failure> {
    let mut done = Ok(());
    for SessionInfo { key, .. } in store.list(&filter(setup)).await? {
        match export(store, &key).await {
            Err(TransferError::Store(StoreError::NotFound(_))) => {}
            Err(TransferError::Store(StoreError::Incompatible(why))) => {
                terminal::note(Tone::Warning, &format!("{key} was not exported: {why}"));
                done = Err(Failure::failed("some sessions were not exported, as listed above"));
            }
            exported => exported?,
        }
    }
    done
}

async fn export(store: &dyn SessionStore, key: &SessionKey) -> Result<(), TransferError> {
    adk_session::export(store, key, terminal::JsonLines::default()).await
}

pub(crate) fn filter(setup: &Setup) -> SessionFilter {
    let mut filter = SessionFilter::default();
    filter.app.clone_from(&setup.flags.app);
    filter.user.clone_from(&setup.flags.user);
    filter
}

/// Finds the session that `adk run` would use, or else the only one with this id.
async fn find(
    setup: &Setup,
    store: &dyn SessionStore,
    id: Option<String>,
) -> Result<SessionKey, Failure> {
    let missing = || Failure::usage("name a session; `adk sessions list` has them");
    let usual = setup.key(&id.or(setup.flags.session.clone()).ok_or_else(missing)?);
    let mut filter = filter(setup);
    filter.id = Some(usual.id.clone());
    match &store.list(&filter).await?[..] {
        found if found.iter().any(|session| session.key == usual) => Ok(usual),
        [] => Err(StoreError::NotFound(usual).into()),
        [only] => Ok(only.key.clone()),
        found => Err(Failure::usage(format!(
            "{} sessions have the id {:?}; choose one with --app and --user",
            found.len(),
            usual.id
        ))),
    }
}

pub(crate) fn time(ms: u64) -> String {
    let time = i64::try_from(ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map(|time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default()
}

async fn show(setup: &Setup, store: &dyn SessionStore, key: &SessionKey) -> Result<(), Failure> {
    let (mut after, mut reader) = (0, Reader::default());
    loop {
        let page = store.read(key, Query::public().after(after).limit(PAGE)).await?;
        let Some(last) = page.last() else { break };
        after = last.seq;
        for event in &page {
            if setup.flags.json { terminal::json(event) } else { reader.print(event) }
        }
    }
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
        let print = |tone, text: &str| terminal::line(tone, &describe::in_branch(branch, text));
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
            EventKind::ApprovalRequested(request) if request.waits_for == Wait::Approval => {
                print(Tone::Warning, &format!("? approval was asked for {}", waits::call(request)));
            }
            EventKind::ApprovalRequested(request) => {
                print(Tone::Warning, &format!("? waiting for {}", waits::request(request)));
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
        if let Some((tone, text)) = describe::activity(&event.kind, Detail::Whole) {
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
