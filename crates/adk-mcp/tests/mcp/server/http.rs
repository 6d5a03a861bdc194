//! The scripted server's streamable HTTP side. It prints its port, and its session id is its pid.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    thread,
};

use adk_core::json::parse_json;

pub(crate) fn serve(directory: &Path, port: u16) -> io::Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", port))?;
    println!("{}", listener.local_addr()?.port());
    for stream in listener.incoming() {
        let (stream, directory) = (stream?, directory.to_owned());
        thread::spawn(move || exchange(&directory, &stream));
    }
    Ok(())
}

fn exchange(directory: &Path, mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|l| !l.is_empty());
    let start = lines.next().unwrap_or_default();
    let headers: HashMap<String, String> = lines
        .filter_map(|line| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned())))
        .collect();
    let mut body = vec![0; headers.get("content-length").and_then(|n| n.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let session = std::process::id().to_string();
    let mut send = |status: &str, header: &str, body: &[u8]| {
        let length = body.len();
        let head = format!("HTTP/1.1 {status}\r\n{header}\r\nmcp-session-id: {session}");
        write!(stream, "{head}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n")?;
        stream.write_all(body)
    };
    let mut respond =
        |status: &str, header: &str, body: &str| send(status, header, body.as_bytes());
    let (plain, script) = ("content-type: text/plain", super::script(directory)?);
    let target = start.split(' ').nth(1).unwrap_or_default();
    if script["oauth"].is_object()
        && let Some((status, header, body)) =
            super::oauth::intercept(directory, &script["oauth"], target, &headers, &body)
    {
        return respond(status, &header, &body);
    }
    if let Some(status) = script["status"].as_str() {
        return respond(status, "retry-after: 7", "");
    }
    let shown = headers.get("authorization").map_or("", String::as_str);
    if script["token"].as_str().is_some_and(|token| shown != format!("Bearer {token}")) {
        return respond("401 Unauthorized", plain, &format!("{shown} is not known"));
    }
    if let Some(location) = script["redirect"].as_str().filter(|_| start.contains(" /mcp ")) {
        return respond("307 Temporary Redirect", &format!("location: {location}"), "");
    }
    if headers.get("mcp-session-id").is_some_and(|id| *id != session) {
        return respond("404 Not Found", plain, "");
    }
    if !start.starts_with("POST") {
        return respond("405 Method Not Allowed", plain, "");
    }

    let request = parse_json(&body)?;
    let arguments = &request["params"]["arguments"];
    let messages = super::answer(directory, &request)?;
    let events = "content-type: text/event-stream";
    match (arguments["do"].as_str(), &messages[..]) {
        (Some("hang_up"), _) => Ok(()),
        (Some("end_stream"), _) => respond("200 OK", events, ": nothing follows\n\n"),
        (Some("status"), _) => {
            let text = |key| arguments[key].as_str();
            respond(
                text("status").unwrap_or_default(),
                text("header").unwrap_or(plain),
                text("body").unwrap_or_default(),
            )
        }
        (_, []) => respond("202 Accepted", plain, ""),
        (_, [message]) if script["events"] != true => {
            send("200 OK", "content-type: application/json", &super::bytes(message))
        }
        (_, messages) => {
            let mut body = b"a stray line\r\n\r\n".to_vec();
            for message in messages {
                for line in super::bytes(message).split(|byte| *byte == b'\n') {
                    body.extend([b"data: ", line, b"\r\n"].concat());
                }
                body.extend(b"\r\n");
            }
            send("200 OK", events, &body)
        }
    }
}
