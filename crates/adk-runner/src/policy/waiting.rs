//! Tools with which a model can wait: for the user, and for a time.

use std::time::Duration;

use adk_core::{FnTool, Tool, ToolContext, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::catalog::ASK_USER;

#[derive(Deserialize, JsonSchema)]
struct Question {
    #[schemars(length(min = 1, max = 10_000))]
    question: String,
    /// The only answers that the user may give. Leave it out for a free answer.
    #[schemars(length(max = 100))]
    options: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Sleep {
    #[schemars(range(min = 0))]
    seconds: f64,
}

/// Makes the tool `ask_user(question, options)`. The turn waits until the question is
/// [answered](crate::Resume::answer) with a string: one of the options, if there are any.
pub fn ask_user() -> impl Tool {
    let ask = |Question { question, options }, context: ToolContext| async move {
        let schema = match options.filter(|options| !options.is_empty()) {
            Some(options) => json!({"type": "string", "enum": options}),
            None => json!({"type": "string"}),
        };
        context.ask("answer", question, schema).await
    };
    let description = "Asks the user something that you need to go on, and returns the answer.";
    FnTool::new(ASK_USER, description, ask).read_only()
}

/// Makes the tool `sleep(seconds)`. The turn waits, and is [due](adk_core::Outcome::due_ms) when the
/// time is up.
pub fn sleep() -> impl Tool {
    let sleep = |Sleep { seconds }, context: ToolContext| async move {
        let time = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        context.sleep("timer", time).await?;
        Ok::<_, ToolError>("The time is up.")
    };
    let description = "Waits for a time, from seconds to months, and then lets you go on.";
    FnTool::new("sleep", description, sleep).read_only().polling()
}
