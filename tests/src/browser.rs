//! A person who logs in to an MCP server whose issuer asks them nothing.
#![allow(clippy::expect_used, reason = "a fixture that cannot run has to fail its test")]

use std::io::{BufRead, BufReader};

use reqwest::{Url, redirect::Policy};

use crate::home::{Finished, Home};

impl Home {
    /// Runs a login, and follows the address that it prints as far as it stays on this machine.
    pub fn log_in(&self, words: &[&str]) -> Finished {
        let mut adk = self.start(words);
        let mut address = String::new();
        let output = adk.stdout.as_mut().expect("the command's output");
        BufReader::new(output).read_line(&mut address).expect("a line of text");
        if let Ok(url) = Url::parse(address.trim()) {
            let is_local = |url: &Url| adk_http::is_loopback(url.host_str().unwrap_or_default());
            assert!(is_local(&url), "{url} is not on this machine");
            let redirects =
                Policy::custom(move |to| if is_local(to.url()) { to.follow() } else { to.stop() });
            let browser = adk_http::client_for(&url).expect("a client").redirect(redirects).build();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let visit = async { browser?.get(url).send().await };
            let page = runtime.expect("a runtime").block_on(visit);
            if !page.is_ok_and(|page| page.status().is_success()) {
                drop(adk.kill());
            }
        }
        Finished::of(adk)
    }
}
