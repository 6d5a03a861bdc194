//! Compares the chat routes' requests with those that google-adk sent through LiteLLM.

use std::{path::Path, sync::Arc};

use adk_core::{
    Image, Message, Model, ModelRequest, Part, Role, ToolCall, ToolResult, ToolSpec,
    model::ToolChoice,
};
use adk_tests::{
    routes::Kind,
    server::{Reply, Server},
};
use serde_json::Value;

use crate::{Checked, Tally, ensure, items, read_json, text};

pub(crate) async fn run(file: &Path) -> Checked<Tally> {
    let mut tally = Tally::new("LiteLLM requests");
    for (name, case) in read_json(file)?.as_object().into_iter().flatten() {
        let steps = items(&case["llm_requests"]).iter().zip(items(&case["bodies"]));
        for (step, (input, expected)) in steps.enumerate() {
            tally.record(&format!("{name}, step {step}"), compare(input, expected).await);
        }
    }
    Ok(tally)
}

async fn compare(input: &Value, expected: &Value) -> Checked {
    let expected = normalised(expected.clone());
    for kind in Kind::CHAT {
        let server = Server::start([Reply::text("Hello")]);
        let route = kind.builder(&server.url(), text(&expected["model"])).build()?;
        route.respond(request(input)).await?;
        let sent = normalised(server.requests().remove(0).body);
        ensure(sent == expected, format!("{kind:?} sent {sent}, and not {expected}"))?;
    }
    Ok(())
}

/// Parses arguments and results, and gives the limit on output one of its two names. LiteLLM
/// leaves out the content of a message that has only calls, which some templates need.
fn normalised(mut body: Value) -> Value {
    let parse =
        |value: &mut Value| *value = serde_json::from_str(text(value)).unwrap_or(value.take());
    for message in body["messages"].as_array_mut().into_iter().flatten() {
        if message["role"] == "tool" {
            parse(&mut message["content"]);
        }
        if message["content"].is_null() {
            message["content"] = "".into();
        }
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        calls.into_iter().flatten().for_each(|call| parse(&mut call["function"]["arguments"]));
    }
    if let Some(limit) = body.as_object_mut().and_then(|body| body.remove("max_completion_tokens"))
    {
        body["max_tokens"] = limit;
    }
    body
}

fn request(input: &Value) -> ModelRequest {
    let config = &input["config"];
    let mut request = ModelRequest::new(items(&input["contents"]).iter().map(message));
    request.instruction = text(&config["system_instruction"]).into();
    let tools =
        items(&config["tools"]).iter().flat_map(|tool| items(&tool["function_declarations"]));
    let tools = tools.map(|tool| {
        let schema = tool["parameters_json_schema"].clone();
        Arc::new(ToolSpec::new(text(&tool["name"]), text(&tool["description"]), schema))
    });
    request.tools = Arc::new(tools.collect());
    request.tool_choice = match text(&config["tool_config"]["function_calling_config"]["mode"]) {
        "ANY" => ToolChoice::Required,
        "NONE" => ToolChoice::None,
        _ => ToolChoice::Auto,
    };
    let settings = &mut request.settings;
    settings.temperature = config["temperature"].as_f64();
    settings.top_p = config["top_p"].as_f64();
    settings.max_output_tokens = config["max_output_tokens"].as_u64();
    settings.seed = config["seed"].as_i64();
    settings.stop = items(&config["stop_sequences"]).iter().map(|stop| text(stop).into()).collect();
    settings.response_schema = config.get("response_schema").cloned().map(Arc::new);
    request
}

fn message(content: &Value) -> Message {
    let parts: Vec<_> = items(&content["parts"]).iter().map(part).collect();
    let role = match parts.first() {
        Some(Part::Result(_)) => Role::Tool,
        _ if content["role"] == "model" => Role::Assistant,
        _ => Role::User,
    };
    Message::new(role, parts)
}

fn part(part: &Value) -> Part {
    let call = |call: &Value| ToolCall::new(text(&call["id"]), text(&call["name"]), &call["args"]);
    if let Some(function) = part.get("function_call") {
        Part::Call(call(function))
    } else if let Some(answer) = part.get("function_response") {
        Part::Result(ToolResult::new(&call(answer), answer["response"].clone()))
    } else if let Some(image) = part.get("inline_data") {
        Part::Image(Image::new(text(&image["mime_type"]), text(&image["data"])))
    } else if part["thought"] == true {
        Part::Reasoning(text(&part["text"]).into())
    } else {
        Part::Text(text(&part["text"]).into())
    }
}
