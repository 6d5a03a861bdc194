use crate::*;

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let server = Server::answering(|request| Reply::text(request.body["model"].as_str().unwrap()));
    let home = Home::with_model(&server.url(), "name = 'file'");
    let model = |flags: &[&str], variable: &str| {
        home.adk_with(&[&["run", "Hi"], flags].concat(), &[("ADK_MODEL", variable)], b"")
            .exits(0)
            .stdout
    };
    assert_eq!(model(&["--model", "flag"], "variable"), "flag\n");
    assert_eq!(model(&[], "variable"), "variable\n");
    assert_eq!(model(&[], ""), "file\n");
    assert_eq!(server.requests()[0].body["temperature"], 0.4);
}

#[test]
fn a_file_in_the_current_folder_is_not_read_unasked() {
    let (_server, home) = setup([Reply::text("Safe.")], "");
    ["adk.toml", "config.toml"].iter().for_each(|name| home.write(name, "not even TOML"));
    assert_eq!(home.adk(&["run", "Hi"]).exits(0).stdout, "Safe.\n");
}

#[test]
fn a_file_works_however_it_was_saved() {
    let server = Server::answering(|request| {
        Reply::text(request.messages()[0]["content"].as_str().unwrap())
    });
    let text = format!(
        "[model]\nbase_url = '{}/'\n[agent]\ninstruction = '''Café\nau lait'''\n",
        server.url()
    );
    let crlf = text.replace('\n', "\r\n");
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    for bytes in [
        format!("\u{feff}{crlf}").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        utf16(&format!("# Заметка\n{text}"), u16::to_be_bytes),
        crlf.chars().map(|c| c as u8).collect(),
    ] {
        let home = Home::default();
        home.write("saved.toml", bytes);
        assert_eq!(
            home.adk(&["run", "--config", "~/saved.toml", "Hi"]).exits(0).stdout,
            "Café\nau lait\n"
        );
    }
}

#[test]
fn paths_start_from_the_file_or_from_home() {
    let config =
        "[session]\nstore = 'state/s.db'\n[code]\nmounts = [{ host = '~/data', path = '/data' }]";
    let (server, home) = setup([python("open('/data/n.txt').read()"), Reply::text(".")], config);
    home.write("data/n.txt", "seven");

    home.adk(&["run", "Read"]).exits(0);

    assert_has(&told(&server), "seven");
    assert!(home.path(".config/adk/state/s.db").is_file());
}

#[test]
fn a_mistake_gets_the_file_the_line_and_the_fix() {
    for (text, parts) in [
        ("[agent]\n\nmax_step = 3", &["c.toml:3:", "`max_step`", "did you mean `max_steps`?"][..]),
        ("[modle]", &["c.toml:1:", "did you mean `model`?"]),
        ("[model]\nurl = 'x'", &["c.toml:2:", "did you mean `base_url`?"]),
        ("[model]\nclient = 'antropic'", &["c.toml:2:", "did you mean `anthropic`?"]),
        ("[mcp.a]\naprove = []", &["c.toml:2:", "did you mean `approve`?"]),
        (
            "[code]\nmounts = [{ host = 'a', path = '/a', acess = 'x' }]",
            &["did you mean `access`?"],
        ),
        ("[agent]\nzzz = 1", &["expected one of: name, instruction"]),
        ("[agent]\nmax_steps = '3'", &["c.toml:2:", "string"]),
        ("[agent]\nmax_steps = 0", &["c.toml:2:", "nonzero"]),
        ("[agent]\nname = “x”", &["c.toml:2:", "straight"]),
        ("[session]\nstore = \"C:\\Users\\me\"", &["c.toml:2:", "single quotes"]),
        (
            "[tasks.t]\ntools = ['execute_cod']",
            &["tasks.t.tools", "did you mean \"execute_code\"?"],
        ),
        ("[code]\nurl = 'http://127.0.0.1:1'", &["code.url has no meaning"]),
        ("[code]\nlanguages = ['shell']", &["does not run `shell`"]),
        ("[mcp.a]\nread_only = []", &["[mcp.a] needs either"]),
        ("[mcp.a]\ncommand = 'a b'", &["c.toml:2:", "write a list"]),
    ] {
        let home = Home::default();
        home.write("c.toml", text);
        let words = ["run", "--config", "c.toml", "--base-url", "http://127.0.0.1:1/v1", "Hi"];
        assert_one_error(home.adk(&words), 2, parts);
    }
}

#[test]
fn init_writes_a_file_whose_every_key_is_valid_and_never_overwrites() {
    let home = Home::default();
    home.adk(&["init"]).exits(0);
    home.adk(&["sessions", "list"]).exits(0);
    assert_one_error(home.adk(&["init"]), 2, &["exists"]);

    let starter = std::fs::read_to_string(home.path(".config/adk/config.toml")).unwrap();
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let settings: Vec<_> =
        starter.lines().map(|line| line.trim_start_matches("# ")).filter(is_setting).collect();
    assert!(settings.len() > 60, "{settings:?}");
    home.write("all.toml", settings.join("\n"));
    home.adk(&["sessions", "list", "--config", "all.toml"]).exits(0);
}
