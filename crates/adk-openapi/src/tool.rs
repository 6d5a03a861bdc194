//! Calls an operation as a tool.

use adk_core::{Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
use serde_json::Value;

use crate::{offer::OperationTool, request, response, schema, service};

#[async_trait]
impl Tool for OperationTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn whole_schema(&self) -> Option<Value> {
        self.spec.deferred.then(|| self.schema(schema::whole))
    }

    async fn call(&self, arguments: Value, context: ToolContext) -> Result<ToolOutput, ToolError> {
        let service = &self.api.service;
        let not_sent = |why: String| {
            ToolError::failed(service.secrets.hide(&format!("The request was not sent: {why}.")))
        };
        let request = request::build(self, &arguments, &context).await.map_err(not_sent)?;
        let exchange = async {
            match service::send(service.client(), request).await {
                Ok(answer) => response::read(answer, service, self.operation()).await,
                Err(error) if error.is_connect() => {
                    let origin = service.base_url.origin().ascii_serialization();
                    Err(not_sent(format!("cannot reach {origin}: {}", adk_http::cause(error))))
                }
                Err(error) => Err(response::lost(error)),
            }
        };
        tokio::time::timeout(service.timeout, exchange).await.unwrap_or_else(|_| {
            Err(ToolError::uncertain(format!("No answer came within {:?}.", service.timeout)))
        })
    }
}
