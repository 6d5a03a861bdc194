//! The scripted chat server: `server PACE SHAPE`. The pace is `whole` or milliseconds per delta. The
//! shape is `openai`, or `plain` for events that have few fields and differ only in their text.
//!
//! A Task is always told to complete, after half a second.
//!
//! It prints its URL. When its input ends, it prints the time of the first chat request and the
//! size of each. Like most servers, it neither tells its context nor counts tokens.

use std::{
    cell::LazyCell,
    env,
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process,
    sync::{Mutex, OnceLock},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use workload::{chat, ms};

const TASK_TIME: Duration = Duration::from_millis(500);

static FIRST: OnceLock<SystemTime> = OnceLock::new();
static SIZES: Mutex<Vec<usize>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    OpenAi,
    Plain,
}

fn main() -> Result<()> {
    let pace = match env::args().nth(1).context("give a pace")?.as_str() {
        "whole" => None,
        pause => Some(Duration::from_millis(pause.parse()?)),
    };
    let shape = match env::args().nth(2).context("give a shape")?.as_str() {
        "openai" => Shape::OpenAi,
        "plain" => Shape::Plain,
        other => bail!("there is no shape {other:?}"),
    };
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("http://{}/v1", listener.local_addr()?);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || match serve(&socket, pace, shape) {
                // A client may hang up once it has seen the last event.
                Err(error) if !error.is::<io::Error>() => {
                    eprintln!("the scripted server stops: {error}");
                    process::exit(1);
                }
                _ => {}
            });
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let first = FIRST.get().context("no request came")?.duration_since(UNIX_EPOCH)?;
    println!("{}", json!({"first": ms(first), "sizes": *SIZES.lock().unwrap()}));
    Ok(())
}

fn serve(mut socket: &TcpStream, pace: Option<Duration>, shape: Shape) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    let replies: Vec<_> = chat::reply().map(|word| json!({"content": word})).collect();
    // A Task's connection would spend longer on this than on its one answer.
    let reply = LazyCell::new(|| response(&replies, "stop", shape));
    while let Some((line, body)) = request(&mut reader)? {
        if !line.starts_with("POST /v1/chat/completions ") {
            socket.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")?;
            continue;
        }
        FIRST.get_or_init(SystemTime::now);
        if body.contains("\"task_complete\"") {
            thread::sleep(TASK_TIME);
            socket.write_all(response(&[completion()], "tool_calls", shape).concat().as_bytes())?;
            continue;
        }
        let mut sizes = SIZES.lock().unwrap();
        let (turn, has_result) = (sizes.len() / 2, sizes.len() % 2 == 1);
        sizes.push(body.len());
        drop(sizes);
        judge(&body, turn, has_result)?;
        let writes = if has_result { &*reply } else { &response(&call(turn), "tool_calls", shape) };
        match pace {
            None => socket.write_all(writes.concat().as_bytes())?,
            Some(pause) => {
                for write in writes {
                    thread::sleep(pause);
                    socket.write_all(write.as_bytes())?;
                }
            }
        }
    }
    Ok(())
}

/// Returns the next request's first line and its body.
fn request(reader: &mut impl BufRead) -> Result<Option<(String, String)>> {
    let lines = reader.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head: Vec<String> = lines.collect::<io::Result<_>>()?;
    let mut fields = head.iter().filter_map(|line| line.split_once(':'));
    let length = fields.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    let length = length.map_or(Ok(0), |(_, length)| length.trim().parse())?;
    let mut body = String::with_capacity(length);
    reader.take(length as u64).read_to_string(&mut body)?;
    Ok(head.into_iter().next().map(|line| (line, body)))
}

/// Refuses a request without the tools, the history or the result. The floor sends only spaces.
fn judge(body: &str, turn: usize, has_result: bool) -> Result<()> {
    if body.starts_with(' ') {
        return Ok(());
    }
    let mut needed = vec![chat::question(0), chat::question(turn)];
    needed.extend(chat::TOOLS.map(|name| format!("\"{name}\"")));
    needed.extend(has_result.then(|| format!("shipped-{turn}")));
    for text in needed {
        ensure!(body.contains(&text), "a request of turn {turn} lacks {text}");
    }
    Ok(())
}

fn completion() -> Value {
    let arguments = json!({"status": "completed", "summary": "It has shipped."}).to_string();
    let function = json!({"name": "task_complete", "arguments": arguments});
    json!({"tool_calls": [{"index": 0, "id": "call_0", "type": "function", "function": function}]})
}

fn call(turn: usize) -> Vec<Value> {
    let arguments = chat::arguments(turn).to_string();
    let edge = |piece| piece * arguments.len() / chat::CALL_DELTAS;
    let delta = |piece| {
        let mut call =
            json!({"index": 0, "function": {"arguments": arguments[edge(piece)..edge(piece + 1)]}});
        if piece == 0 {
            call["id"] = format!("call_{turn}").into();
            call["type"] = "function".into();
            call["function"]["name"] = chat::TOOLS[0].into();
        }
        json!({"tool_calls": [call]})
    };
    (0..chat::CALL_DELTAS).map(delta).collect()
}

/// Returns one write for each delta, and one for the ending.
fn response(deltas: &[Value], finish: &str, shape: Shape) -> Vec<String> {
    let chunk = |data: &str| format!("{:x}\r\ndata: {data}\n\n\r\n", data.len() + 8);
    let event = |choices: &str, usage: &Value| chunk(&event(choices, usage, shape));
    let choice = |delta: &Value, finish: Value| {
        let logprobs = if shape == Shape::OpenAi { r#""logprobs":null,"# } else { "" };
        let choice = format!(r#"{{"index":0,"delta":{delta},{logprobs}"finish_reason":{finish}}}"#);
        event(&choice, &Value::Null)
    };
    let mut first = deltas[0].clone();
    first["role"] = "assistant".into();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\
                transfer-encoding: chunked\r\n\r\n";
    let usage =
        json!({"prompt_tokens": 200_000, "completion_tokens": 200, "total_tokens": 200_200});
    let ending =
        [choice(&json!({}), finish.into()), event("", &usage), chunk("[DONE]"), "0\r\n\r\n".into()];
    let mut writes = vec![head.to_owned() + &choice(&first, Value::Null)];
    writes.extend(deltas[1..].iter().map(|delta| choice(delta, Value::Null)));
    writes.push(ending.concat());
    writes
}

/// OpenAI's events have these fields in this order, and each ends in random padding of its own.
fn event(choices: &str, usage: &Value, shape: Shape) -> String {
    let head = r#""object":"chat.completion.chunk","created":1700000000"#;
    let head = format!(r#"{head},"model":"{}""#, chat::MODEL);
    if shape == Shape::Plain {
        let usage = if usage.is_null() { String::new() } else { format!(r#","usage":{usage}"#) };
        return format!(r#"{{"id":"chatcmpl-0123456789",{head},"choices":[{choices}]{usage}}}"#);
    }
    let id = r#""id":"chatcmpl-0123456789abcdefghijklmnopqrs""#;
    let service = r#""service_tier":"default","system_fingerprint":"fp_0123456789""#;
    let random = RandomState::new().hash_one(choices);
    let padding = &format!("{random:016x}")[..random as usize % 16];
    let tail = format!(r#""usage":{usage},"obfuscation":"{padding}""#);
    format!(r#"{{{id},{head},{service},"choices":[{choices}],{tail}}}"#)
}
