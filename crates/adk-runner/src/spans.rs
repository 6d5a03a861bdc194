//! The spans of a run, named and filled as OpenTelemetry's GenAI conventions say.
//!
//! An error is recorded by its kind alone, since its message may quote the conversation.

use std::sync::LazyLock;

use adk_core::{
    Message, Model, ModelError, ModelRequest, ModelResponse, Outcome, Part, SessionKey, Status,
    ToolCall, ToolError, ToolOutput,
    model::{Finish, Usage},
    tool::ToolErrorKind,
};
use serde_json::{Value, json};
use tracing::{Span, field::Empty, info_span};

/// Tells whether `span` takes message content. Other instrumentations read the same variable.
fn takes_content(span: &Span) -> bool {
    static WANTED: LazyLock<bool> = LazyLock::new(|| {
        let value = std::env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let value = value.unwrap_or_default().to_ascii_lowercase();
        matches!(&*value, "true" | "span_only" | "span_and_event")
    });
    !span.is_disabled() && *WANTED
}

pub(crate) fn agent(name: &str, model: &dyn Model, key: &SessionKey) -> Span {
    info_span!(
        "invoke_agent",
        otel.name = format!("invoke_agent {name}"),
        otel.status_code = Empty,
        error.type = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.provider.name = model.provider(),
        gen_ai.agent.name = name,
        gen_ai.conversation.id = key.id,
        adk.status = Empty,
    )
}

/// Without an outcome, the store has failed.
pub(crate) fn agent_ended(span: &Span, outcome: Option<&Outcome>) {
    let Some(outcome) = outcome else { return fail(span, "store") };
    span.record("adk.status", tracing::field::display(outcome.status));
    if let (Status::Failed, Some(reason)) = (outcome.status, outcome.reason) {
        fail(span, &reason.to_string());
    }
}

pub(crate) fn chat(model: &dyn Model, key: &SessionKey, request: &ModelRequest) -> Span {
    let (name, settings) = (model.name(), &request.settings);
    let span = info_span!(
        "chat",
        otel.name = format!("chat {name}").trim_end(),
        otel.kind = "client",
        otel.status_code = Empty,
        error.type = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = model.provider(),
        gen_ai.conversation.id = key.id,
        gen_ai.request.model = Some(name).filter(|name| !name.is_empty()),
        gen_ai.request.stream = true,
        gen_ai.request.temperature = settings.temperature,
        gen_ai.request.top_p = settings.top_p,
        gen_ai.request.seed = settings.seed,
        gen_ai.request.max_tokens = settings.max_output_tokens.map(signed),
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
    );
    if takes_content(&span) {
        let instruction = json!([{"type": "text", "content": request.instruction}]);
        let messages: Value = request.messages.iter().map(message).collect();
        span.record("gen_ai.system_instructions", instruction.to_string());
        span.record("gen_ai.input.messages", messages.to_string());
    }
    span
}

pub(crate) fn chat_ended(span: &Span, answer: Result<&ModelResponse, &ModelError>) {
    let response = match answer {
        Ok(response) => response,
        Err(ModelError::Status { status, .. }) => return fail(span, &status.to_string()),
        Err(ModelError::Timeout(_)) => return fail(span, "timeout"),
        Err(ModelError::Connection(_)) => return fail(span, "connection"),
        Err(ModelError::ContextOverflow { .. }) => return fail(span, "context_overflow"),
        Err(ModelError::Unfinished) => return fail(span, "unfinished"),
        Err(ModelError::Preempted) => return fail(span, "preempted"),
        Err(_) => return fail(span, "_OTHER"),
    };
    let finish = match response.finish {
        Finish::Stop if response.message.calls().next().is_some() => "tool_call",
        Finish::Stop => "stop",
        Finish::Length => "length",
        _ => "content_filter",
    };
    span.record("gen_ai.response.model", response.model.as_deref());
    span.record("gen_ai.response.finish_reasons", finish);
    if let Some(Usage { input_tokens, output_tokens, cached_tokens, .. }) = response.usage {
        span.record("gen_ai.usage.input_tokens", signed(input_tokens));
        span.record("gen_ai.usage.output_tokens", signed(output_tokens));
        span.record("gen_ai.usage.cache_read.input_tokens", signed(cached_tokens));
    }
    if takes_content(span) {
        let mut output = message(&response.message);
        output["finish_reason"] = finish.into();
        span.record("gen_ai.output.messages", json!([output]).to_string());
    }
}

pub(crate) fn tool(call: &ToolCall) -> Span {
    let span = info_span!(
        "execute_tool",
        otel.name = format!("execute_tool {}", call.name),
        otel.status_code = Empty,
        error.type = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.name,
        gen_ai.tool.type = "function",
        gen_ai.tool.call.id = call.id,
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
    );
    if takes_content(&span) {
        span.record("gen_ai.tool.call.arguments", &call.arguments);
    }
    span
}

pub(crate) fn tool_ended(span: &Span, result: &Result<ToolOutput, ToolError>) {
    match result {
        Ok(output) if takes_content(span) => {
            span.record("gen_ai.tool.call.result", output.content.to_string());
        }
        Ok(_) => {}
        Err(error) => match error.kind() {
            ToolErrorKind::Suspended => {}
            ToolErrorKind::Uncertain => fail(span, "uncertain"),
            _ => fail(span, "tool_error"),
        },
    }
}

pub(crate) fn fail(span: &Span, kind: &str) {
    span.record("error.type", kind).record("otel.status_code", "error");
}

/// OpenTelemetry has no unsigned integers, and would export one as text.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn message(message: &Message) -> Value {
    let parts = message.parts().iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({"type": "text", "content": text})),
        Part::Reasoning(text) => Some(json!({"type": "reasoning", "content": text})),
        Part::Call(call) => {
            let arguments = call.parsed_arguments().unwrap_or_else(|_| json!(call.arguments));
            Some(json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}))
        }
        Part::Result(result) => {
            Some(json!({"type": "tool_call_response", "id": result.call, "response": result.content}))
        }
        _ => None,
    });
    json!({"role": message.role(), "parts": parts.collect::<Value>()})
}
