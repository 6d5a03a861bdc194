//! The bytes that the model has written, read as text and then perhaps calls.

use adk_core::{
    Message, ModelRequest, ModelResponse, Part, Role, ToolCall,
    model::{Delta, Finish, ToolChoice},
    tool::wire_name,
};

use super::{
    calls::{Call, Grammar, OPEN, State},
    prompt::offered_tools,
};

pub(super) struct Reply {
    names: Vec<String>,
    grammar: Grammar,
    must_call: bool,
    /// The texts that end the reply's text: the stop sequences, and [`OPEN`] if there are tools.
    markers: Vec<String>,
    bytes: Vec<u8>,
    /// How many bytes of the text have gone out as deltas.
    text_shown: usize,
    /// The same for each call's arguments.
    calls_shown: Vec<usize>,
}

/// One reading of some bytes.
struct Reading<'a> {
    text: &'a [u8],
    calls: Vec<Call<'a>>,
    /// This is `None` while the text goes on.
    state: Option<State>,
}

impl Reply {
    pub(super) fn new(request: &ModelRequest) -> Self {
        let tools = offered_tools(request).iter();
        let names: Vec<String> = tools.map(|tool| wire_name(&tool.name).into()).collect();
        let open = (!names.is_empty()).then(|| OPEN.to_owned());
        let must_call = request.tool_choice == ToolChoice::Required && open.is_some();
        let stops = request.settings.stop.iter().filter(|stop| !stop.is_empty() && !must_call);
        Self {
            grammar: Grammar::new(&names),
            names,
            must_call,
            markers: open.into_iter().chain(stops.cloned()).collect(),
            bytes: Vec::new(),
            text_shown: 0,
            calls_shown: Vec::new(),
        }
    }

    /// Tells whether `more` may come next.
    pub(super) fn allows(&self, more: &[u8]) -> bool {
        self.read(&[&self.bytes, more].concat()).state != Some(State::Invalid)
    }

    /// Tells whether the model may end its turn here, which it may not in the middle of a call.
    pub(super) fn may_end(&self) -> bool {
        self.read(&self.bytes).state.is_none()
    }

    /// Tells whether the calls are complete or a stop sequence has appeared.
    pub(super) fn is_complete(&self) -> bool {
        self.read(&self.bytes).state == Some(State::Complete)
    }

    /// Returns the reply with all that is certain to follow, if anything is.
    pub(super) fn foregone(&self) -> Option<String> {
        let mut bytes = self.bytes.clone();
        while let Some(State::Open(forced)) = self.read(&bytes).state
            && !forced.is_empty()
        {
            bytes.extend(forced);
        }
        String::from_utf8(bytes).ok().filter(|text| text.len() > self.bytes.len())
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Takes the reply so far, which extends the last one, and returns what is new and certain.
    pub(super) fn update(&mut self, bytes: Vec<u8>) -> Vec<Delta> {
        let reading = self.read(&bytes);
        let certain = match reading.state {
            Some(_) => reading.text,
            None => whole_characters(self.before_possible_marker(reading.text)),
        };
        let mut deltas = Vec::from_iter(fresh(certain, &mut self.text_shown).map(Delta::Text));
        self.calls_shown.resize(reading.calls.len(), 0);
        for ((_, arguments), shown) in reading.calls.iter().zip(&mut self.calls_shown) {
            deltas.extend(fresh(whole_characters(arguments), shown).map(Delta::Call));
        }
        self.bytes = bytes;
        deltas
    }

    /// Returns the text that was held back, and the response. Unfinished calls are dropped.
    pub(super) fn finish(mut self, finish: Finish) -> (Option<Delta>, ModelResponse) {
        let Reading { text, calls, state } = self.read(&self.bytes);
        let rest = fresh(text, &mut self.text_shown).map(Delta::Text);
        let text = (!text.is_empty()).then(|| Part::Text(String::from_utf8_lossy(text).into()));
        let calls = calls.into_iter().filter(|_| state == Some(State::Complete)).map(|call| {
            Part::Call(ToolCall::new("", &self.names[call.0], String::from_utf8_lossy(call.1)))
        });
        let message = Message::new(Role::Assistant, text.into_iter().chain(calls));
        (rest, ModelResponse::new(message, finish))
    }

    fn read<'a>(&self, bytes: &'a [u8]) -> Reading<'a> {
        if self.must_call && !bytes.starts_with(OPEN.as_bytes()) {
            let rest = OPEN.as_bytes().strip_prefix(bytes);
            let state = rest.map_or(State::Invalid, |rest| State::Open(rest.into()));
            return Reading { text: b"", calls: Vec::new(), state: Some(state) };
        }
        // What has been shown holds no marker, nor the start of one.
        let found = (self.text_shown..bytes.len()).find_map(|at| {
            let marker = self.markers.iter().find(|m| bytes[at..].starts_with(m.as_bytes()))?;
            Some((at, marker))
        });
        match found {
            None => Reading { text: bytes, calls: Vec::new(), state: None },
            Some((at, marker)) if marker == OPEN && !self.names.is_empty() => {
                let (state, calls) = self.grammar.scan(&bytes[at + OPEN.len()..]);
                Reading { text: &bytes[..at], calls, state: Some(state) }
            }
            Some((at, _)) => {
                Reading { text: &bytes[..at], calls: Vec::new(), state: Some(State::Complete) }
            }
        }
    }

    fn before_possible_marker<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let may_start =
            |at: &usize| self.markers.iter().any(|m| m.as_bytes().starts_with(&text[*at..]));
        &text[..(self.text_shown..text.len()).find(may_start).unwrap_or(text.len())]
    }
}

/// Leaves out a last character whose remaining bytes may still come.
fn whole_characters(bytes: &[u8]) -> &[u8] {
    let tail = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &bytes[..bytes.len() - tail]
}

/// Returns what lies after the first `shown` bytes, and counts it as shown.
fn fresh(bytes: &[u8], shown: &mut usize) -> Option<String> {
    let new = bytes.get(*shown..).filter(|new| !new.is_empty())?;
    *shown = bytes.len();
    Some(String::from_utf8_lossy(new).into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use adk_core::ToolSpec;

    use super::*;

    /// Writes `output` a byte at a time, and returns the text deltas, call deltas and message.
    fn write(request: &ModelRequest, output: &str) -> (String, String, Message) {
        let (mut reply, mut deltas) = (Reply::new(request), Vec::new());
        for (at, byte) in output.bytes().enumerate() {
            if !reply.is_complete() {
                assert!(reply.allows(&[byte]), "byte {at} of {output}");
                deltas.extend(reply.update(output.as_bytes()[..=at].into()));
            }
        }
        let (rest, response) = reply.finish(Finish::Stop);
        let (mut text, mut arguments) = (String::new(), String::new());
        for delta in deltas.into_iter().chain(rest) {
            match delta {
                Delta::Text(more) => text += &more,
                Delta::Call(more) => arguments += &more,
                other => panic!("{other:?}"),
            }
        }
        assert_eq!(text, response.message.text());
        (text, arguments, response.message)
    }

    fn with_tool() -> ModelRequest {
        let mut request = ModelRequest::default();
        request.tools =
            Arc::new(vec![Arc::new(ToolSpec::new("mail.send", "", Default::default()))]);
        request
    }

    #[test]
    fn text_before_a_call_is_shown_and_the_markup_is_not() {
        let output = r#"1 < 2 😀<tool_call>[{"name": "mail_send", "arguments": {"to": "Zoë"}}]"#;
        let (text, arguments, message) = write(&with_tool(), output);
        assert_eq!((&*text, &*arguments), ("1 < 2 😀", r#"{"to": "Zoë"}"#));
        assert_eq!(Vec::from_iter(message.calls()), [&ToolCall::new("", "mail_send", arguments)]);
    }

    #[test]
    fn an_unfinished_list_yields_no_calls() {
        let output = r#"<tool_call>[{"name": "mail_send", "arguments": {}}, {"#;
        assert_eq!(write(&with_tool(), output).2.parts(), []);
    }

    #[test]
    fn text_that_only_resembles_a_marker_is_kept() {
        assert_eq!(write(&with_tool(), "a <tool b <tool").0, "a <tool b <tool");
        assert_eq!(write(&ModelRequest::default(), "<tool_call>x").0, "<tool_call>x");
    }

    #[test]
    fn a_stop_sequence_ends_the_text_and_is_left_out() {
        let mut request = with_tool();
        request.settings.stop = vec![String::new(), "END".into()];
        assert_eq!(write(&request, "ENOUGH ENEND more").0, "ENOUGH EN");
    }
}
