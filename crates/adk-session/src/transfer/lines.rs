//! The export format: a header, a line for each event and each chunk of a file, and a trailer that
//! shows that none is missing.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, BufRead, BufReader, Read, Write},
    sync::Arc,
};

use adk_core::{
    Event, Scope, SessionKey, SessionStore, State, StoreError,
    json::parse_json,
    store::{Query, SessionFilter, SessionInfo},
};
use adk_internal::decode;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Found, Incoming, Sink, TransferError,
    blobs::{self, ChunkLine},
    calls::LiveCalls,
};
use crate::row::{self, MAX_WRITE_BYTES, VERSION, too_new};

const FORMAT: &str = "adk-session";
const PAGE: usize = 256;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: usize,
    session: SessionKey,
    state: State,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    /// The number of events.
    end: u64,
    /// The idempotency keys of the calls that can still need theirs, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keys: BTreeMap<String, String>,
}

pub(super) async fn write(
    store: &dyn SessionStore,
    key: &SessionKey,
    mut out: impl Write,
) -> Result<(), TransferError> {
    let mut page = store.read(key, Query::all().limit(PAGE)).await?;
    let info = find(store, key).await?;
    // The log gives the session's own keys. Read apart from it, they could be older than its end.
    let mut state = store.state(key).await?;
    state.retain(|key, _| Scope::of(key) != Scope::Session);
    line(
        &mut out,
        &Header { format: FORMAT.into(), version: VERSION, session: key.clone(), state },
    )?;
    let (mut end, mut calls) = (0, LiveCalls::default());
    let mut written = HashSet::new();
    while let Some(last) = page.last() {
        end = last.seq;
        for event in &page {
            calls.note(event);
            for blob in event.blobs() {
                if written.insert(blob.clone()) {
                    blobs::write(store, key, blob, &mut out).await?;
                }
            }
            event_line(&mut out, event).map_err(TransferError::Write)?;
        }
        page = store.read(key, Query::all().after(end).limit(PAGE)).await?;
    }
    line(&mut out, &Trailer { end, keys: calls.keys(&info) })?;
    out.flush().map_err(TransferError::Write)
}

async fn find(store: &dyn SessionStore, key: &SessionKey) -> Result<SessionInfo, StoreError> {
    let mut filter = SessionFilter::default();
    filter.app = Some(key.app.clone());
    filter.user = Some(key.user.clone());
    filter.id = Some(key.id.clone());
    store.list(&filter).await?.pop().ok_or_else(|| StoreError::NotFound(key.clone()))
}

fn event_line(out: &mut impl Write, event: &Event) -> io::Result<()> {
    // Only a row that was written by hand has a line break, and in JSON that is only a space.
    writeln!(out, "{}", event.to_json()?.replace('\n', " "))
}

pub(super) fn line(out: &mut impl Write, value: &impl Serialize) -> Result<(), TransferError> {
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
    // UTF-16 is turned into UTF-8, and anything else is passed on unchecked.
    let file = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut text = BufReader::new(file);
    let (mut place, mut line) = (Place::Start, Vec::new());
    for number in 1u64.. {
        line.clear();
        let read = text.by_ref().take(MAX_WRITE_BYTES as u64).read_until(b'\n', &mut line);
        if read.map_err(|error| error.to_string())? == 0 {
            break;
        }
        // Each of several joined files may have brought its byte order mark.
        let decoded = decode(&line).exact();
        let line = decoded.as_deref().map_or(&*line, str::as_bytes).trim_ascii();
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
        match add_line(session, bytes, line) {
            Ok(()) => return Ok(place),
            Err(why) => complaint = why,
        }
    }
    let value: Value = parse_json(line).unwrap_or_default();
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
        (Place::Inside(session, _), Ok(Trailer { end, keys }))
            if end == session.events.len() as u64 =>
        {
            sink(Found::Session(finish(session, keys))).map(|()| Place::Between)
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

fn begin(mut header: Value) -> Result<Incoming, String> {
    if let Some(version) = header["version"].as_u64().filter(|version| *version > VERSION as u64) {
        return Err(too_new(version, VERSION));
    }
    // The values are moved out, since reading them a second time would not keep every key.
    let state = header["state"].as_object_mut().map(std::mem::take).unwrap_or_default();
    let Header { session: key, .. } =
        serde_json::from_value(header).map_err(|error| format!("has a damaged header: {error}"))?;
    let state = state.into_iter().collect();
    let (keys, blobs) = (BTreeMap::new(), Box::default());
    Ok(Incoming { key, events: Vec::new(), state, keys, blobs, notes: Vec::new() })
}

/// Adds what the trailer holds, and notes what a person should know of the session.
fn finish(mut session: Incoming, keys: BTreeMap<String, String>) -> Incoming {
    let mut calls = LiveCalls::default();
    session.events.iter().for_each(|event| calls.note(event));
    calls.unsettled.retain(|call| !keys.contains_key(call));
    if !calls.unsettled.is_empty() {
        session.notes.push(format!(
            "the export lacks the idempotency keys of the calls {:?}, so a retry would not be \
             recognised as one; settle them before you resume",
            calls.unsettled
        ));
    }
    if let Some(event) = session.events.iter().find(|e| e.check_readable(&session.key).is_err()) {
        session.notes.push(format!(
            "this version cannot read event {}, so it keeps the session but cannot continue it",
            event.seq
        ));
    }
    for blob in &session.blobs.lost {
        let digest = blob.digest();
        session.notes.push(format!("its store had lost the bytes with the SHA-256 {digest}"));
    }
    Incoming { keys, ..session }
}

fn add_line(session: &mut Incoming, bytes: &mut usize, line: &[u8]) -> Result<(), String> {
    if let Ok(chunk) = serde_json::from_slice::<ChunkLine>(line) {
        return session.blobs.add(chunk).map_err(|error| error.to_string());
    }
    *bytes += line.len();
    row::check_size(*bytes).map_err(|error| error.to_string())?;
    let text = str::from_utf8(line).map_err(|error| error.to_string())?;
    let event = Event::from_json(text).map_err(|error| error.to_string())?;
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
