//! The prompt of `adk run`: its words, and standard input where a dash stands for that.

use std::io::{self, IsTerminal};

use adk_core::{File, file::safe_name};

use crate::{
    config::text,
    failure::Failure,
    show::{style::Tone, terminal},
};

pub(crate) const LIMIT_MIB: u64 = 32;

pub(crate) struct Prompt {
    pub(crate) text: String,
    /// Standard input, if that is a picture or a PDF.
    pub(crate) file: Option<File>,
    pub(crate) has_read_input: bool,
}

impl Prompt {
    pub(crate) fn of(words: &[String]) -> Result<Self, Failure> {
        let (before, after, has_read_input) = match words {
            [before @ .., dash] if dash == "-" => (before.join(" "), String::new(), true),
            [dash, after @ ..] if dash == "-" => (String::new(), after.join(" "), true),
            words => (words.join(" "), String::new(), false),
        };
        let (input, file) = if has_read_input { read_input()? } else { Default::default() };
        if input.trim().is_empty() && file.is_none() {
            // This usually means that a piped command failed.
            if has_read_input && words.len() > 1 {
                return Err(Failure::usage("`-` stands for standard input, which is empty"));
            } else if before.trim().is_empty() {
                let example = "adk run \"What is 17 to the power of 9?\"";
                let why = format!("the prompt is empty; ask something, as in {example}");
                return Err(Failure::usage(why));
            }
        }
        let parts: Vec<_> =
            [before, input, after].into_iter().filter(|it| !it.is_empty()).collect();
        Ok(Self { text: parts.join("\n\n"), file, has_read_input })
    }
}

fn read_input() -> Result<(String, Option<File>), Failure> {
    if io::stdin().is_terminal() {
        terminal::note(Tone::Quiet, "Type the prompt, and end it with Ctrl-D.");
    }
    let unreadable = |why| Failure::usage(format!("cannot read the prompt: {why}"));
    let bytes =
        text::read_bytes(io::stdin(), LIMIT_MIB).map_err(|it| unreadable(it.to_string()))?;
    let kind = File::new("stdin", bytes[..bytes.len().min(64)].to_vec())?;
    if kind.is_media() {
        return Ok((String::new(), Some(File::new(safe_name("stdin", kind.media_type()), bytes)?)));
    }
    let text = text::decode(&bytes, "standard input")
        .ok_or_else(|| unreadable("it is not text; attach such a file with --file PATH".into()))?;
    Ok((text.trim_end_matches(['\r', '\n']).into(), None))
}

/// Warns if data waits in a pipe or a file on standard input, and tells whether it does. It is not
/// read unasked, since it may be meant for the loop or the program that started this one.
pub(crate) fn warn_of_unread_input() -> bool {
    #[cfg(unix)]
    if !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|it| it > 0)
    {
        let warning = "warning: standard input has data, which is not sent; add `-` to the prompt \
                       to send it, as in: adk run Summarise -";
        terminal::note(Tone::Warning, warning);
        return true;
    }
    false
}
