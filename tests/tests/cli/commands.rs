//! The commands of a chat.

use adk_tests::{home::wait_until, server::Latch};

use crate::{terminal::Terminal, *};

fn piped(home: &Home, lines: &str) -> Finished {
    home.adk_with(&["chat", "--session", "s"], &[], lines.as_bytes())
}

fn heard(server: &Server) -> String {
    server.requests().last().unwrap().body["messages"].to_string()
}

#[test]
fn no_command_is_sent_to_the_model_but_a_path_is() {
    let server = Server::answering(|_| Reply::text("."));
    let home = Home::with_model(&server.url(), "");

    let finished =
        piped(&home, "/modle other\n/cost now\n/tmp is full\n/a/b.txt?\n /model x\n").exits(0);

    assert_has(&finished.stderr, "Did you mean /model?");
    let sent: Vec<_> =
        server.requests().iter().map(|it| it.last_text().trim().to_owned()).collect();
    assert_eq!(sent, ["/tmp is full", "/a/b.txt?", "/model x"]);
}

#[test]
fn a_command_that_is_typed_during_a_turn_waits_for_the_prompt() {
    let latch = Latch::default();
    let (server, home) = setup([Reply::text("First.").after(&latch)], "");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Go").on("Waiting for the model", "/cost\r").on("A command waits", "");
    latch.open();
    terminal.on("First.", "").enter("").on("Requests", "").leave();

    assert_eq!(server.requests().len(), 1);
}

#[test]
fn model_changes_the_name_or_the_server_and_no_key_follows_it() {
    let (own, other) =
        (Server::answering(|_| Reply::text("Own.")), Server::start([Reply::text("Other.")]));
    let config =
        format!("name = 'first'\n[models.backup]\nbase_url = '{}'\nname = 'b'", other.url());
    let home = Home::with_model(&own.url(), &config);
    let lines = b"A\n/model second\nB\n/model backup\nC\n/model default\nD\n";

    let finished = home.adk_with(&["chat"], &[("ADK_API_KEY", "secret")], lines).exits(0);

    assert_eq!(finished.stdout, "Own.\nOwn.\nOther.\nOwn.\n");
    let names: Vec<_> = own.requests().iter().map(|it| it.body["model"].clone()).collect();
    assert_eq!(names, ["first", "second", "first"]);
    assert_eq!(own.requests()[1].header("authorization"), Some("Bearer secret"));
    assert_eq!(other.requests()[0].header("authorization"), None);
    assert_has(&heard(&own), "Other.");
}

#[test]
fn a_model_that_cannot_be_built_leaves_the_one_that_works() {
    let (_server, home) =
        setup([Reply::text("Still here.")], "[models.broken]\nclient = 'litellm'");
    let mut terminal = Terminal::open(&home, &[]);
    terminal
        .enter("/model broken")
        .on("needs a server", "")
        .enter("Hi")
        .on("Still here.", "")
        .leave();
}

#[test]
fn undo_takes_back_the_words_names_the_effects_and_asks_before_a_repeat() {
    let done = || Reply::text("Done.");
    let (server, home) = setup([done(), send("ada"), done(), send("ada"), done()], &Home::mail(0));
    home.write("a.txt", "attached words");
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Hello").enter("/file a.txt").enter("Mail Ada").enter("/undo");
    terminal.on("Not undone: mail_send", "").on("stays done", "").enter(" again");
    terminal.on("it repeats call", "").on("[y/n] ", "n\r").on("Done.", "").leave();

    assert_eq!(
        (home.outbox(), heard(&server).matches("Mail Ada").count()),
        (vec!["ada".into()], 1)
    );
    ["Mail Ada again", "attached words"].iter().for_each(|part| assert_has(&heard(&server), part));
    let turns = |id| home.events(id).iter().filter(|event| event["type"] == "input").count();
    assert_eq!((turns("s"), turns("s-undo-1")), (2, 2));
}

#[test]
fn an_approved_repeat_of_an_undone_call_speaks_of_no_doubt() {
    let done = || Reply::text("Done.");
    let (_server, home) = setup([send("ada"), done(), send("ada"), done()], &Home::mail(0));
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("Mail Ada").enter("/undo").on("stays done", "").enter("");
    terminal.on("[y/n] ", "y\r").on("Done.", "").leave();

    assert_eq!(home.outbox(), ["ada", "ada"]);
    assert!(!terminal.seen().contains("settled"), "{}", terminal.seen());
}

#[test]
fn undo_keeps_a_doubt() {
    let (_server, home) = setup([Reply::text("Hi."), send("a")], &Home::mail(NEVER_MS));
    home.adk(&["run", "--session", "s", "Hello"]).exits(0);
    let mut adk = home.start(&["run", "--session", "s", "Mail"]);
    wait_until(|| home.outbox().len() == 1);
    adk.kill().and_then(|()| adk.wait()).unwrap();
    let doubts =
        || home.adk(&["sessions", "list", "--json"]).exits(0).lines()[0]["in_doubt"].clone();
    let call = doubts()[0].as_str().unwrap().to_owned();

    let undone = piped(&home, "/undo\n").exits(0).stderr;

    assert_has(undone.split_once("Took back").unwrap().1, &format!("/settle {call}=happened"));
    assert_eq!(doubts(), json!([call]));
    home.adk_with(&["chat", "-c"], &[], format!("/settle {call}=happened\n").as_bytes()).exits(0);
    assert_eq!(doubts(), json!([]));
    assert_has(&piped(&home, "/undo 3\n").exits(2).stderr, "has 2 turns");
}

#[test]
fn compact_leaves_the_model_a_summary() {
    let replies = ["Noted.", "Fine.", "The code is 4711.", "4711."].map(Reply::text);
    let (server, home) = setup(replies, "");

    let finished =
        piped(&home, "/compact\nMy code is 4711\nHow are you?\n/compact\nCode?\n").exits(0);

    ["nothing to summarise", "    The code is 4711."]
        .iter()
        .for_each(|it| assert_has(&finished.stderr, it));
    assert_has(&heard(&server), "The code is 4711.");
    assert!(!heard(&server).contains("My code"));
}

#[test]
fn new_and_sessions_move_between_conversations() {
    let server = Server::answering(|_| Reply::text("Noted."));
    let home = Home::with_model(&server.url(), "");

    let lines =
        "About walruses\n/new other\nAbout tax\n/sessions\n/sessions walrus\n/sessions 1\nMore\n";
    let finished = piped(&home, lines).exits(0);

    assert_eq!(server.requests()[1].body["messages"].to_string().matches("About").count(), 1);
    for part in ["Session other is new.", "other (this one)  About tax", "You: About walruses"] {
        assert_has(&finished.stderr, part);
    }
    assert!(heard(&server).contains("walruses") && !heard(&server).contains("tax"));
    assert_has(&piped(&home, "/new other\n").exits(2).stderr, "exists");
}

#[test]
fn tools_and_cost_say_what_there_is_and_what_it_came_to() {
    let config = format!(
        "name = 'm'\nprices = {{ input = 3.0, output = 15.0 }}\n{}approve = ['send']",
        Home::mail(0)
    );
    let (_server, home) = setup([0; 2].map(|_| Reply::text(".").usage(1_000, 100)), &config);

    let stderr = piped(&home, "A\nB\n/cost\n/tools\n/tools mail_send\n").exits(0).stderr;

    let words = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in
        ["m 2 2000 0 200 $0.009", "mail_search read-only", "mail_send: has effects, asks first"]
    {
        assert_has(&words, part);
    }
}

#[test]
fn tab_completes_a_command_a_path_and_a_name() {
    let (server, home) = setup([Reply::text("Read.")], "");
    home.write("my notes.txt", "attached words");
    let mut terminal = Terminal::open(&home, &[]);

    terminal
        .enter("/too\texe\t")
        .enter("/fi\tmy\t")
        .on("goes with your next", "")
        .enter("Read")
        .on("Read.", "")
        .leave();

    assert_has(&terminal.seen(), "execute_code: read-only");
    assert_has(&told(&server), "attached words");
}

#[test]
fn a_message_that_is_refused_keeps_its_files() {
    let (server, home) = setup([Reply::hang(), Reply::text("Read.")], "");
    home.write("a.txt", "attached words");
    let mut writer = home.start(&["run", "--session", "s", "Busy"]);
    server.wait_until(|server| server.requests().len() == 1);
    let mut terminal = Terminal::open(&home, &[]);

    terminal.enter("/file a.txt").enter("Read it").on("still attached", "");
    signal(&writer, libc::SIGINT);
    writer.wait().unwrap();
    terminal.enter("Now").on("Read.", "").leave();

    assert_has(&told(&server), "attached words");
}

#[test]
fn a_session_that_is_opened_again_is_recapped_and_a_new_id_is_called_new() {
    let replies = [
        Reply::text("In **Lisbon**."),
        Reply::text("I will mail it.").and_call("mail_send", json!({"to": "a"})),
    ];
    let (_server, home) = setup(replies, &format!("{}approve = ['send']", Home::mail(0)));
    assert_has(
        &home.adk(&["run", "--session", "s", "Where to?"]).exits(0).stderr,
        "new session s ·",
    );
    assert!(
        !home.adk(&["run", "--session", "s", "Book it"]).exits(3).stderr.contains("new session")
    );

    let mut terminal = Terminal::start(&home, &["chat", "--continue"], &[], 80);
    terminal.leave();

    let recap = ": Where to?\n│ You: Book it\n│ I will mail it.\nA call waits. /resume shows for what. \
         A new message drops what waits.";
    assert_has(&terminal.seen(), recap);
    assert_has(&home.adk(&["chat", "--session", "S"]).exits(0).stderr, "Session S is new.");
}
