//! Responses in which a model meant to call a tool, and failed to. Each gets feedback, and counts
//! as a response without a valid call. None is ever run.

use adk_core::{
    Message, ModelRequest, Role,
    event::Reply,
    model::{Counting, Finish, TokenCount},
};

/// How chat templates open and close a call. A model may stop before the closing tag.
const CALL_MARKS: [(&str, &[&str]); 3] = [
    ("<tool_call>", &["</tool_call>", "</function>", "}"]),
    ("<function=", &["</function>", "}"]),
    ("[TOOL_CALLS]", &["]", "}"]),
];

/// Returns the reply that stands for a call that the model's server could not read.
pub(super) fn unreadable_call(request: &ModelRequest, why: &str) -> Reply {
    let why = why.trim_end_matches('.');
    let mut reply = Reply::new(Message::new(Role::Assistant, []), Finish::Stop);
    reply.admitted = Some(TokenCount::new(request.estimated_tokens(), Counting::Estimated));
    reply.rejected = Some(format!(
        "[Your tool call could not be read, and was not run: {why}. Call again, with valid JSON.]"
    ));
    reply.malformed = true;
    reply
}

/// Rejects a reply that is nothing but a call written as text.
pub(super) fn reject_call_in_text(request: &ModelRequest, reply: &mut Reply) {
    if request.tools.is_empty()
        || reply.finish != Finish::Stop
        || reply.message.calls().next().is_some()
    {
        return;
    }
    let text = reply.message.text();
    let is_call = |(open, closes): &(&str, &[&str])| {
        text.trim().starts_with(open) && closes.iter().any(|close| text.trim().ends_with(close))
    };
    if CALL_MARKS.iter().any(is_call) {
        let feedback = "[You wrote a tool call as text, so it was not run. Call the tool properly, \
                        with valid JSON, or answer in words.]";
        (reply.rejected, reply.malformed) = (Some(feedback.into()), true);
    }
}
