use std::time::Duration;

use adk_mcp::{McpErrorKind, McpToolset};

#[test]
fn settings_that_cannot_work_are_refused_with_their_cause() {
    let stdio = || McpToolset::stdio("s", ["server"]);
    let http = || McpToolset::http("s", "http://localhost/mcp");
    for (builder, cause) in [
        (McpToolset::stdio("", ["server"]), "1 to 32 characters"),
        (McpToolset::stdio("s", [""; 0]), "command is empty"),
        (McpToolset::http("s", "localhost:80/mcp"), "must start with http"),
        (stdio().timeout(Duration::ZERO), "more than zero"),
        (stdio().connect_timeout(Duration::MAX), "at most 7 days"),
        (stdio().read_only(["a"]).idempotent(["a"]), "in both"),
        (stdio().pass_env(["ADK_NEVER_SET"]), r#""ADK_NEVER_SET" is not set"#),
        (stdio().env("A=B", "c"), "cannot be the name"),
        (stdio().bearer_token("canary-key"), "needs a URL"),
        (http().env("A", "canary-key"), "needs a command"),
        (http().bearer_token("canary-key\r\nx: y"), "HTTP forbids"),
    ] {
        assert!(!format!("{builder:?}").contains("canary"));
        let error = builder.build().unwrap_err();
        assert_eq!(error.kind(), McpErrorKind::Configuration);
        let message = error.to_string();
        assert!(message.contains(cause) && !message.contains("canary"), "{message}");
    }
}
