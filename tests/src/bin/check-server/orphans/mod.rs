//! Starts detached runs on three replicas that are killed at random, and never repeats a request.
//!
//! The witness is the mail server's outbox, a file to which every effect adds a line. The caller
//! owns the database, and names it in `ADK_DB`.

mod fleet;
mod plan;
mod verdict;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    time::{Duration, Instant},
};

use adk_tests::{home::program, server::Server, serving::Replica};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use self::{fleet::Fleet, verdict::Verdict};
use crate::Checked;

const RUNS: usize = 1_000;
const BETWEEN_RUNS: Duration = Duration::from_millis(150);
const LEASE: Duration = Duration::from_secs(5);

/// The mail server answers this long after its effect, so that kills find calls in flight.
const MAIL_DELAY_MS: &str = "60";

/// If no log grows for this long, the runs that are left are taken to be stuck.
const STUCK: Duration = Duration::from_secs(60);

pub(crate) async fn run() -> Checked {
    let (model, folder) = (Server::answering(plan::model), tempfile::tempdir()?);
    let outbox = folder.path().join("outbox");
    let mail = json!([program("mail_server"), outbox, MAIL_DELAY_MS]);
    let config = format!(
        "model.base_url = {:?}\nsession.lease_seconds = {}\nagent.sleep = true\n\
         agent.ask_user = true\ncode.tools = ['mail_send']\nmcp.mail.command = {mail}\n\
         mcp.post.command = {mail}\nmcp.post.approve = ['send']",
        model.url(),
        LEASE.as_secs(),
    );
    let mut command = Replica::command(folder.path(), &config)?;
    command.env("ADK_DB", std::env::var("ADK_DB")?);
    let fleet = Fleet::start(&mut command, fastrand::u64(..)).await?;

    let began = Instant::now();
    let work = async {
        tokio::try_join!(try_join_all((0..RUNS).map(|run| start(&fleet, run))), attend(&fleet))
    };
    let settled = tokio::select! {
        done = work => done?.1,
        failed = fleet.kill_at_random(&mut command) => return failed,
    };
    let kills = fleet.kills.take();
    println!("{RUNS} detached runs in {:.0?}, under {} kills", began.elapsed(), kills.len());
    let mut verdict = Verdict::new(&fs::read_to_string(outbox)?, kills);
    for (run, log) in &settled {
        verdict.add(*run, log);
    }
    verdict.report()
}

fn path(run: usize) -> String {
    format!("/apps/assistant/users/u{}/sessions/{run}", run % 100)
}

async fn start(fleet: &Fleet, run: usize) -> Checked {
    sleep(BETWEEN_RUNS * run as u32).await;
    let body = json!({"text": format!("Job {run}."), "detach": true});
    fleet.send("POST", &format!("{}/turns", path(run)), &body).await.map(drop)
}

/// Plays the people: they read what has changed, and answer each question once. Returns the logs
/// when every run has ended, or waits for what its person will not answer.
async fn attend(fleet: &Fleet) -> Checked<BTreeMap<usize, Vec<Value>>> {
    let (mut settled, mut lengths, mut answered) =
        (BTreeMap::new(), HashMap::new(), HashSet::new());
    let mut last_news = Instant::now();
    while settled.len() < RUNS {
        sleep(Duration::from_secs(2)).await;
        let listed = fleet.send("GET", &format!("/sessions?limit={RUNS}"), &Value::Null).await?;
        let mut looks = Vec::new();
        for session in listed["sessions"].as_array().ok_or("no sessions were listed")? {
            let run: usize = session["id"].as_str().unwrap_or_default().parse()?;
            if lengths.insert(run, session["events"].clone()).as_ref() != Some(&session["events"]) {
                last_news = Instant::now();
                if !matches!(session["status"].as_str(), Some("running" | "unfinished")) {
                    looks.push(read(fleet, run));
                }
            }
        }
        let mut answers = Vec::new();
        for (run, log) in try_join_all(looks).await? {
            settled.remove(&run);
            let Some(ending) = log.last().filter(|event| event["type"] == "ended") else {
                continue;
            };
            if let Some(body) = answer(run, &ending["waiting"][0]) {
                if answered.insert((run, ending["waiting"][0]["call"]["id"].to_string())) {
                    answers.push(async move {
                        fleet.send("POST", &format!("{}/resume", path(run)), &body).await
                    });
                }
            } else if ending["due_ms"].is_null() {
                settled.insert(run, log);
            }
        }
        try_join_all(answers).await?;
        if let Some(run) = (0..RUNS).find(|run| !settled.contains_key(run))
            && last_news.elapsed() > STUCK
        {
            let log = json!(read(fleet, run).await?.1);
            let left = RUNS - settled.len();
            return Err(format!("{left} runs are stuck, such as {run}: {log}").into());
        }
    }
    Ok(settled)
}

async fn read(fleet: &Fleet, run: usize) -> Checked<(usize, Vec<Value>)> {
    let log = fleet.send("GET", &format!("{}/events", path(run)), &Value::Null).await?;
    Ok((run, serde_json::from_value(log)?))
}

/// Nobody approves the repeat of an effect that is in doubt.
fn answer(run: usize, waiting: &Value) -> Option<Value> {
    let call = waiting["call"]["id"].as_str()?;
    match waiting["waits_for"].as_str().unwrap_or("approval") {
        _ if !waiting["repeats"].is_null() => None,
        "answer" if plan::is_attended(run) => {
            Some(json!({"answer": {call: "yes"}, "detach": true}))
        }
        "approval" if waiting["call"]["name"] == "post_send" => {
            Some(json!({"approve": [call], "detach": true}))
        }
        _ => None,
    }
}
