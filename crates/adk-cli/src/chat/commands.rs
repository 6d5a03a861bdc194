//! The lines that begin with a slash.

use std::path::Path;

use adk_runner::Resume;

use super::Chat;
use crate::{
    answers,
    config::file::nearest,
    failure::{Exit, Failure},
    show::{columns::Table, line::Line, screen, style::Tone, terminal},
};

/// Each command's name, what it takes, and what it does.
pub(super) const COMMANDS: [(&str, &str, &str); 16] = [
    ("/file", "[PATH]", "Attach a file to your next message, or list the files"),
    ("/detach", "", "Take the attached files off again"),
    ("/undo", "[TURNS]", "Take back the last turn. What its calls did stays"),
    ("/new", "[ID]", "Begin a new session"),
    ("/sessions", "[ID|WORDS]", "List your sessions, open one, or search them"),
    ("/show", "[TURN]", "Print the last turn, with its calls in full"),
    ("/compact", "", "Summarise what the model sees, to make room"),
    ("/model", "[NAME]", "Show the model, or change it"),
    ("/tools", "[NAME]", "List the tools, or describe one"),
    ("/workflow", "[NAME TEXT]", "List the workflows, or run one"),
    ("/cost", "", "Show the session's tokens and their cost"),
    ("/resume", "", "Go on with a turn that waits or was interrupted"),
    ("/settle", "CALL=happened", "Say that an uncertain call happened, or =not-happened"),
    ("/withdraw", "TOOL", "Ask again about a tool that you always allowed"),
    ("/help", "", "Show this"),
    ("/exit", "", "Leave, as Ctrl-D does"),
];

const KEYS: &str = "\
Tab completes a command. Alt-Enter, or \\ and then Enter, begins a new line. Type while a turn runs \
to steer it. Ctrl-C cancels the turn and keeps the session.";

/// What follows a line.
pub(super) enum Flow {
    Stay,
    /// A turn has run, and ended like this.
    Turn(Exit),
    Leave,
}

/// Returns the name and the argument of a line that is meant as a command. A message may well begin
/// with a path, or else with a space.
pub(super) fn split(line: &str) -> Option<(&str, &str)> {
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_word = name.strip_prefix('/')?.chars().all(|c| c.is_ascii_alphabetic() || c == '?');
    let is_known = COMMANDS.iter().any(|(known, ..)| *known == name);
    let is_about_a_folder = !argument.trim().is_empty() && Path::new(name).exists();
    (is_known || (is_word && !is_about_a_folder)).then_some((name, argument.trim()))
}

impl Chat<'_> {
    pub(super) async fn obey(&mut self, name: &str, argument: &str) -> Result<Flow, Failure> {
        match (name, argument) {
            ("/exit" | "/quit", "") => return Ok(Flow::Leave),
            ("/resume", "") => return Ok(self.resume(Resume::new(), true).await),
            ("/settle", verdict) => match answers::settlement(verdict) {
                Ok((call, happened)) => {
                    return Ok(self.resume(Resume::new().settle(call, happened), false).await);
                }
                Err(why) => terminal::say(Tone::Warning, &format!("After /settle, {why}.")),
            },
            ("/file", "") => self.list_files().await?,
            ("/file", path) => self.attach(path)?,
            ("/detach", "") => self.detach(),
            ("/undo", turns) => self.undo(number(name, turns)?.unwrap_or(1)).await?,
            ("/new", id) => self.begin_session(id).await?,
            ("/sessions", "") => self.list_sessions().await?,
            ("/sessions", which) => self.open_or_search(which).await?,
            ("/show", turn) => self.show_turn(number(name, turn)?).await?,
            ("/compact", "") => self.compact().await?,
            ("/model", "") => self.list_models().await,
            ("/model", model) => self.change_model(model).await?,
            ("/tools", "") => self.list_tools().await?,
            ("/tools", tool) => self.describe_tool(tool).await?,
            ("/workflow", "") => self.list_workflows(),
            ("/workflow", which) => return self.run_workflow(which).await,
            ("/cost", "") => self.show_cost().await?,
            ("/withdraw", tool) if !tool.is_empty() => self.withdraw(tool).await,
            ("/help" | "/?" | "/", _) => help(),
            _ => terminal::say(Tone::Warning, &complaint(name)),
        }
        Ok(Flow::Stay)
    }
}

fn number(command: &str, text: &str) -> Result<Option<usize>, Failure> {
    match text.parse() {
        _ if text.is_empty() => Ok(None),
        Ok(number @ 1..) => Ok(Some(number)),
        _ => Err(Failure::usage(format!("{command} takes a number from 1 on, not {text:?}"))),
    }
}

fn complaint(name: &str) -> String {
    match COMMANDS.iter().find(|(known, ..)| *known == name) {
        Some((_, "", _)) => format!("{name} takes nothing after it."),
        Some((_, takes, _)) => format!("Write {name} {takes}."),
        None => {
            let near = nearest(name, COMMANDS.iter().map(|(known, ..)| *known));
            let advice =
                near.map_or("/help lists them.".into(), |it| format!("Did you mean {it}?"));
            format!("{name} is no command. {advice} To send it, put a space before it.")
        }
    }
}

fn help() {
    let row = |(name, takes, does): &(&str, &str, &str)| {
        let usage = Line::new(Tone::Call, name).and(Tone::Quiet, format!(" {takes}").trim_end());
        vec![usage, Line::new(Tone::Plain, does)]
    };
    let table = Table { rows: COMMANDS.iter().map(row).collect(), ..Table::default() };
    terminal::show(&table.lines(screen::width()));
    terminal::say(Tone::Plain, &format!("\n{KEYS}"));
}
