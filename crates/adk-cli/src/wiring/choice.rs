//! Which model a table of the configuration means, once the flags have had their say.

use adk_core::model::Settings;
use clap::ValueEnum;

use super::Setup;
use crate::{
    config::{self, Client, file::nearest},
    failure::Failure,
};

/// The temperature for servers that people run themselves, whose own defaults are too high for
/// tool calls.
const SELF_HOSTED_TEMPERATURE: f64 = 0.4;

/// One model's settings.
#[derive(Clone)]
pub(crate) struct Choice {
    /// Its table's name, such as `model` or `models.backup`.
    pub(crate) table: String,
    pub(crate) client: Client,
    pub(super) config: config::Model,
    /// Whether it is the agent's own model, to which the flags and `ADK_API_KEY` apply.
    pub(super) is_main: bool,
}

impl Setup {
    pub(crate) fn main_choice(&self) -> Result<Choice, Failure> {
        self.switched.clone().map_or_else(|| self.first_choice(), Ok)
    }

    /// Returns the model that `/model NAME` means: a table of `[models]`, the one that the chat began
    /// with, `CLIENT:NAME`, or another of the current server's. No key goes to another server.
    pub(crate) fn named_choice(&self, name: &str) -> Result<Choice, Failure> {
        if self.config.models.contains_key(name) {
            return self.choice("/model", name);
        } else if name == "default" {
            return self.first_choice();
        }
        let config = config::Model { name: Some(name.into()), ..config::Model::default() };
        let (named, current) = (Choice::new("model".into(), config, false), self.main_choice()?);
        let same_client =
            |choice: &Choice| named.config.client.is_none_or(|it| it == choice.client);
        let Some(mut choice) = [current, self.first_choice()?].into_iter().find(same_client) else {
            return Ok(named);
        };
        if choice.config.name != named.config.name {
            // These were true of the other model.
            (choice.config.prices, choice.config.input_token_limit) = (None, None);
            (choice.table, choice.config.name) = (named.table, named.config.name);
        }
        Ok(choice)
    }

    /// Returns the model that the flags and the file name.
    fn first_choice(&self) -> Result<Choice, Failure> {
        let (table, mut config) = match &self.config.agent.model {
            Some(name) => self.table("agent.model", name)?,
            None => ("model".into(), self.config.model.clone()),
        };
        let (flags, configured) = (&self.flags, Choice::new(table.clone(), config.clone(), true));
        config.client.take_if(|client| *client == Client::Embedded && flags.base_url.is_some());
        config.client = flags.client.or(config.client);
        config.base_url = flags.base_url.clone().or(config.base_url);
        config.name = flags.model.clone().or(config.name);
        config.temperature = flags.temperature.or(config.temperature);
        let mut chosen = Choice::new(table, config, true);
        // The secrets of one provider do not follow a flag to another.
        let is_elsewhere = configured.client != chosen.client && chosen.config.base_url.is_none();
        if is_elsewhere && configured.client != Client::Embedded {
            (chosen.config.api_key_env, chosen.config.headers) = Default::default();
        }
        Ok(chosen)
    }

    /// Returns the model of `[models.NAME]`, which the setting `key` names.
    pub(crate) fn choice(&self, key: &str, name: &str) -> Result<Choice, Failure> {
        if self.config.agent.model.as_deref() == Some(name) {
            return self.first_choice();
        }
        let (table, config) = self.table(key, name)?;
        Ok(Choice::new(table, config, false))
    }

    fn table(&self, key: &str, name: &str) -> Result<(String, config::Model), Failure> {
        let Some(config) = self.config.models.get(name) else {
            let fix = match nearest(name, self.config.models.keys().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("add a table [models.{name}]"),
            };
            return Err(Failure::usage(format!("{key} names the unknown model `{name}`; {fix}")));
        };
        Ok((format!("models.{name}"), config.clone()))
    }
}

impl Choice {
    fn new(table: String, mut config: config::Model, is_main: bool) -> Self {
        // A server's own names have colons too, as in `mistral:7b`.
        if config.client.is_none()
            && config.base_url.is_none()
            && let Some((client, name)) = config.name.as_ref().and_then(|name| name.split_once(':'))
            && let Ok(client) = Client::from_str(client, true)
        {
            config.client = Some(client);
            config.name = Some(name.to_owned()).filter(|name| !name.is_empty());
        }
        let usual = if config.base_url.is_some() { Client::Local } else { Client::Embedded };
        Self { table, client: config.client.unwrap_or(usual), config, is_main }
    }

    pub(crate) fn settings(&self) -> Result<Settings, Failure> {
        let config = &self.config;
        // Reasoning models refuse any temperature but their own.
        let is_self_hosted =
            matches!(self.client, Client::Local | Client::Litellm | Client::Ollama);
        let usual = (is_self_hosted && config.reasoning_effort.is_none())
            .then_some(SELF_HOSTED_TEMPERATURE);
        let mut settings = Settings::default();
        settings.temperature = config.temperature.or(usual);
        settings.top_p = config.top_p;
        settings.seed = config.seed;
        settings.max_output_tokens = config.max_output_tokens.map(Into::into);
        settings.reasoning_effort.clone_from(&config.reasoning_effort);
        for (name, value, most) in
            [("the temperature", settings.temperature, 2.0), ("top_p", settings.top_p, 1.0)]
        {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                return Err(Failure::usage(format!(
                    "{name} must be from 0 to {most}, not {value}"
                )));
            }
        }
        Ok(settings)
    }
}
