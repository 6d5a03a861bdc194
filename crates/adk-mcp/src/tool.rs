//! One call of one tool, and what is known about it when it fails.

use std::{sync::Arc, time::Duration};

use adk_core::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use async_trait::async_trait;
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResponse, ErrorCode},
};
use serde_json::Value;

use crate::{output, server::Server};

/// The errors with which a server turns a request away before it runs anything. Any other, such as
/// an internal error or a proxy's timeout, can follow the effect.
const REJECTIONS: [ErrorCode; 3] =
    [ErrorCode::PARSE_ERROR, ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND];

pub(crate) struct McpTool {
    server: Arc<Server>,
    /// The name by which the server knows the tool.
    name: String,
    spec: ToolSpec,
}

impl McpTool {
    pub(crate) fn new(server: Arc<Server>, name: String, mut spec: ToolSpec) -> Self {
        // The tool's own deadlines pass first, since it knows whether the call was sent.
        spec.timeout = Some(server.connect_timeout + server.timeout + Duration::from_secs(2));
        Self { server, name, spec }
    }

    /// The official SDKs answer "invalid parameters" for a bad result too, after the handler has run.
    fn is_rejection(&self, code: ErrorCode) -> bool {
        REJECTIONS.contains(&code)
            || (code == ErrorCode::INVALID_PARAMS && self.spec.effect != Effect::Mutating)
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.spec == other.spec
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let server = &*self.server;
        let Value::Object(arguments) = arguments else {
            return Err(ToolError::failed("the arguments must be an object"));
        };
        let connection = server.connection().await;
        let connection =
            connection.map_err(|e| ToolError::failed(format!("the call was not sent. {e}")))?;

        let params = CallToolRequestParams::new(self.name.clone()).with_arguments(arguments);
        let problem = match tokio::time::timeout(server.timeout, connection.call(params)).await {
            Ok(Ok(CallToolResponse::Complete(result))) => {
                return output::convert(result, &self.name, &server.secrets);
            }
            Ok(Err(ServiceError::McpError(error))) if self.is_rejection(error.code) => {
                return Err(ToolError::failed(server.secrets.line(&error.message)));
            }
            Ok(Ok(_)) => "it asked for more input or made a task, which is not supported".into(),
            Ok(Err(error)) => connection.describe(&error, server).await,
            Err(_) => format!("it did not answer within {:?}", server.timeout),
        };
        Err(ToolError::uncertain(format!("MCP server `{}`: {problem}", server.name)))
    }
}
