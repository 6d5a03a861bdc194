//! What a model is told about this Python: in advance, and when it stumbles.

use std::fmt::{Display, Write};

use adk_core::code::Access;
use monty_types::{ExcType, MontyException};

use crate::{grants::Grants, signature::Signature};

/// Kept short, because small models stop calling a tool whose description is long.
pub(crate) fn snippet(grants: &Grants, persistent: bool) -> String {
    let mut text = String::from("Returns what is printed and the last expression. ");
    text +=
        if persistent { "Variables persist between calls. " } else { "Each call starts afresh. " };
    text += "A Python subset: no inheritance, yield or third-party packages. ";
    text += "open() attached files by name.";
    for (mount, _) in &grants.mounts {
        let access = if mount.access == Access::ReadWrite { "writable" } else { "read-only" };
        let _ = write!(text, " Folder {} is {access}.", mount.path);
    }
    if !grants.environment.is_empty() {
        let names: Vec<_> = grants.environment.keys().map(String::as_str).collect();
        let _ = write!(text, " os.getenv has {}.", names.join(", "));
    }
    if !grants.functions.is_empty() {
        text.push('\n');
        text += &Signature::describe(grants.functions.iter().map(|function| &function.signature));
    }
    text
}

pub(crate) const NOT_AWAITED: &str = "never awaited and did not run";

pub(crate) fn not_awaited(name: impl Display, calls: usize) -> String {
    let what = match calls {
        1 => format!("The call of {name} was"),
        _ => format!("{calls} calls, starting with {name}, were"),
    };
    format!("{what} {NOT_AWAITED}. Write `await {name}(...)`.")
}

/// Suggests a way around an error that CPython would not have raised, or a missing `await`.
pub(crate) fn hint(error: &MontyException) -> Option<String> {
    let says = |words| error.message().is_some_and(|message| message.contains(words));
    let unsupported = error.exc_type() == ExcType::NotImplementedError
        && (says("monty") || says("not supported"));
    let advice = match error.exc_type() {
        _ if unsupported && says("inherit") => {
            "there is no inheritance here. Use plain classes, and built-in exceptions."
        }
        _ if unsupported && says("yield") => "there is no yield here. Build and return a list.",
        _ if unsupported && says("del") => "del takes only items and slices here. Assign None.",
        _ if unsupported => "this Python is a subset. Write it in a simpler way.",
        ExcType::TypeError if says("for %: 'str'") => "use an f-string here.",
        ExcType::TypeError if says("argument is not") && says("supported") => {
            "leave that argument out here."
        }
        ExcType::TypeError if says("'_io.") && says("not iterable") => {
            "open the file again, or loop over .readlines() here."
        }
        ExcType::UnicodeDecodeError if says("codec") => {
            "name the encoding. Text from Excel or Windows often needs encoding='cp1252'."
        }
        ExcType::PermissionError if says("denied: '") => {
            "a session's files are opened by name alone. Other folders exist only if the tool's \
            description names them."
        }
        ExcType::FileNotFoundError if says("directory: '") && !says("directory: '/") => {
            "os.listdir() gives the names of the files."
        }
        ExcType::ImportError => "modules here have only their common members.",
        ExcType::AttributeError if says("module") => "modules here have only their common members.",
        ExcType::TypeError | ExcType::AttributeError if says("coroutine") => {
            "a call is missing its `await`."
        }
        _ => return None,
    };
    Some(format!("Hint: {advice}"))
}
