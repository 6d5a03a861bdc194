use std::{fs, path::PathBuf};

use adk_core::tool::ToolErrorKind;
use adk_mcp::{McpError, McpToolset, OAuth};
use serde_json::{Value, json};

use crate::fixture::*;

struct Protected {
    script: Script,
    port: u16,
    _server: tokio::process::Child,
}

impl Protected {
    async fn start(oauth: Value) -> Self {
        let script = Script::new(json!({}));
        let (_server, port) = script.listen(0).await;
        let this = Self { script, port, _server };
        this.set(oauth);
        this
    }

    fn set(&self, oauth: Value) {
        self.script.set(json!({"pages": [[declare("a")]], "oauth": oauth}));
    }

    fn folder(&self) -> PathBuf {
        self.script.path().join("tokens")
    }

    /// Each toolset stands for another process.
    fn toolset(&self) -> McpToolset {
        at(self.port).oauth(OAuth::new(self.folder())).build().unwrap()
    }

    async fn log_in(&self) -> Result<(), McpError> {
        let login = self.toolset().login().await?;
        let url = reqwest::Url::parse(login.url()).unwrap();
        let browser = adk_http::client_for(&url).unwrap().build().unwrap();
        let visit = async {
            let page = browser.get(url).send().await.unwrap();
            let back = page.headers()["location"].to_str().unwrap();
            let stray = browser.get(back.replace("state=", "state=x")).send().await.unwrap();
            assert_eq!(stray.status(), 404);
            assert_eq!(browser.get(back).send().await.unwrap().status(), 200);
        };
        tokio::join!(login.finish(), visit).0
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.script.path().join(name)).unwrap()
    }
}

#[tokio::test]
async fn a_login_is_kept_in_a_private_file_until_the_logout() {
    let server = Protected::start(json!({})).await;
    let toolset = server.toolset();
    let error = toolset.list().await.err().unwrap().to_string();
    assert!(error.contains("401 Unauthorized; it needs a login"), "{error}");

    server.log_in().await.unwrap();
    let tool = toolset.list().await.unwrap().remove(0);
    let result = json!({"content": "canary-access-1 is too weak", "isError": true});
    let error = call(&tool, json!({"do": "return", "result": result})).await.unwrap_err();
    assert_eq!(error.message(), "[hidden] is too weak");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        let files = fs::read_dir(server.folder()).unwrap().map(|file| file.unwrap().path());
        let tokens = files.filter(|path| fs::read_to_string(path).unwrap().contains("canary"));
        assert_eq!((mode(server.folder()), tokens.map(mode).collect()), (0o700, vec![0o600]));
    }

    assert!(toolset.logout().unwrap() && !toolset.logout().unwrap());
    assert_eq!(call(&tool, json!({})).await.unwrap_err().kind(), ToolErrorKind::Failed);
}

#[tokio::test]
async fn a_token_that_is_refused_is_renewed_once_for_all_who_share_it() {
    let server = Protected::start(json!({})).await;
    server.log_in().await.unwrap();
    let (one, other) = (server.toolset(), server.toolset());
    let (one, other) = (one.list().await.unwrap(), other.list().await.unwrap());

    server.set(json!({"revoked": 1}));
    let results = tokio::join!(call(&one[0], json!({})), call(&other[0], json!({})));
    assert_eq!([results.0.unwrap().content, results.1.unwrap().content], ["a", "a"]);
    assert_eq!((&*server.read("issued"), server.script.received("tools/call").len()), ("2", 2));

    // Someone else has used the refresh token.
    fs::write(server.script.path().join("issued"), "9").unwrap();
    let error = call(&one[0], json!({})).await.unwrap_err();
    assert_eq!(error.kind(), ToolErrorKind::Failed);
    assert!(
        error.message().contains("needs a login") && !error.message().contains("canary"),
        "{error}"
    );
}

#[tokio::test]
async fn a_token_that_has_run_out_is_renewed_before_it_is_sent() {
    let server = Protected::start(json!({"lifetime": 0})).await;
    server.log_in().await.unwrap();
    server.set(json!({}));
    server.toolset().list().await.unwrap();
    assert_eq!(server.read("issued"), "2");
}

#[tokio::test]
async fn the_next_login_adds_the_scope_that_a_call_lacked() {
    let server = Protected::start(json!({})).await;
    server.log_in().await.unwrap();
    assert_eq!(server.read("scope"), "read");
    let tool = server.toolset().list().await.unwrap().remove(0);
    let error = call(&tool, json!({"mode": "write"})).await.unwrap_err();
    assert!(error.kind() == ToolErrorKind::Failed && error.message().contains("login"), "{error}");

    server.log_in().await.unwrap();
    assert_eq!(server.read("scope"), "read write");
    assert_eq!(call(&tool, json!({"mode": "write"})).await.unwrap().content, "a");
}

#[tokio::test]
async fn a_token_is_not_shown_to_another_server() {
    let (server, other) = (Protected::start(json!({})).await, Protected::start(json!({})).await);
    server.log_in().await.unwrap();
    other.log_in().await.unwrap();
    let error = listing_error(at(other.port).oauth(OAuth::new(server.folder()))).await;
    assert!(error.to_string().contains("401"), "{error}");
}

#[tokio::test]
async fn a_login_that_is_denied_or_leads_to_no_web_page_fails_with_the_cause() {
    for (oauth, cause) in [
        (json!({"denies": true}), "access_denied"),
        (json!({"page": "file:///canary"}), "cannot log in"),
    ] {
        let server = Protected::start(oauth).await;
        let error = server.log_in().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert!(!server.toolset().logout().unwrap());
    }
}
