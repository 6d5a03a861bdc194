//! A command's template, a sentence to match and the template of its reply, a line each.

use adk_core::{FnTool, ScriptedModel, Status};
use adk_runner::{
    Agent, RunError,
    policy::{Command, Commands, Slot},
};
use anyhow::{Result, ensure};
use serde_json::Value;

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let input = String::from_utf8_lossy(input);
    let mut lines = input.splitn(3, '\n');
    let [template, sentence, reply] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let command = Command::new("act", [template])
        .slot("l", Slot::list(["on", "off", "Büro", "İ", "living room", ""]))
        .slot("n", Slot::range(-5..=100))
        .slot("w", Slot::wildcard())
        .reply(reply);
    let Ok(commands) = Commands::new([command]) else { return Ok(()) };

    let act = FnTool::new("act", "Acts.", |arguments: Value, _| async { Ok(arguments) });
    let agent = Agent::builder(ScriptedModel::new().say("No command.")).tool(act).plugin(commands);
    match agent.build()?.run(sentence).await {
        Err(RunError::Input(_)) => {}
        outcome => ensure!(outcome.clone()?.status == Status::Completed, "{outcome:?}"),
    }
    Ok(())
}
