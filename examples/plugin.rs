//! A plugin that tightens the gate, and rejects a claim that the receipts do not bear out.
//!
//! `cargo run -p adk-tests --example plugin`

use adk_core::{
    FnTool, Plugin, ScriptedModel, async_trait,
    plugin::{CallContext, CallDecision, Completion, RunContext, Verdict},
};
use adk_runner::Agent;
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Mail {
    to: String,
}

struct MailPolicy;

#[async_trait]
impl Plugin for MailPolicy {
    async fn before_tool(&self, _: &RunContext, call: &CallContext<'_>) -> CallDecision {
        match call.arguments["to"].as_str() {
            Some(to) if !to.ends_with("@example.org") => {
                CallDecision::Refuse("Mail may go only to example.org.".into())
            }
            _ => CallDecision::Allow,
        }
    }

    async fn check_completion(&self, run: &RunContext, reply: &Completion<'_>) -> Verdict {
        let sent = run.receipts.iter().any(|receipt| !receipt.result.is_error);
        if reply.text.starts_with("Sent") && !sent {
            return Verdict::Reject("nothing was sent".into());
        }
        Verdict::Accept
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let send = FnTool::new("send", "Sends mail.", |mail: Mail, _| async move { Ok(mail.to) });
    let model = ScriptedModel::new()
        .call("send", json!({"to": "desk@example.com"}))
        .say("Sent!")
        .say("I may not write to that address.");
    let agent = Agent::builder(model).tool(send).plugin(MailPolicy).build()?;

    let outcome = agent.run("Write to desk@example.com.").await?;
    println!("{}", outcome.text);
    assert!(!outcome.text.starts_with("Sent"));
    Ok(())
}
