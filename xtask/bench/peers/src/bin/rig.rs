//! rig's agent, with its conversation memory.

use anyhow::{Context, Result};
use futures_util::StreamExt;
use rig_agent::{
    AgentBuilder,
    agent::MultiTurnStreamItem,
    tool::{DynamicTool, ToolOutput},
};
use rig_core::{
    memory::InMemoryConversationMemory, message::ToolName, providers::openai::OpenAIConfig,
};
use rig_reqwest::{ReqwestClient, reqwest};
use workload::chat::{self, Job};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    // The other peer turns TLS on in this build, and rig should not pay for reading certificates.
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let client =
        OpenAIConfig::new("unused").with_base_url(&job.url).connect(ReqwestClient::from(http));
    let mut tools = Vec::new();
    for name in chat::TOOLS {
        let schema = schemars::schema_for!(peers::Order).into();
        tools.push(DynamicTool::new(ToolName::new(name)?, chat::DESCRIPTION, schema, |given| {
            Box::pin(async move { Ok(ToolOutput::json(peers::act(given))) })
        }));
    }
    let agent = AgentBuilder::new(client.chat(chat::MODEL))
        .preamble(chat::INSTRUCTION)
        .memory(InMemoryConversationMemory::default())
        .dynamic_tools(tools)
        .build();
    job.run(async |turn| {
        let run = agent.prompt(chat::question(turn)).conversation("bench").max_turns(4);
        let (mut items, mut reply) = (run.stream(), None);
        while let Some(item) = items.next().await {
            if let MultiTurnStreamItem::FinalResponse(response) = item? {
                reply = Some(response.output());
            }
        }
        reply.context("there was no final response")
    })
    .await
}
