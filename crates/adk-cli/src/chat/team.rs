//! Who has the conversation, and `/workflow`.

use adk_core::{EventKind, store::Query};
use adk_runner::Input;

use super::{Chat, commands::Flow, recap::RECENT_EVENTS};
use crate::{
    failure::Failure,
    show::{columns::Table, line::Line, screen, style::Tone, terminal},
};

impl Chat<'_> {
    /// Names the agent that gets the next message, if a handoff has made that another than the first.
    pub(super) async fn other_agent(&self) -> Option<String> {
        let others = &self.setup.config.agents;
        if others.is_empty() {
            return None;
        }
        let latest = Query::public().newest_first().limit(RECENT_EVENTS);
        let events = self.store.sessions.read(self.key(), latest).await.ok()?;
        let mut own = events.iter().filter(|event| event.branch.is_none());
        let name = own.find_map(|event| match &event.kind {
            EventKind::Handoff(handoff) if handoff.stays => Some(&handoff.to),
            EventKind::Input(input) if input.takes_up.is_none() => event.agent.as_ref(),
            _ => None,
        });
        name.filter(|name| others.contains_key(*name)).cloned()
    }

    /// Says so if the model or the tools that were just shown are not those of the agent in charge.
    pub(super) async fn point_to_other_agent(&self, has_its_own: impl Fn(&str) -> bool) {
        if let Some(other) = self.other_agent().await.filter(|name| has_its_own(name)) {
            let first = self.agent.name();
            let told =
                format!("That is for {first}. {other} has the conversation now, with its own.");
            terminal::say(Tone::Warning, &told);
        }
    }

    pub(super) fn list_workflows(&self) {
        let mut table = Table::default();
        for (name, workflow) in &self.setup.config.workflows {
            let about = Line::new(Tone::Plain, &workflow.description);
            table.rows.push(vec![Line::new(Tone::Call, name), about]);
        }
        if table.rows.is_empty() {
            return terminal::say(Tone::Plain, "The configuration has no [workflows].");
        }
        terminal::show(&table.lines(screen::width()));
        terminal::say(Tone::Quiet, "/workflow NAME TEXT runs one.");
    }

    pub(super) async fn run_workflow(&mut self, argument: &str) -> Result<Flow, Failure> {
        let missing = || Failure::usage("/workflow takes a name, and then the text to run it on");
        let (name, text) = argument.split_once(char::is_whitespace).ok_or_else(missing)?;
        Ok(self.send(Input::new(text.trim()).workflow(name)).await)
    }
}
