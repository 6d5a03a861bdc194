//! Python scripts as workflows.

use adk_tests::home::wait_until;

use crate::{terminal::Terminal, *};

const SCRIPT: &str = ".config/adk/report.py";

fn with_script(replies: impl IntoIterator<Item = Reply>, script: &str) -> (Server, Home) {
    let config = format!(
        "[agent]\nask_user = true\n[workflows.report]\nscript = 'report.py'\n\
         tools = ['mail_*', 'ask_user']\n{}",
        Home::mail(0)
    );
    let (server, home) = setup(replies, &config);
    home.write(SCRIPT, script);
    (server, home)
}

fn run(home: &Home, prompt: &str) -> Finished {
    home.adk(&["run", "--session", "s", "--workflow", "report", prompt])
}

fn answer(home: &Home, text: &str) -> Finished {
    let ending = home.events("s").pop().unwrap();
    let call = ending["waiting"][0]["call"]["id"].as_str().unwrap().to_owned();
    home.adk(&["resume", "--session", "s", "--answer", &format!("{call}={text}")])
}

#[test]
fn a_script_pauses_across_processes_and_reads_the_same_clock_and_dice_again() {
    let script = "import random\nfrom datetime import datetime\n\
                  mark = f'{random.random()} {datetime.now()}'\nawait mail_send(to=mark)\n\
                  open('note.txt', 'w').write(mark)\n\
                  who = await ask_user(question='Who?')\nawait mail_send(to=who)\n\
                  {'request': request, 'mark': open('note.txt').read()}";
    let (server, home) = with_script([], script);
    run(&home, "It's {\"so\"}").exits(3);

    let printed = answer(&home, "ada").exits(0).stdout;

    let (result, sent) =
        (serde_json::from_str::<serde_json::Value>(&printed).unwrap(), home.outbox());
    assert_eq!(result, json!({"request": "It's {\"so\"}", "mark": sent[0]}));
    assert_eq!((sent.len(), server.requests().len()), (2, 0));
    assert_has(&home.adk(&["sessions", "files", "s"]).exits(0).stdout, "note.txt");
}

#[test]
fn an_edited_script_keeps_the_steps_that_match_and_stops_at_one_that_does_not() {
    let script = |first: &str, last: &str| {
        format!(
            "await mail_send(to='{first}')\nawait ask_user(question='Go?')\nawait mail_send(to='{last}')\n'done'"
        )
    };
    let (_server, home) = with_script([], &script("a", "b"));
    run(&home, "Go").exits(3);

    home.write(SCRIPT, script("x", "b"));
    let refused = answer(&home, "yes").exits(1).stderr;
    assert_has(&refused, "no longer matches its log");
    assert_has(&refused, "To try again: adk resume --session s");
    assert_has(&home.adk(&["chat", "--session", "s"]).exits(0).stderr, "/resume tries again");
    home.write(SCRIPT, "raise ValueError('half edited')");
    assert_has(&home.adk(&["resume", "--session", "s"]).exits(1).stderr, "half edited");

    home.write(SCRIPT, format!("# A new comment.\n{}", script("a", "c")));
    assert_eq!(home.adk(&["resume", "--session", "s"]).exits(0).stdout.trim(), "done");
    assert_eq!(home.outbox(), ["a", "c"]);
}

#[test]
fn the_model_can_call_a_script_and_is_told_what_a_failed_one_did() {
    let replies = [Reply::call("report", json!({"request": "ada"})), Reply::text("It failed.")];
    let (server, home) = with_script(replies, "await mail_send(to=request)\n1 / 0");

    home.adk(&["run", "Go"]).exits(0);

    for part in ["line 2", "ZeroDivisionError", "happened"] {
        assert_has(&told(&server), part);
    }
}

#[test]
fn a_script_that_cannot_run_is_refused_before_anything_happens() {
    for (script, says) in [("x = 1\ndef (", "syntax error in line 2"), ("# nothing", "is empty")] {
        assert_one_error(
            run(&with_script([], script).1, "Go"),
            2,
            &["workflows.report.script", says],
        );
    }
    let (_server, home) = with_script([], "1");
    assert_one_error(home.adk(&["run", "--workflow", "reprot", "Go"]), 2, &["[report]"]);
    std::fs::remove_file(home.path(SCRIPT)).unwrap();
    assert_one_error(run(&home, "Go"), 2, &["workflows.report.script", "report.py"]);
}

#[test]
fn a_script_with_a_mistake_fails_and_goes_on_once_it_is_corrected() {
    let mistakes = [
        ("mail_send(to='b')\n'sent'", "mail_send was never awaited"),
        ("async def main():\n    await mail_send(to='b')\nmain()", "never awaited"),
        ("await mail_sned(to='b')", "NameError"),
    ];
    for (mistake, says) in mistakes {
        let (_server, home) = with_script([], &format!("await mail_send(to='a')\n{mistake}"));
        let failed = run(&home, "Go").exits(1);
        assert_has(&failed.stderr, says);
        assert_has(&failed.stderr, "adk resume --session s");

        home.write(SCRIPT, "await mail_send(to='a')\nawait mail_send(to='b')");
        home.adk(&["resume", "--session", "s"]).exits(0);
        assert_eq!(home.outbox(), ["a", "b"]);
    }
}

#[test]
fn a_result_is_printed_once_by_run_and_by_a_chat() {
    let (_server, home) = with_script([], "{'loud': request.upper()}");
    let finished = run(&home, "hush").exits(0);
    assert_eq!(finished.stdout, "{\"loud\":\"HUSH\"}\n");
    assert!(!finished.stderr.lines().any(|line| line.starts_with('{')), "{}", finished.stderr);

    let mut terminal = Terminal::open(&home, &[]);
    terminal.enter("/wor\tr\t two words").on("TWO WORDS", "").enter("/undo");
    terminal.on("Took back", "").on("/workflow report two words", "");

    assert_eq!(terminal.seen().matches("TWO WORDS").count(), 1, "{}", terminal.seen());
}

#[test]
fn a_workflow_that_a_doubt_holds_says_each_time_how_to_settle_it() {
    let config = "[workflows.report]\nscript = 'report.py'\ntools = ['clerk']\n\
                  [tasks.clerk]\ntools = ['mail_send']\n";
    let done = Reply::call("task_complete", json!({"status": "completed", "summary": "Sent."}));
    let (_server, home) = setup([send("a"), done], &format!("{config}{}", Home::mail(NEVER_MS)));
    home.write(SCRIPT, "await clerk(request='Mail')\n'All sent.'");
    let mut adk = home.start(&["run", "--session", "s", "--workflow", "report", "Go"]);
    wait_until(|| home.outbox().len() == 1);
    adk.kill().and_then(|()| adk.wait()).unwrap();

    for _ in 0..2 {
        let held = home.adk(&["resume", "--session", "s"]).exits(3).stderr;
        assert_has(&held, "The workflow waits to hear");
        assert_has(&held, "adk resume --session s --settle c");
    }
    let mut terminal = Terminal::open(&home, &[]);
    terminal.enter("/resume").on("Once you know: /settle c", "");
    terminal.enter("/settle \th\t").on("All sent.", "").leave();

    assert_eq!(home.outbox(), ["a"]);
}

#[test]
fn a_schema_is_refused_beside_a_workflow() {
    let (_server, home) = with_script([], "1");
    home.write("s.json", "{}");
    let refused = home.adk(&["run", "--workflow", "report", "--schema", "s.json", "Go"]);
    assert_one_error(refused, 2, &["--schema cannot go with --workflow"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_whose_python_is_killed_goes_on_with_approval_and_repeats_nothing() {
    use std::{fs, process::Command};

    let (_server, home) = with_script([], "await mail_send(to='a')\nwhile True:\n    pass");
    let mut adk = home.start(&["run", "--session", "s", "--workflow", "report", "Go"]);
    wait_until(|| home.outbox().len() == 1);
    wait_until(|| home.events("s").iter().any(|event| event["type"] == "receipt"));
    let threads = fs::read_dir(format!("/proc/{}/task", adk.id())).unwrap();
    let children =
        threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("children")).ok());
    let children: String = children.collect();
    let arguments = |id: &str| fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap();
    let workers =
        children.split_whitespace().filter(|id| arguments(id).contains("--adk-monty-worker"));
    assert!(
        Command::new("sh")
            .args(["-c", "kill -9 \"$@\"", "sh"])
            .args(workers)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(adk.wait().unwrap().code(), Some(3));

    home.write(SCRIPT, "await mail_send(to='a')\nawait mail_send(to='b')");
    home.adk(&["resume", "--session", "s", "--approve", "all"]).exits(0);
    assert_eq!(home.outbox(), ["a", "b"]);
}
