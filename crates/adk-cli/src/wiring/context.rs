//! Sets how much of a conversation an agent's model sees, and what becomes of the rest.

use adk_runner::{AgentBuilder, Window};

use super::{Models, Setup};
use crate::failure::Failure;

impl Setup {
    pub(super) fn with_context(
        &self,
        mut agent: AgentBuilder,
        models: &mut Models<'_>,
    ) -> Result<AgentBuilder, Failure> {
        let config = &self.config.agent;
        let has_marks = config.window_exchanges.is_some() || config.window_tokens.is_some();
        let is_fitted = config.window.is_none() && !has_marks;
        if !is_fitted {
            let mut window = Window::default();
            if let Some(exchanges) = config.window_exchanges {
                window = window.exchanges(exchanges.get(), exchanges.get() / 2);
            }
            if let Some(tokens) = config.window_tokens {
                window = window.tokens(tokens.get(), tokens.get() / 2);
            }
            agent = agent.window(config.window.unwrap_or(true).then_some(window));
        }
        if let Some(chars) = config.earlier_result_chars {
            agent = agent.earlier_result_chars(chars);
        }
        if let Some(offered) = config.read_history {
            agent = agent.read_history(offered);
        }

        let other = config.summary_model.as_ref();
        let other = other.map(|name| self.choice("agent.summary_model", name)).transpose()?;
        // A fixed window is chosen for speed, and a summary would hold up a turn every few exchanges.
        if !config.summarise.unwrap_or(is_fitted || other.is_some()) {
            return Ok(agent);
        }
        Ok(match other {
            Some(other) => agent.summarise_with(models.with_fallback(&other)?, other.settings()?),
            None => agent.summarise(),
        })
    }
}
