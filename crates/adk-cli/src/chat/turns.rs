//! One turn of a chat, through all its pauses.

use adk_core::event::ApprovalRequest;
use adk_runner::{Input, Resume, Run};

use super::{Chat, approvals::is_for_a_person, commands::Flow};
use crate::{
    advice::{self, CONTINUE},
    failure::{Exit, Failure},
    follow::{Ending, Follower, add_line, sleep_until},
    show::{style::Tone, terminal, waits},
};

const STILL_WAITS: &str = "The turn still waits. /resume asks again.";

impl Chat<'_> {
    /// Sends a message with the attached files. If it is refused, they stay for the next one.
    pub(super) async fn send(&mut self, mut input: Input) -> Flow {
        for file in &self.attached {
            input = input.file(file.clone());
        }
        let mut follower = self.follower();
        let sent = async {
            let ending = self.follow(&mut follower, self.session.run(input)).await?;
            if ending.took_input {
                self.attached.clear();
            }
            self.see_through(follower, ending, false).await
        };
        let exit = sent.await.unwrap_or_else(Failure::report);
        if !self.attached.is_empty() {
            terminal::say(Tone::Quiet, "Your files are still attached. /detach takes them off.");
        }
        Flow::Turn(exit)
    }

    pub(super) async fn resume(&mut self, resume: Resume, asks_about_pending: bool) -> Flow {
        let resumed = async {
            let mut follower = self.follower();
            let ending = self.follow(&mut follower, self.session.resume(resume)).await?;
            self.see_through(follower, ending, asks_about_pending).await
        };
        Flow::Turn(resumed.await.unwrap_or_else(Failure::report))
    }

    fn follower(&self) -> Follower {
        let hint = if self.has_person { "type to steer, Ctrl-C cancels" } else { "Ctrl-C cancels" };
        Follower::new(&self.setup, hint)
    }

    async fn follow(&mut self, follower: &mut Follower, run: Run) -> Result<Ending, Failure> {
        let typing = self.prompter.during_turn();
        follower.follow(&self.setup, self.store, run, typing, &mut self.draft).await
    }

    /// Goes on with a turn for as long as it sleeps, or the person answers what it waits for.
    async fn see_through(
        &mut self,
        mut follower: Follower,
        mut ending: Ending,
        mut asks_about_pending: bool,
    ) -> Result<Exit, Failure> {
        let mut asked = Vec::new();
        loop {
            if let Some(due_ms) = ending.wakes_at()
                && sleep_until(due_ms).await?
            {
                ending = self.follow(&mut follower, self.session.resume(Resume::new())).await?;
                continue;
            }
            if let Ok(outcome) = &ending.outcome
                && !(self.has_person && outcome.waiting.iter().any(is_for_a_person))
            {
                follower.live.sum_up(None, outcome);
            }
            if !self.has_person {
                // A piped line was written before the call was seen, so it cannot approve it.
                return Ok(advice::explain(&self.setup, self.key(), ending));
            }
            let ran_out = ending.ran_out();
            let (exit, requests) = report(ending, std::mem::take(&mut asks_about_pending));
            // An answer that was refused has changed nothing, so the same is asked again.
            if exit != Exit::Usage {
                asked = requests;
            }
            let run = if !asked.is_empty() {
                match self.decide(&asked, &mut follower.live).await {
                    Some(decisions) => self.session.resume(decisions),
                    None if self.prompter.was_signalled() => return Ok(Exit::Cancelled),
                    None => {
                        let warning = self.fate_of_what_waits();
                        terminal::say(Tone::Plain, &format!("{STILL_WAITS}{warning}"));
                        return Ok(Exit::Waiting);
                    }
                }
            } else if ran_out && self.wants_more().await {
                follower = self.follower();
                self.session.run(CONTINUE)
            } else {
                return Ok(exit);
            };
            ending = self.follow(&mut follower, run).await?;
        }
    }

    /// Returns the sentence that follows word of a waiting call, with its space.
    pub(super) fn fate_of_what_waits(&self) -> &'static str {
        if self.setup.config.agent.keep_waiting { "" } else { " A new message drops what waits." }
    }

    /// Asks whether to go on in a new turn. Other words than yes and no begin the next message.
    async fn wants_more(&mut self) -> bool {
        self.set_aside_typing().await;
        let Ok(line) = self.prompter.read("Continue? [Y/n] ", String::new()).await else {
            return false;
        };
        match &*line.trim().to_lowercase() {
            "" | "y" | "yes" => return true,
            "n" | "no" => {}
            _ => add_line(&mut self.draft, line.trim()),
        }
        false
    }
}

/// Says how a run ended, and returns what the person is to be asked about.
fn report(ending: Ending, asks_about_pending: bool) -> (Exit, Vec<ApprovalRequest>) {
    let (mut requests, pending) = (ending.waiting().to_vec(), ending.pending().to_vec());
    let broke_off = ending.took_input && ending.outcome.is_err();
    let can_be_tried_again = ending.can_be_tried_again();
    let exit = advice::report(ending, "/settle");
    if exit == Exit::Cancelled {
        terminal::say(Tone::Quiet, "/resume goes on with it. A new message drops what is left.");
    } else if broke_off {
        terminal::say(Tone::Quiet, "/resume tries again, and /model changes the model.");
    } else if can_be_tried_again {
        terminal::say(Tone::Quiet, "/resume tries again. A new message gives the turn up.");
    }
    if asks_about_pending {
        requests.extend(pending);
    } else if !pending.is_empty() {
        terminal::say(Tone::Quiet, "An earlier turn still waits. /resume shows for what.");
    }
    for request in requests.extract_if(.., |request| !is_for_a_person(request)) {
        terminal::say(Tone::Plain, &format!("Waiting for {}", waits::heading(&request)));
    }
    (exit, requests)
}
