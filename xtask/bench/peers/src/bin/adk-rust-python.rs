//! adk-rust's REPL, which runs in this process: `adk-rust-python CASE`.

use adk_code::{
    CodeExecutor, ExecutionLanguage, ExecutionPayload, ExecutionRequest, ExecutionStatus,
    MontyExecutorBuilder,
};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let case = std::env::args().nth(1).context("give a case")?;
    let repl = MontyExecutorBuilder::new()
        .function_fn("double", "Doubles a number.", |given, _| async move {
            Ok(json!(given.first().and_then(Value::as_i64).map(|n| 2 * n)))
        })
        .build_repl()?;
    workload::python::run(&case, "double(i)", async |code| {
        let request = ExecutionRequest {
            language: ExecutionLanguage::Python,
            payload: ExecutionPayload::Source { code: code.into() },
            argv: Vec::new(),
            stdin: None,
            input: None,
            sandbox: repl.granted_policy(),
            identity: None,
        };
        let result = repl.execute(request).await?;
        ensure!(result.status == ExecutionStatus::Success, "{result:?}");
        Ok(result.output)
    })
    .await
}
