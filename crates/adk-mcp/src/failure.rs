//! What is known about a call that has no result.

use adk_core::{Effect, ToolError};
use rmcp::{ErrorData, ServiceError, model::ErrorCode};

use crate::{connection::Connection, server::Server, wire::Fault};

/// A person has to visit a page before the server takes the request.
const VISIT_REQUIRED: ErrorCode = ErrorCode(-32_042);

/// The errors with which a server turns a request away before it runs anything. Any other, such as
/// an internal error or a proxy's timeout, can follow the effect.
const REJECTIONS: [ErrorCode; 7] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
    VISIT_REQUIRED,
];

pub(crate) async fn sort(
    error: ServiceError,
    server: &Server,
    connection: &Connection,
    effect: Effect,
) -> ToolError {
    if let ServiceError::McpError(error) = &error {
        let message = server.secrets.line(&error.message);
        if matches!(Fault::of(error.code), Some(Fault::Unsent | Fault::Refused)) {
            let name = &server.name;
            return ToolError::failed(format!(
                "the call did not run. MCP server `{name}`: {message}"
            ));
        }
        // The official SDKs answer "invalid parameters" for a bad result too, after the handler.
        if REJECTIONS.contains(&error.code)
            || (error.code == ErrorCode::INVALID_PARAMS && effect != Effect::Mutating)
        {
            return ToolError::failed(message + &pages_to_visit(error, server));
        }
    }
    uncertain(server, &connection.describe(&error, server).await)
}

fn pages_to_visit(error: &ErrorData, server: &Server) -> String {
    let pages = error.data.as_ref().and_then(|data| data["elicitations"].as_array());
    let lines = pages.into_iter().flatten().take(8).filter_map(|page| {
        let url = server.secrets.line(page["url"].as_str()?);
        let why = server.secrets.line(page["message"].as_str().unwrap_or_default());
        Some(format!("\nThe call did not run. The user must first visit {url} {why}"))
    });
    lines.collect()
}

pub(crate) fn silence(server: &Server) -> ToolError {
    uncertain(server, &format!("it did not answer within {:?}", server.timeout))
}

pub(crate) fn uncertain(server: &Server, problem: &str) -> ToolError {
    ToolError::uncertain(format!("MCP server `{}`: {problem}", server.name))
}
