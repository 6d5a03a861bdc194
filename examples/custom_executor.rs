//! An executor of your own behind `execute_code`. This one adds up a list of numbers.
//!
//! `cargo run -p adk-tests --example custom_executor`

use std::sync::Arc;

use adk_code::{
    BackendCapabilities, CodeExecutor, CodeToolset, ExecutionError, ExecutionLanguage,
    ExecutionPayload, ExecutionRequest, ExecutionResult, ExecutionStatus, Isolation,
};
use adk_core::{ScriptedModel, async_trait};
use adk_runner::Agent;
use serde_json::json;

struct Adder;

#[async_trait]
impl CodeExecutor for Adder {
    fn name(&self) -> &str {
        "adder"
    }

    fn capabilities(&self) -> BackendCapabilities {
        // Claim only what is true: the tool advertises and refuses by this.
        let mut capabilities = BackendCapabilities::new(Isolation::InProcess);
        capabilities.outside_effects = false;
        capabilities.enforces_filesystem = true;
        capabilities.enforces_network = true;
        capabilities.enforces_environment = true;
        capabilities
    }

    fn supports_language(&self, language: &ExecutionLanguage) -> bool {
        *language == "sum".into()
    }

    fn prompt_snippet(&self) -> Option<String> {
        Some("The code is numbers separated by spaces. The result is their sum.".into())
    }

    async fn execute(&self, request: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        let ExecutionPayload::Source { code } = request.payload else {
            return Err(ExecutionError::Unsupported("the adder takes only source text".into()));
        };
        // Code that ran and went wrong is a result. An error says that it did not run.
        let mut result = ExecutionResult::new(ExecutionStatus::Success);
        match code.split_whitespace().map(str::parse::<f64>).sum::<Result<f64, _>>() {
            Ok(sum) => result.output = Some(sum.into()),
            Err(error) => {
                (result.status, result.stderr) = (ExecutionStatus::Failed, error.to_string())
            }
        }
        Ok(result)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let factory = || Ok(Arc::new(Adder) as Arc<dyn CodeExecutor>);
    let code = CodeToolset::builder(factory).languages(["sum"]).allow_in_process().build()?;
    let model = ScriptedModel::new().call("execute_code", json!({"code": "1 2 3.5"})).say("6.5");
    Agent::builder(model.clone()).toolset(code).build()?.run("Add 1, 2 and 3.5.").await?;

    let request = model.requests().remove(1);
    let result = request.messages[2].results().next().ok_or("the model got no result")?;
    println!("{}", result.text());
    assert_eq!(result.content["result"], 6.5);
    Ok(())
}
