//! Puts what a person sends to the plugins, before anything else sees it.

use std::sync::Arc;

use adk_core::{
    Message, Plugin,
    plugin::{Incoming, InputDecision},
};
use tokio::sync::Mutex;

use crate::{
    control::Interrupts,
    log::{Log, RunEvent},
};

/// Returns the message as the plugins leave it, or the reason for which one refuses it.
pub(crate) async fn check_input(
    plugins: &[Arc<dyn Plugin>],
    sent: Incoming<'_>,
) -> Result<Message, String> {
    let mut message = sent.message.clone();
    for plugin in plugins {
        let mut incoming = sent;
        incoming.message = &message;
        match plugin.check_input(&incoming).await {
            InputDecision::Allow => {}
            InputDecision::Replace(replacement) => message = replacement,
            InputDecision::Refuse(why) => return Err(why),
            _ => return Err("a plugin refused the input".into()),
        }
    }
    Ok(message)
}

/// The clarifications of one run. One that a plugin refuses changes nothing, not even which calls
/// start, so whoever is about to act on them has them checked first.
pub(crate) struct Steering<'a> {
    log: &'a Log,
    plugins: &'a [Arc<dyn Plugin>],
    checking: Mutex<()>,
}

impl<'a> Steering<'a> {
    pub(crate) fn new(log: &'a Log, plugins: &'a [Arc<dyn Plugin>]) -> Self {
        Self { log, plugins, checking: Mutex::new(()) }
    }

    /// Checks those that have arrived, and tells whether any waits to be applied.
    pub(crate) async fn is_pending(&self, interrupts: Interrupts<'_>) -> bool {
        let handle = interrupts.handle;
        if handle.unchecked().is_some() {
            let _alone = self.checking.lock().await;
            while let Some(text) = handle.unchecked() {
                let checked = interrupts.unless_interrupted(self.check(text)).await;
                let checked = checked.unwrap_or_else(|ending| Err(ending.detail));
                if let Err(reason) = &checked {
                    self.log.emit(RunEvent::SteerRefused { reason: reason.clone() });
                }
                handle.checked(checked.ok());
            }
        }
        handle.is_steered()
    }

    /// Accepts no more clarifications, unless one waits. Returns whether it did so.
    pub(crate) async fn try_close(&self, interrupts: Interrupts<'_>) -> bool {
        while !self.is_pending(interrupts).await {
            if interrupts.handle.try_seal() {
                return true;
            }
        }
        false
    }

    async fn check(&self, text: String) -> Result<String, String> {
        if self.log.view(|view| view.thread(None).turn.workflow().is_some()) {
            return Err("this turn runs a workflow, which takes no clarifications".into());
        }
        let message = Message::user(text);
        let mut incoming = Incoming::new(self.log.key(), &message);
        incoming.is_clarification = true;
        let text = check_input(self.plugins, incoming).await?.text();
        if text.trim().is_empty() { Err("a plugin left no text of it".into()) } else { Ok(text) }
    }
}
