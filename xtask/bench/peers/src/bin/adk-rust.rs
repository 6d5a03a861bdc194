//! adk-rust's runner, on its memory or SQLite sessions.

use std::sync::Arc;

use adk_agent::LlmAgentBuilder;
use adk_core::Content;
use adk_model::{OpenAICompatible, OpenAICompatibleConfig};
use adk_runner::Runner;
use adk_session::{CreateRequest, InMemorySessionService, SessionService, SqliteSessionService};
use adk_tool::FunctionTool;
use anyhow::Result;
use futures_util::StreamExt;
use workload::chat::{self, Job};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let job = Job::from_arguments()?;
    let config = OpenAICompatibleConfig::new("unused", chat::MODEL).with_base_url(&job.url);
    let model = Arc::new(OpenAICompatible::new(config)?);
    let mut agent = LlmAgentBuilder::new("bench").instruction(chat::INSTRUCTION).model(model);
    for name in chat::TOOLS {
        let tool =
            FunctionTool::new(name, chat::DESCRIPTION, |_, given| async { Ok(peers::act(given)) });
        agent = agent.tool(Arc::new(tool.with_parameters_schema::<peers::Order>()));
    }
    let sessions: Arc<dyn SessionService> = match &job.file {
        Some(file) => {
            let url = format!("sqlite://{}?mode=rwc", file.display());
            let sessions = SqliteSessionService::new(&url).await?;
            sessions.migrate().await?;
            Arc::new(sessions)
        }
        None => Arc::new(InMemorySessionService::new()),
    };
    let session = CreateRequest {
        app_name: "bench".into(),
        user_id: "local".into(),
        session_id: Some("bench".into()),
        state: Default::default(),
    };
    sessions.create(session).await?;
    let runner = Runner::builder().app_name("bench").agent(Arc::new(agent.build()?));
    let runner = runner.session_service(sessions).build()?;
    job.run(async |turn| {
        let question = Content::new("user").with_text(chat::question(turn));
        let mut events = runner.run_str("local", "bench", question).await?;
        let mut reply = String::new();
        while let Some(event) = events.next().await {
            let response = event?.llm_response;
            let parts = response.content.iter().filter(|_| response.partial).flat_map(|c| &c.parts);
            reply.extend(parts.filter_map(|part| part.text()));
        }
        Ok(reply)
    })
    .await
}
