//! What each provider refuses beyond a broken history, as its documentation and its users report.

use adk_core::json::digest;
use serde_json::{Value, json};

use super::{
    Protocol, Request,
    request::{items, text},
};

/// A server whose rules the scripted one can apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// OpenAI, with a current reasoning model.
    OpenAi,
    /// The same, on Azure.
    Azure,
    /// Claude Opus 5.5, which always thinks and binds its thinking to all that came before.
    Opus,
    /// Claude Sonnet 5.5, which differs in how its thinking is turned off.
    Sonnet,
    /// Claude 4.5, which thinks within a budget.
    OlderClaude,
    /// Claude Opus 5.5 through OpenRouter.
    OpenRouter,
    /// Gemini 3.
    Gemini,
    /// DeepSeek V4.
    DeepSeek,
    /// Mistral's own service.
    Mistral,
    /// Groq.
    Groq,
    /// llama-server with a Mistral template, and a model that takes no pictures.
    LlamaServer,
}

type Verdict = Result<(), (u16, String)>;

const FORCED_CALL: &str = r#"tool_choice: type "tool" and "any" are not supported for this model."#;

fn refuse_if(broken: bool, status: u16, words: &str) -> Verdict {
    if broken { Err((status, words.into())) } else { Ok(()) }
}

impl Provider {
    /// Returns the status and the words with which it refuses a request, if it does.
    pub(super) fn refusal(self, request: &Request) -> Option<(u16, String)> {
        let verdict = match self {
            Self::OpenAi => openai(request),
            Self::Azure => {
                let words = "Access denied due to invalid subscription key";
                refuse_if(request.header("api-key").is_none(), 401, words).and(openai(request))
            }
            Self::Opus | Self::Sonnet => recent_claude(request, self),
            Self::OlderClaude => older_claude(&request.body),
            Self::OpenRouter => {
                refuse_if(request.body["tool_choice"] == "required", 400, FORCED_CALL)
                    .and(bound_thinking(request))
            }
            Self::Gemini => gemini(request),
            Self::DeepSeek => deepseek(request),
            Self::Mistral => mistral(request),
            Self::Groq => {
                let words = "for 'role:assistant' property 'reasoning_content' is unsupported";
                refuse_if(has_field(request, "reasoning_content"), 400, words)
            }
            Self::LlamaServer => llama_server(request),
        };
        verdict.err()
    }

    pub(super) fn binds_thinking(self) -> bool {
        matches!(self, Self::Opus | Self::Sonnet | Self::OpenRouter)
    }
}

fn has_field(request: &Request, field: &str) -> bool {
    request.messages().iter().any(|message| message.get(field).is_some())
}

fn openai(request: &Request) -> Verdict {
    let body = &request.body;
    for field in ["temperature", "top_p", "max_tokens", "seed", "stop"] {
        let words = format!("Unsupported parameter: '{field}' is not supported with this model.");
        refuse_if(body.get(field).is_some(), 400, &words)?;
    }
    if request.protocol() == Some(Protocol::Chat) {
        let words = "Function tools with reasoning_effort are not supported for this model in \
                     /v1/chat/completions. Please use /v1/responses instead.";
        return refuse_if(body.get("tools").is_some(), 400, words);
    }
    let is_too_low = body["max_output_tokens"].as_u64().is_some_and(|tokens| tokens < 16);
    refuse_if(is_too_low, 400, "Invalid 'max_output_tokens': integer below minimum value.")?;
    let mut has_reasoning = false;
    for item in request.messages() {
        if item["type"] == "reasoning" {
            let words = "Item with id 'rs_1' not found. Items are not persisted when `store` is \
                         set to false.";
            refuse_if(text(&item["encrypted_content"]).is_empty(), 404, words)?;
            has_reasoning = true;
        } else if item["role"] == "user" || item["type"] == "function_call_output" {
            has_reasoning = false;
        } else {
            let words = "Item was provided without its required 'reasoning' item: 'rs_1'.";
            refuse_if(item.get("id").is_some() && !has_reasoning, 400, words)?;
        }
    }
    Ok(())
}

fn recent_claude(request: &Request, model: Provider) -> Verdict {
    let body = &request.body;
    refuse_if(body["tool_choice"]["type"] == "any", 400, FORCED_CALL)?;
    refuse_if(
        body.get("temperature").is_some(),
        400,
        "`temperature` is deprecated for this model.",
    )?;
    let kind = text(&body["thinking"]["type"]);
    let words = r#"To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}."#;
    refuse_if(model == Provider::Sonnet && kind == "disabled", 400, words)?;
    let is_known =
        matches!(kind, "" | "adaptive") || (model == Provider::Sonnet && kind == "between_tools");
    refuse_if(
        !is_known,
        400,
        &format!(r#""thinking.type.{kind}" is not supported for this model."#),
    )?;
    let efforts = ["", "low", "medium", "high", "xhigh", "max"];
    let words = "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'";
    refuse_if(!efforts.contains(&text(&body["output_config"]["effort"])), 400, words)?;
    bound_thinking(request)
}

fn older_claude(body: &Value) -> Verdict {
    let thinking = &body["thinking"];
    refuse_if(
        thinking["type"] == "adaptive",
        400,
        "adaptive thinking is not supported on this model",
    )?;
    let Some(budget) = thinking["budget_tokens"].as_u64() else { return Ok(()) };
    refuse_if(budget < 1024, 400, "budget_tokens: Input should be greater than or equal to 1024")?;
    let words = "`max_tokens` must be greater than `thinking.budget_tokens`.";
    refuse_if(body["max_tokens"].as_u64() <= Some(budget), 400, words)?;
    let words = "Thinking may not be enabled when tool_choice forces tool use.";
    refuse_if(body["tool_choice"]["type"] == "any", 400, words)
}

fn bound_thinking(request: &Request) -> Verdict {
    for (index, message) in request.messages().iter().enumerate() {
        let blocks =
            || items(&message["content"]).iter().chain(items(&message["reasoning_details"]));
        let calls = blocks()
            .filter(|block| block["type"] == "tool_use")
            .chain(items(&message["tool_calls"]));
        let ids: Vec<_> = calls.map(|call| text(&call["id"]).to_owned()).collect();
        let mut signatures = blocks().filter_map(|block| block["signature"].as_str());
        let words = format!(
            "messages.{index}.content.0: Invalid `signature` in `thinking` block. The block is \
             bound to a different conversation."
        );
        refuse_if(signatures.any(|given| given != signature(request, index, &ids)), 400, &words)?;
    }
    Ok(())
}

/// Signs thinking that follows the first `messages` of a request, and leads to the calls `ids`.
/// Cache marks may move, and earlier thinking may be left out.
pub(super) fn signature(request: &Request, messages: usize, ids: &[String]) -> String {
    fn bound(value: &Value) -> Value {
        match value {
            Value::Array(all) => {
                all.iter().filter(|v| v["type"] != "thinking").map(bound).collect()
            }
            Value::Object(fields) => {
                let free = ["cache_control", "reasoning_details", "reasoning_content"];
                let kept = fields.iter().filter(|(name, _)| !free.contains(&name.as_str()));
                kept.map(|(name, value)| (name.clone(), bound(value))).collect()
            }
            other => other.clone(),
        }
    }
    let body = &request.body;
    let prefix = json!([body["system"], body["tools"], request.messages()[..messages], ids]);
    digest("thinking", &bound(&prefix))
}

fn gemini(request: &Request) -> Verdict {
    for message in request.messages() {
        let parts = items(&message["parts"]);
        let first_call = parts.iter().find(|part| part.get("functionCall").is_some());
        let words = "Function call is missing a thought_signature in functionCall parts.";
        refuse_if(
            first_call.is_some_and(|call| call.get("thoughtSignature").is_none()),
            400,
            words,
        )?;
        let results = parts.iter().filter(|part| part.get("functionResponse").is_some()).count();
        let words = "Please ensure that the number of function response parts is equal to the \
                     number of function call parts of the function call turn.";
        refuse_if(results > 0 && results != parts.len(), 400, words)?;
    }
    Ok(())
}

fn deepseek(request: &Request) -> Verdict {
    let words = "Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`";
    refuse_if(request.raw.contains(r#""type":"image_url""#), 400, words)?;
    if request.body["thinking"]["type"] == "disabled" {
        return Ok(());
    }
    let words = "Thinking mode does not support this tool_choice";
    refuse_if(request.body["tool_choice"] == "required", 400, words)?;
    let lacks = |m: &Value| m["role"] == "assistant" && m.get("reasoning_content").is_none();
    let words = "The `reasoning_content` in the thinking mode must be passed back to the API.";
    refuse_if(request.messages().iter().any(lacks), 400, words)
}

fn mistral(request: &Request) -> Verdict {
    for field in ["seed", "stream_options", "chat_template_kwargs", "reasoning_content"] {
        let is_sent = request.body.get(field).is_some() || has_field(request, field);
        refuse_if(is_sent, 422, &format!("{field}: Extra inputs are not permitted"))?;
    }
    let is_valid = |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let mut calls = request.messages().iter().flat_map(|message| items(&message["tool_calls"]));
    let words = "Tool call id must be a-z, A-Z, 0-9, with a length of 9.";
    refuse_if(!calls.all(|call| is_valid(text(&call["id"]))), 400, words)?;
    let mut pairs = request.messages().windows(2);
    let cuts_in = pairs.any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user");
    refuse_if(cuts_in, 400, "Unexpected role 'user' after role 'tool'")
}

fn llama_server(request: &Request) -> Verdict {
    let words = "image input is not supported - hint: you may need to provide the mmproj";
    refuse_if(request.raw.contains(r#""type":"image_url""#), 500, words)?;
    let lacks_content = request.messages().iter().any(|message| message["content"].is_null());
    refuse_if(lacks_content, 500, "Jinja Exception: content is undefined")?;
    // The template passes over calls and their results.
    let speaks = |m: &&Value| {
        m["role"] == "user" || (m["role"] == "assistant" && m.get("tool_calls").is_none())
    };
    let mut spoken = request.messages().iter().filter(speaks).enumerate();
    let alternates = spoken.all(|(index, message)| (message["role"] == "user") == (index % 2 == 0));
    let words = "Jinja Exception: After the optional system message, conversation roles must \
                 alternate user and assistant roles except for tool calls and results.";
    refuse_if(!alternates, 500, words)
}
