//! Puts the calls that wait to the person in a chat.

use adk_core::event::{ApprovalRequest, Coverage, Wait};
use adk_runner::Resume;
use serde_json::Value;

use super::{Chat, keys::Keys};
use crate::{
    answers::{self, by_this_user},
    follow::add_line,
    show::{
        describe, fields::Fields, line::Line, live::Live, screen, style::Tone, terminal, time,
        waits,
    },
};

/// The reason of a call that waits only because its tool always does.
const ROUTINE: &str = "the tool needs approval";

/// Tells whether a call waits for something that the person at the keyboard can give.
pub(super) fn is_for_a_person(request: &ApprovalRequest) -> bool {
    matches!(request.waits_for, Wait::Approval | Wait::Answer)
}

/// Tells whether a standing approval would answer for a call.
fn is_routine(request: &ApprovalRequest) -> bool {
    request.waits_for == Wait::Approval && request.reason == ROUTINE
}

enum Verdict {
    /// With other arguments if they were edited, and for the tool's later calls if it is allowed.
    Yes(Option<Value>, Option<Coverage>),
    No(String),
    Rehearse,
}

impl Chat<'_> {
    /// Asks about each of these calls. Returns nothing if the person backs out.
    pub(super) async fn decide(
        &mut self,
        requests: &[ApprovalRequest],
        live: &mut Live,
    ) -> Option<Resume> {
        // A rehearsal's list has the call at which its script waits.
        let list = requests.iter().find(|request| waits::is_rehearsal(request));
        let requests = list.map_or(requests, std::slice::from_ref);
        let (mut resume, mut allowed) = (by_this_user(), Vec::new());
        for (index, request) in requests.iter().enumerate() {
            let (id, tool) = (&request.call.id, &request.call.name);
            if is_routine(request) && allowed.contains(&tool) {
                continue;
            }
            // A turn that only continues another is the same one to the person.
            if is_routine(request) && self.allowed_for_now.contains(tool) {
                allowed.push(tool);
                resume = resume.approve(id).allow(tool, Coverage::Turn);
                continue;
            }
            live.begin_question(request);
            if request.waits_for == Wait::Answer {
                resume = match self.ask(request).await? {
                    Some(answer) => resume.answer(id, answer),
                    None => resume.deny(id),
                };
                continue;
            }
            resume = match self.approve(requests, index, live).await? {
                Verdict::Rehearse => return Some(Resume::new().rehearse()),
                Verdict::No(reason) if reason.is_empty() => resume.deny(id),
                Verdict::No(reason) => resume.deny_because(id, reason),
                Verdict::Yes(edited, covers) => {
                    if let Some(covers) = covers {
                        allowed.push(tool);
                        self.allowed_for_now
                            .extend((covers == Coverage::Turn).then(|| tool.clone()));
                        resume = resume.allow(tool, covers);
                    }
                    match edited {
                        Some(arguments) => resume.approve_with(id, arguments),
                        None => resume.approve(id),
                    }
                }
            };
        }
        Some(resume)
    }

    /// Asks about one of the calls that wait together.
    async fn approve(
        &mut self,
        all: &[ApprovalRequest],
        index: usize,
        live: &Live,
    ) -> Option<Verdict> {
        let request = all.get(index)?;
        let (can_edit, can_allow) = (request.schema.is_some(), is_routine(request));
        let place = if all.len() > 1 {
            format!(" ({} of {})", index + 1, all.len())
        } else {
            String::new()
        };
        present(&format!("Approval needed{place}"), request, live);
        terminal::show(&choices(request));
        self.set_aside_typing().await;

        let mut edited = None;
        loop {
            let line = self.prompter.read("Run it? [y/n] ", String::new()).await.ok()?;
            let (word, rest) = line.trim().split_once([' ', ',']).unwrap_or((line.trim(), ""));
            match (&*word.to_lowercase(), rest.trim()) {
                ("y" | "yes", "") => return Some(Verdict::Yes(edited, None)),
                ("n" | "no", reason) => return Some(Verdict::No(reason.into())),
                ("t" | "turn", "") if can_allow => {
                    return Some(Verdict::Yes(edited, Some(Coverage::Turn)));
                }
                ("a" | "always", "") if can_allow => {
                    return Some(Verdict::Yes(edited, Some(Coverage::Session)));
                }
                ("p" | "preview" | "r", "") if waits::is_in_a_script(request) => {
                    return Some(Verdict::Rehearse);
                }
                ("p" | "preview", "") => preview(&all[index..], edited.as_ref(), live),
                ("e" | "edit", json) if can_edit && json.starts_with('{') => {
                    match answers::json(json) {
                        Ok(arguments) => return Some(Verdict::Yes(Some(arguments), None)),
                        Err(why) => terminal::say(Tone::Warning, &why),
                    }
                }
                ("e" | "edit", field) if can_edit => {
                    let before =
                        edited.clone().unwrap_or_else(|| describe::arguments(&request.call));
                    match self.edit(&before, field).await {
                        Ok(after) if after == before => {
                            terminal::say(Tone::Quiet, "Nothing changed.")
                        }
                        Ok(after) => {
                            terminal::say(Tone::Warning, "With your changes:");
                            terminal::show(&Fields::of(&after, None).indented());
                            edited = Some(after);
                        }
                        Err(why) => terminal::say(Tone::Warning, &why),
                    }
                }
                _ => terminal::show(&choices(request)),
            }
        }
    }

    /// What was typed before a question could be read must not answer it.
    pub(super) async fn set_aside_typing(&mut self) {
        let Some(keys) = Keys::watch() else { return };
        let typed = keys.take_until_quiet().await;
        if !typed.trim().is_empty() {
            terminal::say(Tone::Quiet, "What you typed ahead does not answer this.");
            add_line(&mut self.draft, typed.trim());
        }
    }
}

/// Shows a call in full, with who makes it and why it waits.
fn present(words: &str, request: &ApprovalRequest, live: &Live) {
    let mut heading = Line::new(Tone::Warning, &format!("{words}: "));
    let is_a_tool = !request.call.name.starts_with("adk.");
    heading.push(Tone::Strong, if is_a_tool { &request.call.name } else { &request.reason });
    if let Some(task) = live.task_of(&request.call.id) {
        heading.push(Tone::Plain, &format!(", for {task}"));
    }
    if is_a_tool && !is_routine(request) {
        heading.push(Tone::Warning, &format!(" ({})", request.reason));
    }
    if let Some(deadline) = request.deadline_ms {
        heading.push(Tone::Quiet, &format!(" until {}", time(deadline)));
    }
    terminal::show(&[vec![heading], waits::details(request)].concat());
}

/// Shows the calls that come after the first of these, or else its exact arguments.
fn preview(requests: &[ApprovalRequest], edited: Option<&Value>, live: &Live) {
    let [current, later @ ..] = requests else { return };
    let later: Vec<_> = later.iter().filter(|it| it.waits_for == Wait::Approval).collect();
    if later.is_empty() {
        terminal::say(Tone::Quiet, "No other call waits. These are its exact arguments:");
        let arguments = edited.cloned().unwrap_or_else(|| describe::arguments(&current.call));
        return terminal::show(&Fields::of(&format!("{arguments:#}").into(), None).indented());
    }
    for request in later {
        present("Then", request, live);
    }
    terminal::say(Tone::Quiet, "The question is still about the first.");
}

/// Lists the keys that answer, in rows that fit.
fn choices(request: &ApprovalRequest) -> Vec<Line> {
    let preview =
        if waits::is_in_a_script(request) { "preview the script's calls" } else { "preview" };
    let all = [
        ("y", "yes", true),
        ("n [WHY]", "no", true),
        ("e", "edit", request.schema.is_some()),
        ("t", "all this turn", is_routine(request)),
        ("a", "always", is_routine(request)),
        ("p", preview, !waits::is_rehearsal(request)),
    ];
    let mut rows: Vec<Line> = Vec::new();
    for (key, meaning, _) in all.into_iter().filter(|(.., is_offered)| *is_offered) {
        let choice = Line::new(Tone::Call, key).and(Tone::Quiet, &format!(" {meaning}"));
        match rows.last_mut().filter(|row| row.width() + 3 + choice.width() <= screen::width()) {
            Some(row) => *row = row.clone().and(Tone::Quiet, " · ").then(&choice),
            None => rows.push(choice),
        }
    }
    rows
}
