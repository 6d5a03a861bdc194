//! The rules behind the contracts' macros. Nothing here is covered by the promise of stability.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "each rule is a test")]

pub mod executor;
pub mod store;

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use tokio::{runtime, time::timeout};

/// Only a subject that hangs takes this long.
const DEADLINE: Duration = Duration::from_secs(600);

/// Runs a test, so that its crate needs no macro of Tokio.
pub fn block_on(test: impl Future<Output = ()>) {
    runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test);
}

/// Runs the check of a rule. A failure names the trait and the rule.
pub async fn judge(seam: &str, rule: &str, check: impl Future<Output = ()>) {
    let found = match timeout(DEADLINE, AssertUnwindSafe(check).catch_unwind()).await {
        Ok(Ok(())) => return,
        Ok(Err(panic)) => match panic.downcast::<String>() {
            Ok(text) => *text,
            Err(other) => other.downcast_ref::<&str>().copied().unwrap_or("it panicked").into(),
        },
        Err(_) => format!("it did not finish within {DEADLINE:?}"),
    };
    panic!("this {seam} breaks the rule \"{}\": {found}", rule.replace('_', " "));
}

#[test]
fn every_rule_is_in_a_contract() {
    let contracts = [include_str!("../store_contract.rs"), include_str!("../executor_contract.rs")];
    let stores = std::fs::read_dir("src/rules/store").unwrap().map(|file| file.unwrap().path());
    let files = stores.filter(|path| !path.ends_with("mod.rs") && !path.ends_with("samples.rs"));
    for path in files.chain(["src/rules/executor.rs".into()]) {
        for rest in std::fs::read_to_string(path).unwrap().split("pub async fn ").skip(1) {
            let rule = rest.split(['(', '<']).next().unwrap();
            assert!(contracts.concat().contains(rule), "no contract has {rule}");
        }
    }
}
