//! Puts the calls that wait to the person in a chat.

use adk_core::event::{ApprovalRequest, Coverage, Wait};
use adk_runner::Resume;

use super::{Chat, keys::Keys};
use crate::{
    answers::{self, by_this_user},
    follow::add_line,
    show::{
        terminal::{self, Tone},
        waits,
    },
};

const CHOICES: &str = "Or: n REASON, e JSON to run it with other arguments, a to always allow it";

/// Tells whether a call waits for something that the person at the keyboard can give.
pub(super) fn is_for_a_person(request: &ApprovalRequest) -> bool {
    matches!(request.waits_for, Wait::Approval | Wait::Answer)
}

impl Chat<'_> {
    /// Asks about each of these calls. Returns nothing if the person backs out.
    pub(super) async fn decide(&mut self, requests: &[ApprovalRequest]) -> Option<Resume> {
        // A rehearsal's list has the call at which its script waits.
        let list = requests.iter().find(|request| waits::is_rehearsal(request));
        let mut resume = by_this_user();
        for request in list.map_or(requests, std::slice::from_ref) {
            resume = match request.waits_for {
                Wait::Answer => self.answer(request, resume).await?,
                _ => match self.approve(request, resume).await? {
                    Some(resume) => resume,
                    None => return Some(Resume::new().rehearse()),
                },
            };
        }
        Some(resume)
    }

    /// Adds the person's decision, unless they want a rehearsal first.
    async fn approve(
        &mut self,
        request: &ApprovalRequest,
        resume: Resume,
    ) -> Option<Option<Resume>> {
        let (id, tool, reason) = (&request.call.id, &request.call.name, &request.reason);
        let (reason, call) = (terminal::one_line(reason), waits::call(request));
        terminal::note(Tone::Warning, &format!("Approval needed ({reason}): {call}"));
        let (is_a_tool, can_rehearse) = (request.schema.is_some(), waits::is_in_a_script(request));
        if is_a_tool {
            let rehearse = if can_rehearse { ", r to rehearse the script" } else { "" };
            terminal::note(Tone::Quiet, &format!("{CHOICES}{rehearse}."));
        }
        self.set_aside_typing().await;
        loop {
            let line = self.prompter.read("Run it? [y/n] ", String::new()).await.ok()?;
            let (word, rest) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
            return Some(Some(match (&*word.to_lowercase(), rest.trim()) {
                ("y" | "yes", "") => resume.approve(id),
                ("n" | "no", "") => resume.deny(id),
                ("n" | "no", reason) => resume.deny_because(id, reason),
                ("a", "") if is_a_tool => resume.approve(id).allow(tool, Coverage::Session),
                ("r", "") if can_rehearse => return Some(None),
                ("e", arguments) if is_a_tool => match answers::json(arguments) {
                    Ok(arguments) => resume.approve_with(id, arguments),
                    Err(why) => {
                        terminal::note(Tone::Warning, &why);
                        continue;
                    }
                },
                _ => continue,
            }));
        }
    }

    async fn answer(&mut self, request: &ApprovalRequest, resume: Resume) -> Option<Resume> {
        terminal::note(Tone::Warning, &format!("A question for you:{}", waits::question(request)));
        self.set_aside_typing().await;
        loop {
            let line = self.prompter.read("Answer, or /skip: ", String::new()).await.ok()?;
            let answer = match line.trim() {
                "" => continue,
                "/skip" => return Some(resume.deny(&request.call.id)),
                text if waits::takes_text(request) => Ok(text.into()),
                text => answers::json(text),
            };
            match answer {
                Ok(answer) => return Some(resume.answer(&request.call.id, answer)),
                Err(why) => terminal::note(Tone::Warning, &why),
            }
        }
    }

    /// What was typed before a question could be read must not answer it.
    async fn set_aside_typing(&mut self) {
        let Some(keys) = Keys::watch() else { return };
        let typed = keys.take_until_quiet().await;
        if !typed.trim().is_empty() {
            terminal::note(Tone::Quiet, "What you typed ahead does not answer this.");
            add_line(&mut self.draft, typed.trim());
        }
    }
}
