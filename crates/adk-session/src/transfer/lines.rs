//! The export format: a header, one event a line, and a trailer that shows that none is missing.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read, Write},
    sync::Arc,
};

use adk_core::{Event, Scope, SessionKey, SessionStore, State, store::Query};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Found, Incoming, Sink, TransferError};
use crate::row::{self, MAX_WRITE_BYTES, too_new};

const FORMAT: &str = "adk-session";
const VERSION: usize = 1;
const PAGE: usize = 256;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: usize,
    session: SessionKey,
    state: State,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trailer {
    /// The number of events.
    end: u64,
}

pub(super) async fn write(
    store: &dyn SessionStore,
    key: &SessionKey,
    mut out: impl Write,
) -> Result<(), TransferError> {
    let mut page = store.read(key, Query::all().limit(PAGE)).await?;
    // The log gives the session's own keys. Read apart from it, they could be older than its end.
    let mut state = store.state(key).await?;
    state.retain(|key, _| Scope::of(key) != Scope::Session);
    line(
        &mut out,
        &Header { format: FORMAT.into(), version: VERSION, session: key.clone(), state },
    )?;
    let mut end = 0;
    while let Some(last) = page.last() {
        end = last.seq;
        page.iter().try_for_each(|event| line(&mut out, event))?;
        page = store.read(key, Query::all().after(end).limit(PAGE)).await?;
    }
    line(&mut out, &Trailer { end })?;
    out.flush().map_err(TransferError::Write)
}

fn line(out: &mut impl Write, value: &impl Serialize) -> Result<(), TransferError> {
    let written = serde_json::to_writer(&mut *out, value).map_err(io::Error::from);
    written.and_then(|()| out.write_all(b"\n")).map_err(TransferError::Write)
}

/// Where the reader is.
enum Place {
    /// Before the first header.
    Start,
    /// In a session, of which this many bytes have been read.
    Inside(Incoming, usize),
    Between,
    /// In a session that has been given up.
    Skipping,
}

pub(super) fn read(file: impl Read + 'static, sink: Sink<'_>) -> Result<(), String> {
    let mut text = decode(BufReader::new(file)).map_err(|error| error.to_string())?;
    let (mut place, mut line) = (Place::Start, Vec::new());
    for number in 1u64.. {
        line.clear();
        let read = text.by_ref().take(MAX_WRITE_BYTES as u64).read_until(b'\n', &mut line);
        if read.map_err(|error| error.to_string())? == 0 {
            break;
        }
        // Each of several joined files may have brought its byte order mark.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !line.is_empty() {
            place = step(place, line, number, sink)?;
        }
    }
    match place {
        Place::Start => Err("it is empty".into()),
        Place::Inside(session, _) => sink(cut_short(&session)),
        Place::Between | Place::Skipping => Ok(()),
    }
}

fn step(mut place: Place, line: &[u8], number: u64, sink: Sink<'_>) -> Result<Place, String> {
    let mut complaint = "it is not a part of any session".to_owned();
    if let Place::Inside(session, bytes) = &mut place {
        match add_event(session, bytes, line) {
            Ok(()) => return Ok(place),
            Err(why) => complaint = why,
        }
    }
    let value: Value = serde_json::from_slice(line).unwrap_or_default();
    if value["format"] == FORMAT {
        if let Place::Inside(session, _) = &place {
            sink(cut_short(session))?;
        }
        return match (begin(value), place) {
            (Ok(session), _) => Ok(Place::Inside(session, 0)),
            (Err(why), Place::Start) => Err(format!("it {why}")),
            (Err(why), _) => give_up(format!("the export at line {number} {why}"), sink),
        };
    }
    match (place, Trailer::deserialize(&value)) {
        (Place::Start, _) => {
            Err("it is neither an export of a session nor a google-adk database".into())
        }
        (Place::Inside(session, _), Ok(Trailer { end })) if end == session.events.len() as u64 => {
            sink(Found::Session(session)).map(|()| Place::Between)
        }
        (Place::Inside(session, _), Ok(_)) => sink(cut_short(&session)).map(|()| Place::Between),
        (Place::Inside(Incoming { key, .. }, _), Err(_)) => {
            give_up(format!("{key}: line {number} cannot be used: {complaint}"), sink)
        }
        (Place::Between, _) => give_up(format!("line {number} cannot be used: {complaint}"), sink),
        (Place::Skipping, Ok(_)) => Ok(Place::Between),
        (Place::Skipping, Err(_)) => Ok(Place::Skipping),
    }
}

fn begin(header: Value) -> Result<Incoming, String> {
    if let Some(version) = header["version"].as_u64().filter(|version| *version > VERSION as u64) {
        return Err(too_new(version, VERSION));
    }
    let Header { session: key, state, .. } =
        serde_json::from_value(header).map_err(|error| format!("has a damaged header: {error}"))?;
    Ok(Incoming { key, events: Vec::new(), state, notes: Vec::new() })
}

fn add_event(session: &mut Incoming, bytes: &mut usize, line: &[u8]) -> Result<(), String> {
    *bytes += line.len();
    row::check_size(*bytes).map_err(|error| error.to_string())?;
    let event: Event = serde_json::from_slice(line).map_err(|error| error.to_string())?;
    let expected = session.events.len() as u64 + 1;
    if event.seq != expected {
        return Err(format!("it has event {}, where event {expected} should be", event.seq));
    }
    // This drops any `temp:` key.
    let state = event.state().clone();
    session.events.push(Arc::new(event.with_state(state)));
    Ok(())
}

fn cut_short(Incoming { key, .. }: &Incoming) -> Found {
    Found::Unusable(format!("{key}: its export is cut short; export it again"))
}

fn give_up(why: String, sink: Sink<'_>) -> Result<Place, String> {
    sink(Found::Unusable(why)).map(|()| Place::Skipping)
}

/// Returns the text as UTF-8. Windows PowerShell saves redirected output as UTF-16.
fn decode(mut file: impl BufRead + 'static) -> io::Result<Box<dyn BufRead>> {
    let unit = match file.fill_buf()? {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return Ok(Box::new(file)),
    };
    let mut bytes = Vec::new();
    file.take(MAX_WRITE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_WRITE_BYTES {
        return Err(io::Error::other("it is too large to read as UTF-16; save it as UTF-8"));
    }
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    let text: Result<String, _> = char::decode_utf16(units).collect();
    Ok(Box::new(Cursor::new(text.map_err(io::Error::other)?)))
}
