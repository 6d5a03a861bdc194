//! `/new`, `/sessions`, `/undo`, `/show` and `/compact`.

use adk_core::{
    Event, EventKind, SessionKey, StoreError,
    event::Input,
    store::{Search, listed_summary},
};
use futures_util::StreamExt;

use super::{Chat, recap::ago};
use crate::{
    failure::Failure,
    files,
    sessions::{self, fork, list},
    show::{
        columns::Table,
        describe::count,
        line::Line,
        markdown, screen, status,
        style::{Tone, clean},
        terminal,
    },
    signals::interrupts,
    transcript,
    wiring::fresh_id,
};

const LISTED: usize = 15;
/// What comes between a session's id and the number of a fork that `/undo` has made of it.
const UNDO: &str = "-undo-";

impl Chat<'_> {
    fn open(&mut self, id: &str) {
        self.session = self.setup.session_with(&self.agent, id);
    }

    pub(super) async fn begin_session(&mut self, id: &str) -> Result<(), Failure> {
        let id = if id.is_empty() { fresh_id() } else { id.into() };
        let key = self.setup.key(&id);
        key.check()?;
        if self.store.has(&key).await? {
            return Err(Failure::usage(format!("session {id} exists; /sessions {id} opens it")));
        }
        self.open(&id);
        self.introduce().await
    }

    pub(super) async fn list_sessions(&mut self) -> Result<(), Failure> {
        let store = &*self.store.sessions;
        let page = store.page(&sessions::latest(&self.setup, LISTED)).await?;
        let mut rows = Vec::new();
        for info in &page.sessions {
            let summary = match listed_summary(store, info).await {
                Err(StoreError::NotFound(_)) => continue,
                summary => summary?,
            };
            let mut facts = ago(info.updated_ms);
            match list::state(&summary, info.outline.wakes_at_ms()) {
                state if state == "completed" || state.is_empty() => {}
                state => facts += &format!(", {state}"),
            }
            rows.push((info.key.id.clone(), list::title(&summary), facts));
        }
        self.offer(rows);
        if page.total > LISTED as u64 {
            let older = page.total - LISTED as u64;
            terminal::say(
                Tone::Quiet,
                &format!("/sessions WORDS also searches the {older} older."),
            );
        }
        Ok(())
    }

    /// Opens the session that has this number or id, or else searches all for these words.
    pub(super) async fn open_or_search(&mut self, which: &str) -> Result<(), Failure> {
        let numbered =
            which.parse::<usize>().ok().and_then(|it| self.listed.get(it.checked_sub(1)?));
        let key = self.setup.key(numbered.map_or(which, String::as_str));
        if key.check().is_ok() && self.store.has(&key).await? {
            self.open(&key.id);
            return self.introduce().await;
        }
        let mut search = Search::new(which).limit(100);
        search.filter = sessions::latest(&self.setup, 0).filter;
        let mut rows: Vec<(String, Line, String)> = Vec::new();
        for hit in self.store.sessions.search(&search).await? {
            if rows.len() < LISTED && rows.iter().all(|(id, ..)| *id != hit.session) {
                let text = Line::new(Tone::Plain, &terminal::one_line(&hit.text)).cut(60);
                rows.push((hit.session, text, ago(hit.time_ms)));
            }
        }
        if rows.is_empty() {
            return Err(Failure::usage(format!("no session has the id or the words {which:?}")));
        }
        self.offer(rows);
        Ok(())
    }

    /// Numbers some sessions, each with its id, its words and some facts.
    fn offer(&mut self, sessions: Vec<(String, Line, String)>) {
        self.listed = sessions.iter().map(|(id, ..)| id.clone()).collect();
        if sessions.is_empty() {
            return terminal::say(Tone::Plain, "There are no sessions yet.");
        }
        let mut table = Table::default();
        for ((id, words, facts), number) in sessions.into_iter().zip(1..) {
            let mark = if id == self.key().id { " (this one)" } else { "" };
            let name = Line::new(Tone::Call, &format!("{number:>2} ")).and(Tone::Plain, &id);
            table.rows.push(vec![
                name.and(Tone::Quiet, mark),
                words,
                Line::new(Tone::Quiet, &facts),
            ]);
        }
        terminal::show(&table.lines(screen::width()));
        terminal::say(Tone::Quiet, "/sessions NUMBER opens one.");
    }

    /// Returns what the user gave each turn. A turn that takes up a kept one was given nothing.
    async fn messages(&self) -> Result<Vec<Option<Input>>, Failure> {
        let mut messages = Vec::new();
        if self.store.has(self.key()).await? {
            let note = |event: &Event| match &event.kind {
                EventKind::Input(input) if event.begins_turn() => {
                    messages.push(input.takes_up.is_none().then(|| Input::clone(input)));
                }
                _ => {}
            };
            transcript::read(&*self.store.sessions, self.key(), note).await?;
        }
        Ok(messages)
    }

    pub(super) async fn show_turn(&self, turn: Option<usize>) -> Result<(), Failure> {
        let all = self.messages().await?.len();
        match turn.unwrap_or(all) {
            turn if turn == 0 || turn > all => Err(too_few(all)),
            turn => Ok(transcript::show_turn(&*self.store.sessions, self.key(), turn).await?),
        }
    }

    /// Goes on in a fork that lacks the last turns, but knows what their calls did.
    pub(super) async fn undo(&mut self, turns: usize) -> Result<(), Failure> {
        let mut messages = self.messages().await?;
        let kept = messages.len().checked_sub(turns).ok_or_else(|| too_few(messages.len()))?;
        let (source, id) = (self.key().clone(), self.fork_id().await?);
        self.session = self.session.fork(&id, Some(kept as u64)).await?;

        let (turns, old) = (count(turns as u64, "turn"), &source.id);
        let told =
            format!("Took back {turns}. You go on in session {id}, and {old} stays as it was.");
        terminal::say(Tone::Plain, &told);
        if fork::name_effects(self.store, self.key()).await? {
            let warning = "What these calls did stays done. The model is told of them, and you are \
                           asked before it repeats one.";
            terminal::say(Tone::Warning, warning);
        }
        self.warn_of_doubts(&self.summary().await?);
        if let Some(input) = messages.swap_remove(kept).filter(|_| self.has_person) {
            let (message, command) =
                (input.message, input.workflow.map(|it| format!("/workflow {it} ")));
            self.draft = clean(&(command.unwrap_or_default() + message.text().trim())).into();
            for file in message.files() {
                self.add_file(files::stored(&*self.store.sessions, &source, file).await?);
            }
        }
        Ok(())
    }

    async fn fork_id(&self) -> Result<String, StoreError> {
        let SessionKey { id, .. } = self.key();
        let (stem, mut number) = (id.rsplit_once(UNDO).map_or(&**id, |(stem, _)| stem), 1);
        loop {
            let key = self.setup.key(&format!("{stem}{UNDO}{number}"));
            if key.check().is_err() {
                return Ok(fresh_id());
            } else if !self.store.has(&key).await? {
                return Ok(key.id);
            }
            number += 1;
        }
    }

    pub(super) async fn compact(&self) -> Result<(), Failure> {
        let (mut signals, mut window) = (interrupts().map_err(Failure::failed)?, None);
        if self.store.has(self.key()).await? {
            let compacted = async {
                tokio::select! {
                    moved = self.session.compact() => moved.map_err(|it| Failure::from(it).message),
                    _ = signals.next() => Err("it was cancelled".into()),
                }
            };
            let unchanged = |why| Failure::failed(format!("nothing was summarised: {why}"));
            window = status::during("Summarising", compacted).await.map_err(unchanged)?;
        }
        let Some(window) = window else {
            terminal::say(Tone::Plain, "There is nothing to summarise yet.");
            return Ok(());
        };
        let told = "The model now sees the words of the last turn, and this summary of the rest. \
                    The session keeps it all.";
        terminal::say(Tone::Plain, told);
        let (summary, width) =
            (window.summary.unwrap_or_default(), screen::width().saturating_sub(4));
        let lines = markdown::render(&summary, width, screen::has_colour()).lines;
        terminal::show(&lines.iter().map(|line| Line::spaces(4).then(line)).collect::<Vec<_>>());
        Ok(())
    }
}

fn too_few(turns: usize) -> Failure {
    Failure::usage(format!("the session has {}", count(turns as u64, "turn")))
}
