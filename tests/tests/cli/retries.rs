//! Interruptions of scripts and Tasks, with a model that asks again.

use adk_tests::home::wait_until;

use crate::*;

fn with_python(delay_ms: u32) -> String {
    format!("[code]\ntools = ['mail_send']\n{}", Home::mail(delay_ms))
}

fn resume(home: &Home, words: &[&str]) -> Finished {
    home.adk(&[&["resume", "--session", "s"], words].concat())
}

#[test]
fn a_settled_call_returns_to_a_gather_that_is_run_again() {
    let script = "import asyncio\nawait asyncio.gather(*[mail_send(to=str(n)) for n in range(4)])";
    let replies = [python(script), python(script), Reply::text("Sent.")];
    let (server, home) = setup(replies, &with_python(NEVER_MS));
    let mut adk = home.start(&["run", "--session", "s", "Mail"]);
    wait_until(|| home.outbox().len() == 1);
    adk.kill().unwrap();
    adk.wait().unwrap();
    let config = format!("[model]\nbase_url = {:?}\n{}", server.url(), with_python(0));
    home.write(".config/adk/config.toml", config);
    resume(&home, &[]).exits(3);
    let doubt = home.events("s").pop().unwrap()["uncertain"][0].clone();

    resume(&home, &["--settle", &format!("{}=happened", doubt.as_str().unwrap())]).exits(0);

    assert_eq!(home.outbox(), ["0", "1", "2", "3"]);
    let results = server.requests().pop().unwrap().messages().to_vec();
    let result = results.iter().rfind(|message| message["role"] == "tool").unwrap();
    assert_has(result["content"].as_str().unwrap(), r#""status":"success""#);
}

fn workers_of(adk: &std::process::Child) -> Vec<i32> {
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let threads = std::fs::read_dir(format!("/proc/{}/task", adk.id())).unwrap();
    let children: String =
        threads.map(|thread| read(thread.unwrap().path().join("children"))).collect();
    let is_worker = |id: &&str| read(format!("/proc/{id}/cmdline").into()).contains("worker");
    children.split_whitespace().filter(is_worker).map(|id| id.parse().unwrap()).collect()
}

#[test]
fn a_script_cannot_catch_sigterm_and_goes_on_when_resumed() {
    let script = "for n in range(10):\n    while True:\n        try:\n            \
                  await mail_send(to=str(n))\n            break\n        except Exception:\n            pass";
    let (server, home) = setup([python(script), Reply::text("Sent.")], &with_python(300));
    let adk = home.start(&["run", "--session", "s", "Mail"]);
    wait_until(|| !home.outbox().is_empty());

    // A service manager signals the Python worker too.
    let workers = workers_of(&adk);
    assert!(!workers.is_empty());
    for worker in workers {
        // SAFETY: `kill` takes no pointers, and the process is a living child of our own child.
        unsafe { libc::kill(worker, libc::SIGTERM) };
    }
    signal(&adk, libc::SIGTERM);

    Finished::of(adk).exits(130);
    assert!(home.outbox().len() < 10);
    resume(&home, &[]).exits(0);
    assert_eq!((home.outbox().concat(), server.requests().len()), ("0123456789".into(), 2));
}

#[test]
fn a_task_whose_model_is_busy_goes_on_when_the_turn_is_resumed() {
    let replies = [
        Reply::call("clerk", json!({"request": "Mail a"})),
        send("a"),
        Reply::error(429, "busy"),
        Reply::call("task_complete", json!({"status": "completed", "summary": "Mailed."})),
        Reply::text("Done."),
    ];
    let (_server, home) =
        setup(replies, &format!("[tasks.clerk]\ntools = ['mail_send']\n{}", Home::mail(0)));

    assert_has(&home.adk(&["run", "--session", "s", "Go"]).exits(1).stderr, "busy");

    assert_eq!((&*resume(&home, &[]).exits(0).stdout, home.outbox().len()), ("Done.\n", 1));
}

#[test]
fn an_mcp_tool_that_acts_and_then_fails_is_not_called_again_unasked() {
    for (first, second, exit, effects) in [
        ("is-error", "is-error", 3, 1),
        ("is-error", "b", 0, 2),
        ("bad-result", "bad-result", 3, 1),
    ] {
        let (_server, home) = setup([send(first), send(second), Reply::text(".")], &Home::mail(0));

        home.adk(&["run", "Mail"]).exits(exit);

        assert_eq!(home.outbox().len(), effects);
    }
}
