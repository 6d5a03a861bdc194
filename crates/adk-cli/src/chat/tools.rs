//! `/model`, `/tools` and `/withdraw`: what the agent works with.

use adk_core::{Effect, ToolSpec, event::Coverage};

use super::Chat;
use crate::{
    advice::name_of,
    answers::by_this_user,
    config::file::nearest,
    failure::Failure,
    show::{
        columns::Table,
        fields::Fields,
        line::Line,
        screen,
        status::{self, STARTING},
        style::Tone,
        terminal,
    },
};

impl Chat<'_> {
    pub(super) fn model_name(&self) -> String {
        let client = self.setup.main_choice().map(|it| name_of(it.client)).unwrap_or_default();
        match self.agent.model_name() {
            "" => client,
            name => format!("{name} ({client})"),
        }
    }

    pub(super) fn model_names(&self) -> Vec<String> {
        self.setup.config.models.keys().cloned().chain(["default".into()]).collect()
    }

    pub(super) async fn list_models(&self) {
        self.name_model("").await;
        let advice = format!(
            "/model takes another name on the same server, CLIENT:NAME as in ollama:qwen3, or one \
             of: {}",
            self.model_names().join(", ")
        );
        terminal::say(Tone::Quiet, &advice);
    }

    /// Builds the agent again. If that fails, the chat goes on with the one that it has.
    pub(super) async fn change_model(&mut self, name: &str) -> Result<(), Failure> {
        if name.contains(char::is_whitespace) {
            return Err(Failure::usage("/model takes one name"));
        }
        let choice = self.setup.named_choice(name)?;
        let before = self.setup.switched.replace(choice);
        let built = status::during(STARTING, self.setup.agent(Some(self.store))).await;
        self.agent = built.inspect_err(|_| self.setup.switched = before)?;
        self.session = self.setup.session_with(&self.agent, &self.key().id);
        self.name_model(", until you leave the chat").await;
        Ok(())
    }

    async fn name_model(&self, how_long: &str) {
        terminal::say(Tone::Plain, &format!("The model is {}{how_long}.", self.model_name()));
        let agents = &self.setup.config.agents;
        self.point_to_other_agent(|name| agents[name].model.is_some()).await;
    }

    pub(super) async fn list_tools(&self) -> Result<(), Failure> {
        let (tools, allowed) = (self.agent.tools().await?, self.allowed_tools().await?);
        if tools.is_empty() {
            terminal::say(Tone::Plain, "The agent has no tools.");
            return Ok(());
        }
        let mut table = Table::default();
        for tool in &tools {
            let facts = self.facts(tool, allowed.contains(&tool.name));
            table
                .rows
                .push(vec![Line::new(Tone::Call, &tool.name), Line::new(Tone::Plain, &facts)]);
        }
        // A description is added where it takes no further line.
        let widest = |column: usize| table.rows.iter().map(|row| row[column].width()).max();
        let taken = widest(0).unwrap_or(0) + widest(1).unwrap_or(0) + 4;
        if let Some(room @ 20..) = screen::width().checked_sub(taken) {
            for (row, tool) in table.rows.iter_mut().zip(&tools) {
                row.push(Line::new(Tone::Quiet, &terminal::one_line(&tool.description)).cut(room));
            }
        }
        terminal::show(&table.lines(screen::width()));
        terminal::say(Tone::Quiet, "/tools NAME describes one.");
        self.point_to_other_agent(|_| true).await;
        Ok(())
    }

    pub(super) async fn describe_tool(&self, name: &str) -> Result<(), Failure> {
        let tools = self.agent.tools().await?;
        let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
            let near = nearest(name, tools.iter().map(|tool| &*tool.name));
            let advice =
                near.map_or("/tools lists them".into(), |it| format!("did you mean {it}?"));
            return Err(Failure::usage(format!("there is no tool {name:?}; {advice}")));
        };
        let facts = self.facts(tool, self.allowed_tools().await?.contains(name));
        let mut lines = vec![Line::new(Tone::Call, name).and(Tone::Plain, &format!(": {facts}"))];
        lines.extend(Fields::of(&tool.description.as_str().into(), None).indented());
        for (name, schema) in tool.schema["properties"].as_object().into_iter().flatten() {
            let about = ["type", "description"].map(|key| schema[key].as_str());
            let about = about.into_iter().flatten().collect::<Vec<_>>().join(". ");
            lines.push(
                Line::spaces(4).and(Tone::Strong, name).and(Tone::Quiet, &format!("  {about}")),
            );
        }
        terminal::show(&lines);
        Ok(())
    }

    pub(super) async fn withdraw(&self, tool: &str) {
        match self.session.record(by_this_user().allow(tool, Coverage::Nothing)).await {
            Ok(()) => terminal::say(Tone::Quiet, "Withdrawn."),
            Err(error) => drop(Failure::from(error).report()),
        }
    }

    fn facts(&self, tool: &ToolSpec, is_allowed: bool) -> String {
        let (config, name) = (&self.setup.config, &tool.name);
        let mut facts = vec![match tool.effect {
            _ if config.workflows.contains_key(name) => "a workflow",
            _ if config.tasks.contains_key(name) || config.agents.contains_key(name) => "an agent",
            Effect::ReadOnly if tool.calls.is_empty() => "read-only",
            Effect::ReadOnly => "calls others",
            _ => "has effects",
        }];
        if tool.needs_approval {
            facts.push(if is_allowed { "always allowed" } else { "asks first" });
        }
        if tool.deferred {
            facts.push("deferred");
        }
        facts.join(", ")
    }
}
