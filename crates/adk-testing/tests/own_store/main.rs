//! The store contract, as someone with a store of their own meets it.

#![allow(clippy::unwrap_used)]

mod store;

use std::{env, process::Command};

const FAULT: &str = "ADK_TEST_STORE_FAULT";

fn has_fault(name: &str) -> bool {
    env::var(FAULT).is_ok_and(|fault| fault == name)
}

adk_testing::store_contract!(
    rows,
    store: store::Rows::default(),
    without: [files, due_sessions, imported_keys],
);

#[test]
fn a_broken_store_fails_with_the_name_of_the_rule() {
    for (fault, rule) in [
        ("two writers", "a second writer is refused and harms nothing"),
        ("gaps", "an append that breaks the sequence stores nothing"),
        ("scopes", "state is shared by its scope"),
        ("unreadable", "an unknown event is kept as it is and stops writers"),
    ] {
        let mut test = Command::new(env::current_exe().unwrap());
        test.arg(format!("rows::{}", rule.replace(' ', "_"))).arg("--nocapture").env(FAULT, fault);
        let output = test.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let expected = format!("this SessionStore breaks the rule \"{rule}\": ");
        assert!(!output.status.success() && said.contains(&expected), "{fault}: {said}");
    }
}
