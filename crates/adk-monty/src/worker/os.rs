//! Turns the host's answer about a file, a variable or the time into what Python expects.
//!
//! Answers are stored, so they are plain JSON whose meaning follows from the question.

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use monty_types::{
    ExcType, ExtFunctionResult, MontyDate, MontyDateTime, MontyException, MontyFileHandle,
    MontyObject, OsFunctionCall,
};
use serde_json::Value;

use super::value;
use crate::os::plain_text;

/// Returns `None` if `answer` does not fit `call`.
pub(super) fn object(call: OsFunctionCall, answer: &Value) -> Option<MontyObject> {
    let path = |value: &Value| Some(MontyObject::Path(value.as_str()?.into()));
    Some(match call {
        OsFunctionCall::ReadBytes(_) => MontyObject::Bytes(STANDARD.decode(answer.as_str()?).ok()?),
        OsFunctionCall::Resolve(_) | OsFunctionCall::Absolute(_) => path(answer)?,
        OsFunctionCall::Iterdir(_) => {
            MontyObject::List(answer.as_array()?.iter().map(path).collect::<Option<_>>()?)
        }
        OsFunctionCall::Stat(_) => {
            let (int, time) = (|i| answer.get(i)?.as_i64(), |i| answer.get(i)?.as_f64());
            let [mode, inode, device, links, user, group, size] = [0, 1, 2, 3, 4, 5, 6].map(int);
            let [read, written, changed] = [7, 8, 9].map(time);
            monty_types::stat_result(
                mode?, inode?, device?, links?, user?, group?, size?, read?, written?, changed?,
            )
        }
        OsFunctionCall::Open(open) => MontyObject::FileHandle(MontyFileHandle {
            path: answer.as_str()?.into(),
            mode: open.mode,
            position: 0,
        }),
        OsFunctionCall::Getenv(lookup) if answer.is_null() => lookup.default,
        OsFunctionCall::DateToday => {
            let now = civil(answer, 0)?;
            let (month, day) = (now.month() as u8, now.day() as u8);
            MontyObject::Date(MontyDate { year: now.year().into(), month, day })
        }
        OsFunctionCall::DateTimeNow(zone) => {
            let offset_seconds = zone.as_ref().map(|zone| zone.offset_seconds);
            let now = civil(answer, offset_seconds.unwrap_or(0))?;
            MontyObject::DateTime(MontyDateTime {
                year: now.year().into(),
                month: now.month() as u8,
                day: now.day() as u8,
                hour: now.hour() as u8,
                minute: now.minute() as u8,
                second: now.second() as u8,
                microsecond: now.subsec_nanosecond() as u32 / 1000,
                offset_seconds,
                timezone_name: zone.and_then(|zone| zone.name),
            })
        }
        _ => value::object(answer),
    })
}

/// Returns what reading a file of the working folder gives.
pub(super) fn contents(call: &OsFunctionCall, bytes: Vec<u8>) -> ExtFunctionResult {
    if !matches!(call, OsFunctionCall::ReadText(_)) {
        return MontyObject::Bytes(bytes).into();
    }
    match String::from_utf8(bytes) {
        Ok(text) => MontyObject::String(plain_text(text)).into(),
        Err(error) => {
            let message = format!("'utf-8' codec can't decode the file: {error}");
            MontyException::new(ExcType::UnicodeDecodeError, Some(message)).into()
        }
    }
}

fn civil(microseconds: &Value, offset_seconds: i32) -> Option<DateTime> {
    let instant = Timestamp::from_microsecond(microseconds.as_i64()?).ok()?;
    Some(Offset::from_seconds(offset_seconds).ok()?.to_datetime(instant))
}
