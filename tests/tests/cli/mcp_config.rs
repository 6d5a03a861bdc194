//! Files that were written for other programs.

use serde_json::Value;

use crate::*;

fn mail_server() -> String {
    adk_tests::home::program("mail_server").display().to_string()
}

/// Returns an entry for the mail server, with more fields.
fn mail(more: Value) -> Value {
    let mut entry = json!({"command": mail_server(), "args": ["${userHome}/outbox", 0]});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

fn offered(server: &Server) -> Vec<String> {
    server.requests().last().unwrap().tool_names().into_iter().map(Into::into).collect()
}

const RUN: [&str; 6] = ["run", "--session", "s", "--mcp-config", "mcp.json", "Go"];

#[test]
fn an_imported_servers_effects_wait_for_approval_and_the_printed_command_gives_it() {
    let (_server, home) = setup([send("ann"), Reply::text("Sent.")], "");
    home.write("mcp.json", json!({"mcpServers": {"mail": mail(json!({}))}}).to_string());

    let waiting = home.adk(&RUN).exits(3);
    assert!(home.outbox().is_empty());
    assert_has(&waiting.stderr, "adk resume --session s --mcp-config mcp.json");
    home.adk(&["resume", "--session", "s", "--mcp-config", "mcp.json", "--approve", "all"])
        .exits(0);

    assert_eq!(home.outbox(), ["ann"]);
}

#[test]
fn the_user_can_waive_that_in_either_file() {
    for (entry, table, code) in [
        (json!({"autoApprove": ["send", "gone"]}), "", 0),
        (json!({"alwaysAllow": ["search"]}), "", 3),
        (json!({"trust": true}), "", 0),
        (json!({}), "[mcp.mail]\napprove_effects = false", 0),
        (json!({"autoApprove": ["send"]}), "[mcp.mail]\napprove = ['send']", 3),
    ] {
        let (_server, home) = setup([send("ann"), Reply::text("Sent.")], table);
        home.write("mcp.json", json!({"mcpServers": {"mail": mail(entry)}}).to_string());
        home.adk(&RUN).exits(code);
        assert_eq!(home.outbox().len(), usize::from(code == 0));
    }
}

#[test]
fn each_programs_layout_is_read_with_its_comments() {
    let entry = mail(json!({"type": "stdio", "disabledTools": ["search"], "icon": {}}));
    let line = json!({"command": format!("{} outbox 0", mail_server()), "includeTools": ["send"]});
    for text in [
        format!("// mine\r\n{{\"mcpServers\": {{\"mail\": {entry}, /* more */}}, \"theme\": 1,}}"),
        format!("\u{feff}{{\"inputs\": [], \"servers\": {{\"mail\": {entry}}}}}"),
        json!({"editor.tabSize": 2, "mcp": {"servers": {"mail": entry}}}).to_string(),
        json!({"mail": line}).to_string(),
        json!({"mail": entry}).to_string().replace("mail_server\"", "mail_server \""),
        json!({"mcpServers": {}, "servers": {"mail": entry}}).to_string(),
        json!({"mcpServers": {"github.com/example/servers/tree/main/mail": entry}}).to_string(),
        json!({"mcpServers": {"mail": entry, "off": mail(json!({"disabled": true}))}}).to_string(),
    ] {
        let (server, home) = setup([Reply::text(".")], "[code]\nexecutor = 'none'");
        home.write("mcp.json", &text);
        assert!(!home.adk(&RUN).exits(0).stderr.contains("warning"), "{text}");
        assert_eq!(offered(&server), ["mail_send"], "{text}");
    }
}

#[test]
fn a_hidden_tool_that_the_server_lacks_gets_a_warning() {
    let (_server, home) = setup([Reply::text(".")], "");
    home.write("mcp.json", json!({"mail": mail(json!({"disabledTools": ["Send"]}))}).to_string());
    assert_has(&home.adk(&RUN).exits(0).stderr, r#"name "Send", which it does not offer"#);
}

#[test]
fn placeholders_are_filled_once_and_the_server_starts_in_its_project() {
    let script = format!(
        "printf '%s|' \"$@\" \"$KEY\" \"$FROM_FILE\" > seen; exec {} outbox 0",
        mail_server()
    );
    let words = [
        "${A}",
        "${env:A}",
        "${B:-plan b}",
        "${workspaceFolderBasename}",
        "${input:api-key}",
        "${input:region}",
        "${1%x}",
    ];
    let words = [&["-c", &script, "sh"][..], &words].concat();
    let entry = json!({
        "command": "sh",
        "args": words,
        "env": {"KEY": "k-${A}", "UNSET": null},
        "envFile": "${workspaceFolder}/.env",
    });
    let (_server, home) = setup([Reply::text(".")], "");
    let inputs = json!([{"id": "region", "default": "north"}]);
    home.write(
        "shop/.vscode/mcp.json",
        json!({"inputs": inputs, "servers": {"m": entry}}).to_string(),
    );
    home.write("shop/.env", "# keys\r\nexport FROM_FILE=\"a # b\" # why\r\nKEY=beaten\r\n");

    let variables = [("A", "\"${B}"), ("ADK_INPUT_API_KEY", "typed")];
    home.adk_with(&["run", "--mcp-config", "shop/.vscode/mcp.json", "Go"], &variables, b"")
        .exits(0);

    let seen = std::fs::read_to_string(home.path("shop/seen")).unwrap();
    assert_eq!(seen, "\"${B}|\"${B}|plan b|shop|typed|north|${1%x}|k-\"${B}|a # b|");
}

#[test]
fn an_argument_may_name_a_variable_that_the_entry_itself_sets() {
    let (_server, home) = setup([Reply::text(".")], "");
    let script = r#"printf '%s|' "$@" > seen"#;
    let words = ["-c", script, "sh", "Authorization:${AUTH}", "${PEM}", "${ONE}", "${BARE}"];
    let entry =
        json!({"command": "sh", "args": words, "env": {"AUTH": "Bearer x"}, "envFile": ".env"});
    home.write("mcp.json", json!({"m": entry}).to_string());
    home.write(".env", "PEM='a\nb=='\nONE = \"c\\nd\" # or \"e\"\nBARE=pa$s#1 # why\n# PEM=old");

    home.adk_with(&RUN, &[("AUTH", "for another program")], b"").exits(0);

    let seen = std::fs::read_to_string(home.path("seen")).unwrap();
    assert_eq!(seen, "Authorization:Bearer x|a\nb==|c\nd|pa$s#1|");
}

#[test]
fn an_imported_server_gets_the_networks_settings_and_no_other_variable() {
    let (_server, home) = setup([Reply::text(".")], "");
    home.write(
        "mcp.json",
        json!({"m": {"command": "sh", "args": ["-c", "env > seen"]}}).to_string(),
    );

    home.adk_with(&RUN, &[("NODE_EXTRA_CA_CERTS", "ours.pem"), ("KEY", "canary")], b"").exits(0);

    let seen = std::fs::read_to_string(home.path("seen")).unwrap();
    assert!(seen.contains("NODE_EXTRA_CA_CERTS=ours.pem") && !seen.contains("canary"), "{seen}");
}

#[test]
fn a_server_that_cannot_be_used_costs_one_warning_and_fails_the_doctor() {
    let config = "[agent]\ntools = ['mail_send', 'gone_x']\n[code]\ntools = ['unset_x']";
    let server = Server::answering(|_| Reply::text("Fine."));
    let home = Home::with_model(&server.url(), config);
    let servers = json!({
        "mail": mail(json!({})),
        "gone": {"command": "no-such-program"},
        "unset": mail(json!({"env": {"KEY": "${NEVER_SET}"}})),
        "empty": {},
    });
    home.write("mcp.json", json!({"mcpServers": servers}).to_string());

    let stderr = home.adk(&RUN).exits(0).stderr;

    assert_eq!(offered(&server), ["mail_send"]);
    assert_eq!(stderr.matches("warning: going on without").count(), 3, "{stderr}");
    for cause in ["no-such-program", "NEVER_SET is not set", "neither a \"command\""] {
        assert_has(&stderr, cause);
    }
    assert_has(&home.adk(&["doctor", "--mcp-config", "mcp.json"]).exits(2).stdout, "FAIL mcp.gone");
}

#[test]
fn a_file_of_the_wrong_kind_gets_advice() {
    let servers = "{ // mine\n\"mcpServers\": {\"a\": {\"command\": \"a\"}}}";
    for (flag, name, text, advice) in [
        ("--config", "claude_desktop_config.json", servers, "give it as --mcp-config"),
        ("--config", "mcp.jsonc", r#"{"servers": {}}"#, "give it as --mcp-config"),
        ("--config", "root_agent.yaml", "name: root\nmodel: x", "is YAML"),
        ("--config", "agent.conf", "# mine\nagent:\n  name: root", "is YAML"),
        ("--config", "AGENTS.md", "Be brief.", "--instruction-file"),
        ("--mcp-config", "adk.toml", "[mcp.a]\ncommand = ['a']", "give it as --config"),
        ("--mcp-config", "pasted.json", "```json\n{}\n```", "backticks"),
        ("--mcp-config", "a.json", r#"{"theme": 1}"#, "has no MCP servers"),
        (
            "--mcp-config",
            "b.json",
            "{\"servers\":\n{\"a\": {\"command\": \"C:\\Users\"}}}",
            "b.json:2: ",
        ),
    ] {
        let home = Home::default();
        home.write(name, text);
        assert_one_error(home.adk(&["run", flag, name, "Hi"]), 2, &[advice]);
    }
}

#[test]
fn an_instruction_file_is_read_only_when_it_is_named() {
    let server = Server::answering(|_| Reply::text("."));
    let instruction = |config: &str, flags: &[&str]| {
        let home = Home::with_model(&server.url(), config);
        home.write("AGENTS.md", "\u{feff}# Here\r\nUse tabs.\r\n");
        home.write(".config/adk/AGENTS.md", "Use spaces.");
        home.write(".mcp.json", json!({"mcpServers": {"mail": mail(json!({}))}}).to_string());
        home.adk(&[&["run", "Hi"], flags].concat()).exits(0);
        assert_eq!(offered(&server), ["execute_code"]);
        server.requests().last().unwrap().messages()[0]["content"].as_str().unwrap().to_owned()
    };
    let named = "[agent]\ninstruction = 'Be brief.'\ninstruction_file = 'AGENTS.md'";

    assert_eq!(instruction("", &[]), "Use execute_code for any calculation.");
    assert_eq!(instruction(named, &[]), "Be brief.\n\nUse spaces.");
    assert_eq!(
        instruction(named, &["--instruction-file", "AGENTS.md"]),
        "Be brief.\n\n# Here\nUse tabs."
    );
    let home = Home::with_model(&server.url(), named);
    assert_one_error(home.adk(&["run", "Hi"]), 2, &["agent.instruction_file", "AGENTS.md"]);
    home.write(".config/adk/AGENTS.md", "\n");
    assert_has(&home.adk(&["run", "Hi"]).exits(0).stderr, "AGENTS.md\" is empty");
}

#[test]
#[ignore = "needs git and the official filesystem and git servers"]
fn an_unchanged_file_runs_a_chore_on_the_official_filesystem_and_git_servers() {
    let (server, home) = setup([], "");
    home.write("repo/NOTES.md", "teh plan\n");
    home.write(".gitconfig", "[user]\nname = test\nemail = test@example.org");
    let (repo, notes) = (home.path("repo"), home.path("repo/NOTES.md"));
    let git = |words: &[&str]| {
        let mut git = std::process::Command::new("git");
        let output =
            git.args(words).current_dir(&repo).env("HOME", home.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for words in [&["init"][..], &["add", "."], &["commit", "-m", "Begin"]] {
        git(words);
    }
    let program = |variable| std::env::var(variable).unwrap();
    let servers = json!({
        "filesystem": {"command": program("ADK_TEST_MCP_FILESYSTEM"), "args": [repo]},
        "git": {"command": program("ADK_TEST_MCP_GIT"), "args": ["--repository", repo]},
    });
    home.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let steps = [
        ("filesystem_read_text_file", json!({"path": notes})),
        (
            "filesystem_edit_file",
            json!({"path": notes, "edits": [{"oldText": "teh", "newText": "the"}]}),
        ),
        ("git_git_add", json!({"repo_path": repo, "files": ["NOTES.md"]})),
        ("git_git_commit", json!({"repo_path": repo, "message": "Fix a typo"})),
    ];
    steps.into_iter().for_each(|(tool, arguments)| server.push(Reply::call(tool, arguments)));
    server.push(Reply::text("Fixed."));

    assert!(!home.adk(&RUN).exits(3).stderr.contains("warning"));
    for code in [3, 3, 3, 0] {
        assert_eq!(git(&["log", "--format=%s"]), "Begin\n");
        let words = ["resume", "--session", "s", "--mcp-config", "mcp.json", "--approve", "all"];
        home.adk(&words).exits(code);
    }

    assert_has(server.requests()[1].last_text(), "teh plan");
    assert_eq!(git(&["log", "--format=%s"]), "Fix a typo\nBegin\n");
    assert_eq!(git(&["show", "HEAD:NOTES.md"]), "the plan\n");
}
