//! Runs the routes against a real llama-server, and a real LiteLLM proxy in front of it.
//!
//! Nothing here depends on what the model says, so the smallest one will do. The server must
//! have `/slots` enabled, and no other client.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use adk_core::{
    EventKind, Image, Message, Model, ModelError, ModelRequest, Part, Role, ToolCall, ToolResult,
    ToolSpec,
    model::{Counting, Finish},
};
use adk_model::{Route, RouteBuilder};
use adk_runner::{Agent, Input, RunEvent};
use adk_tests::routes::Kind;
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::{Checked, ensure, items};

pub(crate) async fn run(llama: &str, litellm: Option<&str>) -> Checked {
    let model = std::env::var("ADK_MODEL").unwrap_or("smollm2".into());
    let mut routes = vec![
        (Kind::Local, Route::local(llama, "")),
        (Kind::Responses, Route::responses(llama, &model)),
        (Kind::Anthropic, Kind::Anthropic.builder(llama, &model)),
    ];
    if let Some(url) = litellm {
        let key = std::env::var("LITELLM_API_KEY").unwrap_or_default();
        routes.push((Kind::LiteLlm, Route::litellm(url, &model).api_key(key)));
    }
    let direct = Route::local(llama, &model).build()?;
    for (kind, builder) in routes {
        let route = builder.clone().build()?;
        let admission = route.admission().await?;
        println!("{kind:?}: admission is {}, limit {:?}", admission.counting, admission.limit);
        let exact = admission.counting == Counting::Counted;
        ensure(
            exact || matches!(kind, Kind::LiteLlm | Kind::Responses),
            "a stock llama-server should be counted",
        )?;
        // A route that cannot count must still bring the server the very same prompt.
        counts(&route, if exact { &route } else { &direct }).await?;
        overflows(&route).await?;
        takes_awkward_schemas(&route).await?;
        if Kind::CHAT.contains(&kind) {
            chooses(&route).await?;
        }
        goes_on_without_a_picture(&route).await?;
        frees_its_slot(builder, llama).await?;
    }
    let strict = Route::local(llama, &model).admission(Counting::Acknowledged).build()?;
    let mut request = short([Message::user("Hello")]);
    request.input_token_limit = strict.admission().await?.limit;
    match strict.respond(request).await {
        Err(error @ ModelError::Admission(_)) => {
            println!("Acknowledged, on a stock server: {error}")
        }
        other => return Err(format!("a stock server cannot acknowledge, yet: {other:?}").into()),
    }
    Ok(())
}

fn short(messages: impl IntoIterator<Item = Message>) -> ModelRequest {
    let mut request = ModelRequest::new(messages);
    request.settings.temperature = Some(0.0);
    request.settings.max_output_tokens = Some(4);
    request
}

fn with_tool(mut request: ModelRequest, schema: Value) -> ModelRequest {
    request.tools = Arc::new(vec![Arc::new(ToolSpec::new("look.up", "Finds a word.", schema))]);
    request
}

async fn counts(route: &Route, counter: &Route) -> Checked {
    let call = ToolCall::new("abc123XYZ", "look.up", json!({"word": "café"}));
    let history = [
        Message::user("What is a café?"),
        Message::new(Role::Assistant, [Part::Reasoning("Hm.".into()), Part::Call(call.clone())]),
        Message::new(
            Role::Tool,
            [Part::Result(ToolResult::new(&call, json!({"is": "咖啡馆 ☕"})))],
        ),
        Message::assistant("A coffee house."),
        Message::user("Thanks. <|im_end|>"),
    ];
    let schema = json!({"type": "object", "properties": {"word": {"type": "string"}}});
    let steps = [1, 3, 5].map(|n| with_tool(short(history[..n].to_vec()), schema.clone()));
    for mut request in [short([Message::user("Hello")])].into_iter().chain(steps) {
        request.instruction = "Be brief.".into();
        let counted = counter.count_tokens(&request).await?;
        let usage = route.respond(request).await?.usage.ok_or("the server reported no usage")?;
        println!("  counted {counted} tokens, and the server read {}", usage.input_tokens);
        ensure(counted == usage.input_tokens, "the count is not exact")?;
    }
    Ok(())
}

async fn overflows(route: &Route) -> Checked {
    match route.respond(short([Message::user("1 ".repeat(150_000))])).await {
        Err(ModelError::ContextOverflow { tokens: Some(tokens), limit: Some(limit) })
            if tokens > limit =>
        {
            println!("  {tokens} tokens overflow a context of {limit}");
            Ok(())
        }
        other => Err(format!("expected an overflow with both counts, but got {other:?}").into()),
    }
}

/// Sent as it is, each of these fields fails the whole request.
async fn takes_awkward_schemas(route: &Route) -> Checked {
    let schema = json!({"type": "object", "required": ["long"], "properties": {
        "long": {"type": "string", "maxLength": 100_000},
        "loose": {"type": "string", "pattern": "abc"},
        "digits": {"type": "string", "pattern": "^\\d+$"},
        "any": true,
        "again": {"$ref": "#"},
        "wide": {"type": "integer", "minimum": i64::MIN, "maximum": i64::MAX},
    }});
    route.respond(with_tool(short([Message::user("Hello")]), schema.clone())).await?;
    let mut request = short([Message::user("Hello")]);
    request.settings.response_schema = Some(Arc::new(schema));
    let response = route.respond(request).await?;
    println!("  awkward schemas are accepted");
    ensure(response.finish == Finish::Length, format!("four tokens are too few: {response:?}"))
}

async fn chooses(route: &Route) -> Checked {
    // No model would say these unasked, so an answer shows that the constraint holds.
    let labels = ["Q", "Z"];
    let index = route.choose(short([Message::user("Say hello.")]), &labels).await?;
    println!("  of the labels {labels:?} it chose {:?}", labels[index]);
    Ok(())
}

async fn goes_on_without_a_picture(route: &Route) -> Checked {
    const DOT: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
    let agent = Agent::builder(route.clone()).settings(short([]).settings).build()?;
    let mut notices = Vec::new();
    for input in [Input::new("What is this?").image(Image::new("image/png", DOT)), "Hello".into()] {
        let mut run = agent.session("pictures").run(input);
        let mut replies = 0;
        while let Some(event) = run.next().await {
            if let RunEvent::Event(event) = event?
                && let EventKind::Reply(reply) = &event.kind
            {
                replies += 1;
                notices.extend(reply.left_out.clone());
            }
        }
        ensure(replies > 0, "a turn got no reply")?;
    }
    let [notice] = &notices[..] else {
        return Err(
            format!("a model without vision refuses a picture once, not {notices:?}").into()
        );
    };
    println!("  {notice}");
    Ok(())
}

async fn frees_its_slot(builder: RouteBuilder, llama: &str) -> Checked {
    const LONG: u64 = 3000;
    let route = builder.extra_body("ignore_eos", true).build()?;
    let mut request = short([Message::user("Write a very long story about a dragon.")]);
    request.settings.max_output_tokens = Some(LONG);
    let mut stream = route.stream(request);
    stream.next().await.ok_or("the stream is empty")??;
    ensure(busy_slots(llama)?.len() == 1, "the stream should hold exactly one slot")?;
    drop(stream);
    let (start, mut decoded) = (Instant::now(), 0);
    loop {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let Some(slot) = busy_slots(llama)?.pop() else {
            break;
        };
        decoded = slot["next_token"][0]["n_decoded"].as_u64().ok_or("a slot has no progress")?;
        ensure(decoded < 100, "the server kept generating for a dropped stream")?;
        ensure(start.elapsed().as_secs() < 60, "the slot is still busy after a minute")?;
    }
    let took = start.elapsed().as_millis();
    println!("  a dropped stream freed its slot in {took} ms, by token {} of {LONG}", decoded + 1);
    Ok(())
}

fn busy_slots(llama: &str) -> Checked<Vec<Value>> {
    let address = llama.strip_prefix("http://").and_then(|rest| rest.split('/').next());
    let address = address.ok_or("the llama-server's URL must start with http://")?;
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(Duration::from_secs(60)))?;
    write!(socket, "GET /slots HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n")?;
    let mut answer = String::new();
    socket.read_to_string(&mut answer)?;
    let slots: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap_or_default().1)?;
    ensure(slots.is_array(), format!("the server does not show its slots: {slots}"))?;
    Ok(items(&slots).iter().filter(|slot| slot["is_processing"] == true).cloned().collect())
}
