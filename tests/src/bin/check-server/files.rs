//! Moves a large file through the command and the server, and reads their peak memory.

use std::{
    fs::{self, File},
    io::{self, Write},
    mem,
    process::Stdio,
    time::{Duration, Instant},
};

use adk_tests::{
    home::Home,
    server::{Reply, Server},
    serving::Replica,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{Checked, ensure};

const MB: u64 = 1_000_000;
const FILE_MB: u64 = 100;

/// What a process may take beside the copies of the file that it is allowed.
const OWN_MB: u64 = 80;

const SESSION: &str = "/apps/assistant/users/u/sessions/s";

pub(crate) async fn run() -> Checked {
    let model = Server::answering(|_| Reply::text("Seen."));
    let home = Home::with_model(&model.url(), "");
    // A child's peak starts from its parent's, so this process holds nothing large until they end.
    let mut file = File::create(home.path("big.csv"))?;
    for block in 0..FILE_MB {
        file.write_all(format!("{block:04},1234\n").repeat(MB as usize / 10).as_bytes())?;
    }
    command(&home, "run --session none Hello", 0, None)?;
    command(&home, "run --session s --file big.csv Sum", 1, None)?;
    command(&home, "run --session s Again", 0, None)?;
    command(&home, "sessions export s", 0, Some("s.jsonl"))?;
    command(&home, "sessions import s.jsonl --db copy", 0, None)?;
    command(&home, "sessions files s --out out --db copy", 0, None)?;
    // The file is there by now, and is compared.
    command(&home, "sessions files s --out out", 0, None)?;
    let content = fs::read_to_string(home.path("big.csv"))?;
    ensure(fs::read_to_string(home.path("out/big.csv"))? == content, "the saved file differs")?;

    let config = format!("model.base_url = {:?}\nsession.store = 'served'", model.url());
    let start = async || Replica::start(&mut Replica::command(&home.path(""), &config)?).await;
    let path = format!("{SESSION}/files/big.csv");

    let (server, began) = (start().await?, Instant::now());
    let put = server.client().send_bytes("PUT", &path, content.as_bytes()).await?;
    ensure(put.status == 200, put.text().await?)?;
    report("PUT SESSION/files/big.csv", server.peak_memory()?, began.elapsed(), 1)?;

    let (server, began) = (start().await?, Instant::now());
    let got = server.client().send("GET", &path, &Value::Null).await?.text().await?;
    report("GET SESSION/files/big.csv", server.peak_memory()?, began.elapsed(), 0)?;
    ensure(got == content, "the downloaded file differs")?;

    let blob = json!({"mimeType": "text/csv", "data": STANDARD.encode(content)});
    let body = json!({"filename": "other.csv", "artifact": {"inlineData": blob}}).to_string();
    let (server, began) = (start().await?, Instant::now());
    let path = "/apps/assistant/users/u/sessions/other";
    server.client().send("POST", path, &Value::Null).await?;
    let saved =
        server.client().send_bytes("POST", &format!("{path}/artifacts"), body.as_bytes()).await?;
    ensure(saved.status == 200, saved.text().await?)?;
    report("POST SESSION/artifacts", server.peak_memory()?, began.elapsed(), 3)
}

/// Runs `adk`, which may hold so many `copies` of the file, with its output going to a file.
fn command(home: &Home, line: &str, copies: u64, output: Option<&str>) -> Checked {
    let mut adk = home.command(&line.split(' ').collect::<Vec<_>>());
    let output = File::create(home.path(output.unwrap_or("output")))?;
    adk.stdin(Stdio::null()).stdout(output).stderr(File::create(home.path("errors"))?);
    let began = Instant::now();
    let (id, mut status) = (adk.spawn()?.id() as i32, 0);
    // SAFETY: `rusage` is integers, for which zero is valid, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage = mem::zeroed();
        (libc::wait4(id, &mut status, 0, &mut usage), usage)
    };
    ensure(waited == id, io::Error::last_os_error().to_string())?;
    ensure(status == 0, fs::read_to_string(home.path("errors"))?)?;
    report(&format!("adk {line}"), (usage.ru_maxrss as u64) << 10, began.elapsed(), copies)
}

fn report(what: &str, peak: u64, took: Duration, copies: u64) -> Checked {
    println!("{what}: peak resident memory {} MB, in {took:.1?}", peak / MB);
    let limit = OWN_MB + copies * FILE_MB;
    ensure(peak < limit * MB, format!("that is {limit} MB or more"))
}
