//! A workflow of three chains that run side by side. Each has two rounds, and
//! their Tasks make identical calls.

use adk_runner::{Flow, Workflow};
use futures_util::future::try_join_all;

use super::machine::Hardware;
use crate::fixture::*;

pub(super) const NAME: &str = "flow";

/// A step is its tool and its target.
const CHAINS: [[(&str, &str); 2]; 3] = [
    [("post", "n0"), ("clerk", "n1")],
    [("clerk", "n1"), ("pay", "n0")],
    [("put", "n0"), ("file", "n2")],
];
const ROUNDS: usize = 2;

fn steps(chain: usize) -> impl Iterator<Item = (String, &'static str, &'static str)> {
    let steps = CHAINS[chain].into_iter().cycle().take(2 * ROUNDS).enumerate();
    steps.map(move |(index, (tool, to))| (format!("c{chain}s{index}"), tool, to))
}

/// Its result lists the Tasks that gave their work back.
pub(super) fn build() -> Workflow {
    Workflow::new(NAME, "", |_: String, flow: Flow| async move {
        let flow = &flow;
        let chains = [0, 1, 2].map(|chain| async move {
            let mut failed = Vec::new();
            for (label, tool, to) in steps(chain).collect::<Vec<_>>() {
                let done = match tool {
                    "clerk" => flow.agent::<()>(tool, format!("{label}:0:{to}")).await,
                    _ => flow.call(tool, json!({"to": to, "label": label})).await,
                };
                failed.extend(done.err().map(|_| label));
            }
            Ok::<_, ToolError>(failed)
        });
        Ok(try_join_all(chains).await?.concat())
    })
}

/// Returns the label of a step, at whichever attempt.
pub(super) fn label_of(world: &Hardware, call: &str) -> Option<String> {
    let step = call.split('_').next()?;
    world.disk.iter().find_map(|event| {
        let made = match &event.kind {
            EventKind::Started(started) => &started.call,
            EventKind::ApprovalRequested(request) => &request.call,
            _ => return None,
        };
        let arguments = Some(made).filter(|made| made.id == step)?.parsed_arguments().ok()?;
        arguments["label"].as_str().map(Into::into)
    })
}

/// Called when the turn says `completed`. Only a Task, or a tool that was cut off at each of its
/// attempts, may fail, and the workflow must then have been told.
pub(super) fn no_step_is_lost(world: &Hardware) {
    let result = world.disk.iter().rev().find_map(|event| match &event.kind {
        EventKind::Ended(ended) => ended.result.clone(),
        _ => None,
    });
    let failed: Vec<String> = serde_json::from_value(result.unwrap()).unwrap();
    for (label, tool, _) in (0..CHAINS.len()).flat_map(steps) {
        let happened = world.effects.iter().any(|effect| effect.wish.starts_with(&label));
        assert!(happened || failed.contains(&label), "the step {label} was lost");
        let is_third_attempt = |receipt: &Receipt| {
            receipt.result.call.ends_with("_2") && world.wish_of(&receipt.result.call) == label
        };
        let may_fail = tool == "clerk" || receipts(&world.disk).iter().any(is_third_attempt);
        assert!(may_fail || !failed.contains(&label), "the step {label} failed");
    }
}
