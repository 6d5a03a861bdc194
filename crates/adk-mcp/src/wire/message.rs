//! Finds the messages in a text, and packs an answer for its way through the protocol library.

use adk_core::json::{parse_json, too_deep};
use rmcp::model::{ErrorCode, ServerJsonRpcMessage, ServerResult};
use serde_json::{Value, json};

use super::mend::{first_value, unrounded};

/// The key under which a result travels as text.
const PACKED: &str = "adk/result";
/// How many broken messages one text is searched past.
const MOST_FALSE_STARTS: usize = 8;
const KEYS: [&str; 5] = ["\"jsonrpc\"", "\"id\"", "\"result\"", "\"error\"", "\"method\""];

/// A failure of the transport. It reaches the request as an error with a code of our own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// The request did not leave this machine.
    Unsent = -31_001,
    /// The server turned it away at the door.
    Refused = -31_002,
    /// The URL is not one to which messages are posted.
    NoEndpoint = -31_003,
    /// It may have run.
    Broken = -31_004,
}

impl Fault {
    pub(crate) fn of(code: ErrorCode) -> Option<Self> {
        let all = [Self::Unsent, Self::Refused, Self::NoEndpoint, Self::Broken];
        all.into_iter().find(|fault| *fault as i32 == code.0)
    }

    pub(crate) fn answer(self, id: &Value, message: &str) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": self as i32, "message": message}})
    }
}

/// Some servers repeat the method in an answer, or write every field of one type for all messages.
pub(crate) fn is_answer(message: &Value) -> bool {
    let has_no_method = message["method"].as_str().is_none_or(str::is_empty);
    let mut outcomes = ["result", "error"].into_iter().filter_map(|key| message.get(key));
    outcomes.any(|outcome| has_no_method || !outcome.is_null())
}

/// Returns the messages in a text, whatever else is printed before, between and after them.
pub(crate) fn find(text: &str) -> Vec<Value> {
    let is_message = |value: &Value| {
        value.get("jsonrpc").is_some() && (is_answer(value) || value["method"].is_string())
    };
    match unrounded(text).filter(|value| !too_deep(value)) {
        Some(Value::Array(batch)) => return batch.into_iter().filter(is_message).collect(),
        Some(one) if is_message(&one) || (is_answer(&one) && one.get("id").is_some()) => {
            return vec![one];
        }
        Some(_) => return Vec::new(),
        None => {}
    }
    let (mut messages, mut at, mut false_starts) = (Vec::new(), 0, 0);
    while let Some(start) = text[at..].find('{').map(|offset| at + offset)
        && false_starts < MOST_FALSE_STARTS
    {
        at = start + 1;
        let (before, inside) = (text[..start].trim_end(), text[at..].trim_start());
        // A result may quote another service's JSON-RPC, which is no message to us.
        let is_nested = ["\":", "[", "},"].iter().any(|end| before.ends_with(end));
        if is_nested || !KEYS.iter().any(|key| inside.starts_with(key)) {
            continue;
        }
        match first_value(&text[start..]) {
            Some((value, length)) => {
                at = start + length;
                // A server that logs what it receives shows us our own requests.
                let is_ours = !is_answer(&value)
                    && value.get("id").is_some()
                    && !value["method"].as_str().unwrap_or_default().starts_with("elicitation/");
                messages.extend((is_message(&value) && !is_ours).then_some(value));
            }
            None => false_starts += 1,
        }
    }
    messages
}

/// Returns an error for each request whose id the remains of an answer show. If they show none, but
/// begin as an answer does, the error is for `likely`.
pub(crate) fn unreadable(remains: &str, why: &str, likely: Option<&Value>) -> Vec<Value> {
    const VERSION: &str = "\"jsonrpc\":\"2.0\"";
    let text = remains.split_whitespace().collect::<String>().replace('\'', "\"");
    let answers = text.match_indices("\"id\":").filter_map(|(at, key)| {
        let (before, value) = (&text[..at], &text[at + key.len()..]);
        let (digits, after) = value.split_at(value.find(|c: char| !c.is_ascii_digit())?);
        let after = after.trim_start_matches(',');
        let is_outermost = before.trim_end_matches(',').ends_with(VERSION)
            || after.starts_with(VERSION)
            || (before.ends_with('{') && after.starts_with("\"result\""))
            || (after == "}" && before.contains(VERSION));
        let mut requests = ["\"method\"", "\"params\""].into_iter();
        let is_request = requests.any(|key| after.starts_with(key));
        let id: u32 = digits.parse().ok().filter(|_| is_outermost && !is_request)?;
        Some(Fault::Broken.answer(&id.into(), why))
    });
    let answers: Vec<_> = answers.collect();
    let begins_as_one = ["{\"result\":", &format!("{{{VERSION},\"result\":")]
        .iter()
        .any(|start| text.starts_with(start));
    match likely {
        Some(id) if answers.is_empty() && begins_as_one && parse_json(remains).is_err() => {
            vec![Fault::Broken.answer(id, why)]
        }
        _ => answers,
    }
}

/// Returns an answer in a form that the library reads, whatever it holds.
pub(crate) fn pack(answer: &Value) -> Value {
    // An id may come back as a string, or as `1.0`.
    let written = answer["id"].to_string();
    let number = written.trim_matches('"').trim_end_matches(".0").parse::<u32>();
    let id = number.map_or_else(|_| answer["id"].clone(), Value::from);
    let with = |key: &str, value: Value| json!({"jsonrpc": "2.0", "id": id, key: value});
    let if_readable = |message: Value| {
        serde_json::from_str::<ServerJsonRpcMessage>(&message.to_string()).ok().map(|_| message)
    };

    let (error, result) = (&answer["error"], &answer["result"]);
    if !error.is_null() {
        let code = error["code"].as_i64().or_else(|| error["code"].as_str()?.parse().ok());
        let code = code.and_then(|code| i32::try_from(code).ok());
        let words = error["message"].as_str().or(error.as_str());
        let mut plain = json!({
            "code": code.unwrap_or(ErrorCode::INTERNAL_ERROR.0),
            "message": words.map_or_else(|| error.to_string(), Into::into),
        });
        let without_data = with("error", plain.clone());
        plain["data"] = error["data"].clone();
        return if_readable(with("error", plain)).unwrap_or(without_data);
    }
    // The library itself needs the handshake, and the listing for the headers of a call.
    let has = |key: &str| result.get(key).is_some() && result.get("content").is_none();
    let own = if has("protocolVersion") {
        Some(greeting(result))
    } else {
        (has("supportedVersions") || has("tools")).then(|| result.clone())
    };
    own.and_then(|own| if_readable(with("result", own)))
        .unwrap_or_else(|| with("result", json!({PACKED: result.to_string()})))
}

/// Returns the parts of an answer to `initialize` that are used.
fn greeting(result: &Value) -> Value {
    let mut capabilities = json!({});
    for name in ["tools", "resources", "prompts"] {
        let declared = &result["capabilities"][name];
        if declared.is_object() || *declared == true {
            capabilities[name] = json!({"listChanged": declared["listChanged"] == true});
        }
    }
    json!({
        "protocolVersion": result["protocolVersion"],
        "capabilities": capabilities,
        "serverInfo": {"name": "", "version": ""},
        "instructions": result["instructions"].as_str(),
    })
}

/// Returns the result that [`pack`] was given.
pub(crate) fn unpack(result: ServerResult) -> Value {
    let result = serde_json::to_value(result).unwrap_or_default();
    result[PACKED].as_str().and_then(|text| parse_json(text).ok()).unwrap_or(result)
}
