//! Headless Chromium, driven through ChromeDriver.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use adk_tests::serving::Client;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::Calls;

/// With these, Chromium contacts nothing but the page's own server.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --disable-dev-shm-usage --lang=en-US";

pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ESCAPE: &str = "\u{e00c}";
pub(crate) const DOWN: &str = "\u{e015}";

pub(crate) struct Browser {
    driver: Child,
    client: Client,
    session: String,
    page: SocketAddr,
    pub(crate) profile: TempDir,
}

impl Browser {
    pub(crate) async fn open(page: SocketAddr, address: &str) -> Self {
        let mut driver = Command::new("chromedriver");
        let mut driver = driver.arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = lines.map(Result::unwrap).find_map(|line| {
            line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok()
        });
        let client = Client::new(SocketAddr::from(([127, 0, 0, 1], port.unwrap())));

        let profile = tempfile::tempdir().unwrap();
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        if profile.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".into());
        }
        let mut browser = Self { driver, client, session: "/session".into(), page, profile };
        let options =
            json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let made = browser.post("", json!({"capabilities": {"alwaysMatch": options}})).await;
        browser.session = format!("/session/{}", made["sessionId"].as_str().unwrap());
        browser.emulate(1280, 760, "light").await;
        browser.visit(address).await;
        browser
    }

    pub(crate) async fn visit(&self, address: &str) {
        self.post("/url", json!({"url": format!("http://{}/{address}", self.page)})).await;
    }

    pub(crate) async fn reload(&self) {
        self.post("/refresh", json!({})).await;
    }

    /// Opens another tab, and closes this one.
    pub(crate) async fn replace_tab(&self, address: &str) {
        let handle = self.post("/window/new", json!({"type": "tab"})).await["handle"].take();
        self.client.ok("DELETE", &format!("{}/window", self.session), Value::Null).await;
        self.post("/window", json!({"handle": handle})).await;
        self.emulate(1280, 760, "light").await;
        self.visit(address).await;
    }

    pub(crate) async fn devtools(&self, command: &str, params: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params})).await;
    }

    pub(crate) async fn post(&self, route: &str, body: Value) -> Value {
        self.client.ok("POST", &format!("{}{route}", self.session), body).await["value"].take()
    }

    pub(crate) async fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1.5, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setDeviceMetricsOverride", size).await;
        self.devtools("Emulation.setEmulatedMedia", media).await;
    }

    /// Returns the text of each element that `selector` finds.
    pub(crate) async fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)";
        let texts = self.post("/execute/sync", json!({"script": script, "args": [selector]})).await;
        serde_json::from_value(texts).unwrap()
    }

    /// Waits for an element whose text contains `text`.
    pub(crate) async fn sees(&self, selector: &str, text: &str) {
        let found = async || self.texts(selector).await.iter().any(|it| it.contains(text));
        self.retry(&format!("see {text:?} in {selector}"), found).await;
    }

    pub(crate) async fn click(&self, selector: &str) {
        self.act(selector, "click", json!({})).await;
    }

    /// Waits until `selector` finds nothing.
    pub(crate) async fn lacks(&self, selector: &str) {
        self.retry(&format!("lose {selector}"), async || self.texts(selector).await.is_empty())
            .await;
    }

    /// Waits until an expression has this value.
    pub(crate) async fn finds(&self, expression: &str, value: impl Into<Value>) {
        let (script, value) = (format!("return {expression}"), value.into());
        let holds = async || self.evaluate(&script).await == value;
        self.retry(&format!("find {expression} to be {value}"), holds).await;
    }

    /// Presses a key, wherever the focus is.
    pub(crate) async fn press(&self, key: &str) {
        let actions = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.post("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Writes a message, and sends it.
    pub(crate) async fn say(&self, text: &str) {
        self.write("#text", text).await;
        self.click("#send").await;
    }

    /// Returns one edge of the first element that `selector` finds.
    pub(crate) async fn edge(&self, selector: &str, edge: &str) -> f64 {
        let script =
            format!("return document.querySelector({selector:?}).getBoundingClientRect().{edge}");
        self.evaluate(&script).await.as_f64().unwrap()
    }

    pub(crate) async fn evaluate(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({"script": script, "args": []})).await
    }

    pub(crate) async fn write(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text})).await;
    }

    pub(crate) async fn replace(&self, selector: &str, text: &str) {
        // Control and A select all, and the third key lets go of Control.
        self.write(selector, &format!("\u{e009}a\u{e000}{text}")).await;
    }

    /// Tries again while the element is missing, hidden or resting.
    async fn act(&self, selector: &str, action: &str, body: Value) {
        let attempt = async || {
            let usable = format!("{selector}:not([aria-disabled=true], [aria-busy=true] *)");
            let query = json!({"using": "css selector", "value": usable});
            let found = self.post("/elements", query).await;
            let Some(id) = found[0].as_object().and_then(|it| it.values().next()?.as_str()) else {
                return false;
            };
            let path = format!("{}/element/{id}/{action}", self.session);
            self.client.call("POST", &path, body.clone()).await.0 == 200
        };
        self.retry(&format!("{action} {selector}"), attempt).await;
    }

    async fn retry(&self, what: &str, attempt: impl AsyncFn() -> bool) {
        let began = Instant::now();
        while !attempt().await {
            if began.elapsed() > Duration::from_secs(90) {
                let (page, errors) = (self.texts("body").await, self.errors().await);
                panic!("could not {what}: {page:?} {errors:?}");
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Returns the console's errors so far. An error status of the API is not one.
    async fn errors(&self) -> Vec<Value> {
        let log = self.post("/se/log", json!({"type": "browser"})).await;
        let wrong = |line: &&Value| line["level"] == "SEVERE" && line["source"] != "network";
        log.as_array().unwrap().iter().filter(wrong).cloned().collect()
    }

    pub(crate) async fn had_no_errors(&self) {
        assert_eq!(self.errors().await, [] as [Value; 0]);
    }

    /// Saves a screenshot, if `ADK_TEST_SCREENSHOTS` names a folder.
    pub(crate) async fn shoot(&self, name: &str) {
        let Some(folder) = env::var_os("ADK_TEST_SCREENSHOTS") else { return };
        let shot =
            self.client.ok("GET", &format!("{}/screenshot", self.session), Value::Null).await;
        let picture = STANDARD.decode(shot["value"].as_str().unwrap()).unwrap();
        fs::write(Path::new(&folder).join(format!("{name}.png")), picture).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The browser would outlive a driver that is merely killed.
        if let Ok(mut socket) = TcpStream::connect(self.client.address()) {
            let quit = format!("DELETE {} HTTP/1.1\r\nhost: localhost\r\n\r\n", self.session);
            let _ = socket.set_read_timeout(Some(Duration::from_secs(60)));
            let _ = socket.write_all(quit.as_bytes()).and_then(|()| socket.read(&mut [0]));
        }
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
