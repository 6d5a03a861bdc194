//! Asks a server what it offers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use rmcp::{ServiceError, model::ErrorCode};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{connection::Connection, resources, server::Server};

const LARGEST_LISTING: usize = 32 * 1024 * 1024;
const MOST_PAGES: usize = 10_000;
/// A listing ends after this many pages in a row that have no new tool.
const MOST_IDLE_PAGES: usize = 20;
/// The wait for an answer that a server does not owe us, or that we can do without.
const PATIENCE: Duration = Duration::from_secs(5);

/// Returns the declarations of a server's tools, and of those through which its resources are read.
pub(crate) async fn list(
    server: &Server,
    connection: &Arc<Connection>,
) -> Result<Vec<Value>, String> {
    let offers = connection.capabilities();
    let mut tools =
        if offers.tools.is_none() && (offers.resources.is_some() || offers.prompts.is_some()) {
            // Some servers forget to declare their tools.
            timeout(PATIENCE, pages(server, connection))
                .await
                .unwrap_or(Ok(Vec::new()))
                .unwrap_or_default()
        } else {
            pages(server, connection).await?
        };
    // Most frameworks declare resources whether or not there are any.
    if offers.resources.is_some()
        && (tools.is_empty() || timeout(PATIENCE, resources::exist(connection)).await == Ok(true))
    {
        resources::declare(&mut tools);
    }
    Ok(tools)
}

async fn pages(server: &Server, connection: &Arc<Connection>) -> Result<Vec<Value>, String> {
    let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
    let (mut params, mut size, mut idle_pages) = (json!({}), 0, 0);
    for _ in 0..MOST_PAGES {
        let page = match connection.ask("tools/list", params).await {
            Ok(page) => page,
            Err(ServiceError::McpError(error))
                if error.code == ErrorCode::METHOD_NOT_FOUND && size == 0 =>
            {
                return Ok(tools);
            }
            Err(error) => return Err(connection.describe(&error, server).await),
        };
        size += page.to_string().len();
        if size > LARGEST_LISTING {
            return Err(format!("they take more than {LARGEST_LISTING} bytes"));
        }
        let declared = match page.get("tools") {
            Some(Value::Array(declared)) => &declared[..],
            // This is how Go writes an empty list.
            Some(Value::Null) => &[],
            _ => return Err("its answer has no `tools`".into()),
        };
        let known = tools.len();
        tools
            .extend(declared.iter().filter(|tool| names.insert(tool["name"].to_string())).cloned());
        idle_pages = if tools.len() > known { 0 } else { idle_pages + 1 };

        let next = &page["nextCursor"];
        if next.is_null() || next == "" {
            return Ok(tools);
        }
        if !cursors.insert(next.to_string()) || idle_pages == MOST_IDLE_PAGES {
            let name = &server.name;
            tracing::warn!(
                "the MCP server `{name}` repeats a page of its tools, so some may be missing"
            );
            return Ok(tools);
        }
        params = json!({"cursor": next});
    }
    Err(format!("they take more than {MOST_PAGES} pages"))
}
