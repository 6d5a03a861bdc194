use crate::*;

#[test]
fn a_script_of_ten_effects_pauses_at_the_sixth_and_finishes_in_a_new_process() {
    let script =
        "for n in range(1, 11):\n    await (bank_send if n == 6 else mail_send)(to=str(n))\nn";
    let bank = Home::mail(0).replace("mcp.mail", "mcp.bank");
    let config = format!(
        "[code]\ntools = ['mail_send', 'bank_send']\n{}{bank}approve = ['send']",
        Home::mail(0)
    );
    let (server, home) = setup([python(script), Reply::text("All ten.")], &config);

    home.adk(&["run", "--session", "s", "Send ten"]).exits(3);
    assert_eq!(home.outbox(), ["1", "2", "3", "4", "5"]);
    home.adk(&["resume", "--session", "s", "--approve", "all"]).exits(0);

    assert_eq!(home.outbox(), (1..=10).map(|n| n.to_string()).collect::<Vec<_>>());
    assert_has(&told(&server), r#""result":10"#);
    assert_eq!(home.events("s").iter().filter(|event| event["type"] == "receipt").count(), 11);
}

#[test]
#[ignore = "needs bubblewrap and the official filesystem server"]
fn one_turn_reads_through_the_filesystem_server_and_analyses_a_csv_with_cpython() {
    let files = std::env::var("ADK_TEST_MCP_FILESYSTEM").unwrap();
    let config = format!(
        "[code]\nexecutor = 'bubblewrap'\nmounts = [{{ host = '~/data', path = '/data' }}]\n\
         [mcp.files]\ncommand = [{files:?}, '~/data']\nread_only = ['read_text_file']"
    );
    let (server, home) = setup([], &config);
    home.write("data/note.txt", "Use the median.");
    home.write("data/sales.csv", "item,price\na,3\nb,10\nc,200\n");
    server.push(Reply::call("files_read_text_file", json!({"path": home.path("data/note.txt")})));
    server.push(python(
        "import csv, statistics\n\
         print(statistics.median(int(r['price']) for r in csv.DictReader(open('/data/sales.csv'))))",
    ));
    server.push(Reply::text("Ten."));

    home.adk(&["run", "Analyse"]).exits(0);

    assert_has(server.requests()[1].last_text(), "Use the median.");
    assert_has(&told(&server), r#""stdout":"10\n""#);
}

#[test]
fn a_command_from_the_file_needs_no_model() {
    let rule = "[[commands]]\ntool = 'mail_send'\nsentences = ['(mail|ping) [the] {to}']\n\
                slots = { to = { map = { desk = 'desk@example.org' } } }\nreply = 'Pinged {to}.'";
    let (server, home) = setup([], &format!("{}{rule}", Home::mail(0)));

    let finished = home.adk(&["run", "Ping the  DESK!"]).exits(0);

    assert_eq!((&*finished.stdout, home.outbox().len()), ("Pinged desk@example.org.\n", 1));
    assert_eq!((server.requests().len(), server.connections()), (0, 0));
}

#[test]
fn a_typo_in_a_guard_stops_the_run() {
    let (_server, home) = setup([], &format!("{}approve = ['sned']", Home::mail(0)));
    assert_one_error(home.adk(&["run", "Mail"]), 2, &["sned"]);
}

#[test]
fn a_key_that_the_json_library_reserves_is_an_ordinary_key_in_python() {
    let odd = r#"{"$serde_json::private::RawValue":"not json"}"#;
    let replies =
        [python(&format!("x = {odd}\nx")), Reply::text("."), python("[x]"), Reply::text(".")];
    let (server, home) = setup(replies, "");

    home.adk(&["run", "--session", "s", "Go"]).exits(0);
    assert_has(&told(&server), odd);
    home.adk(&["run", "--session", "s", "Again"]).exits(0);

    assert_has(&told(&server), &format!("[{odd}]"));
}

#[test]
fn that_key_is_an_ordinary_key_in_the_result_of_an_mcp_tool() {
    let (server, home) = setup([send("odd-key"), Reply::text(".")], &Home::mail(0));

    home.adk(&["run", "Go"]).exits(0);

    assert_has(&told(&server), r#"{"$serde_json::private::RawValue":"x y"}"#);
}
