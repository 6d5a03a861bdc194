//! Reads the messages and histories that a client sends.

use std::collections::HashSet;

use adk_core::{
    Event, EventKind, File, Image, Message, Outcome, Part, Role, State, Status,
    event::{Input, Reply},
    file::{Blob, safe_name},
    model::{Finish, IMAGE_TYPES},
};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{fields::Fields, refusal::Refusal};

/// What a `newMessage` asks for.
pub(super) enum Request {
    Say(Vec<Part>),
    /// The parts are function responses.
    Decide(Vec<Fields>),
}

pub(super) fn request(mut message: Fields) -> Result<Request, Refusal> {
    let parts = message.objects("parts")?.into_iter();
    let (answers, parts): (Vec<_>, Vec<_>) = parts.partition(|part| part.has("functionResponse"));
    if answers.is_empty() {
        let mut names = HashSet::new();
        let parts = parts.into_iter().map(|it| part(it, Some(&mut names)));
        parts.collect::<Result<_, _>>().map(Request::Say)
    } else if parts.is_empty() {
        Ok(Request::Decide(answers))
    } else {
        Err(message
            .refuse_field("parts", "Send confirmations and a new message in separate requests"))
    }
}

/// Only a new message may have files, and it gives the `names` of those so far. A picture without
/// a name stays a part of the message.
fn part(mut part: Fields, names: Option<&mut HashSet<String>>) -> Result<Part, Refusal> {
    if let Some(text) = part.optional("text")? {
        let thought = part.optional("thought")? == Some(true);
        return Ok(if thought { Part::Reasoning(text) } else { Part::Text(text) });
    }
    let Some(mut blob) = part.object("inlineData")? else {
        return Err(part.refuse_whole("A part should have `text` or `inlineData`"));
    };
    let (media_type, bytes): (String, _) = (blob.required("mimeType")?, blob.bytes("data")?);
    let name: Option<String> = blob.optional("displayName")?;
    let is_picture = IMAGE_TYPES.contains(&&*media_type);
    if is_picture && bytes.is_empty() {
        return Err(blob.refuse_field("data", "Input should be an image in Base64"));
    } else if is_picture && (name.is_none() || names.is_none()) {
        return Ok(Part::Image(Image::new(media_type, STANDARD.encode(bytes))));
    }
    let Some(names) = names else {
        return Err(
            blob.refuse_field("mimeType", &format!("Input should be one of {IMAGE_TYPES:?}"))
        );
    };
    // A repeated request has to give the same name.
    let name = name.unwrap_or_else(|| format!("upload-{}", &Blob::of(&bytes).digest()[..8]));
    let own = safe_name(&name, &media_type);
    // A browser calls every pasted picture `image.png`.
    let (mut name, mut number) = (own.clone(), names.len());
    while !names.insert(name.clone()) {
        number += 1;
        let (stem, extension) = own.split_at(own.rfind('.').unwrap_or(own.len()));
        name = safe_name(&format!("{stem}-{number}{extension}"), "");
    }
    let file = File::new(name, bytes)?.with_media_type(&media_type);
    if is_picture && !file.is_media() {
        let bytes = file.content().map_or(&[][..], |bytes| bytes);
        return Ok(Part::Image(Image::new(media_type, STANDARD.encode(bytes))));
    } else if media_type == "application/pdf" && !file.is_media() {
        return Err(blob.refuse_field("mimeType", "The data is not of this type"));
    }
    Ok(Part::File(file))
}

/// Turns the `events` that a session is made with into log entries, whose positions are not set.
pub(super) fn history(events: Vec<Fields>) -> Result<Vec<Event>, Refusal> {
    let mut log = Vec::new();
    let mut answer: Option<Answer> = None;
    for mut event in events {
        let state: Option<State> =
            event.object("actions")?.map_or(Ok(None), |mut it| it.optional("stateDelta"))?;
        let state = state.unwrap_or_default();
        let parts =
            event.object("content")?.map_or(Ok(Vec::new()), |mut it| it.objects("parts"))?;
        let parts: Vec<Part> =
            parts.into_iter().map(|it| part(it, None)).collect::<Result<_, _>>()?;
        if parts.is_empty() {
            match &mut answer {
                Some(answer) if !answer.parts.is_empty() => answer.state.extend(state),
                _ => log.push(Event::new(0, EventKind::State).with_state(state)),
            }
        } else if event.required::<String>("author")? == "user" {
            end_turn(&mut log, answer.replace(Answer::default()));
            let input = Input::new(Message::new(Role::User, parts));
            log.push(Event::new(0, EventKind::Input(input)).with_state(state));
        } else if let Some(answer) = &mut answer {
            if matches!(answer.parts.last(), Some(Part::Text(_))) {
                answer.parts.push(Part::Text("\n\n".into()));
            }
            answer.parts.extend(parts);
            answer.state.extend(state);
        } else {
            return Err(event.refuse_whole("A history should start with a message from the user"));
        }
    }
    end_turn(&mut log, answer);
    Ok(log)
}

/// What agents have said and set since the user's last message. It becomes one reply, because many
/// chat templates refuse two in a row.
#[derive(Default)]
struct Answer {
    parts: Vec<Part>,
    state: State,
}

fn end_turn(log: &mut Vec<Event>, answer: Option<Answer>) {
    let Some(Answer { parts, state }) = answer else { return };
    let mut outcome = Outcome::new(Status::Completed);
    if !parts.is_empty() {
        let message = Message::new(Role::Assistant, parts);
        outcome.text = message.text();
        let reply = EventKind::Reply(Reply::new(message, Finish::Stop));
        log.push(Event::new(0, reply).with_state(state));
    }
    log.push(Event::new(0, EventKind::Ended(outcome)));
}
