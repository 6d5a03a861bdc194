//! The tools of one API.

use std::{fmt, sync::Arc};

use adk_core::{Tool, ToolError, Toolset, async_trait};

/// The operations of one OpenAPI file. `name` begins the name of each tool.
///
/// # Arguments
///
/// Characters that providers refuse are replaced in a parameter's name: `page[size]` is
/// `page_size`, and `Sent<` is `Sent_lt`. A name that is taken gets its place, as in `id_query`,
/// and an `operationId` that repeats gets its method and a digest. The model is not asked for what
/// the settings give, for headers such as `Host`, or for `readOnly` fields. Every `style` of
/// parameter is supported.
///
/// Of several types of body, the first in this table is used:
///
/// | The operation takes | `body` is |
/// |---|---|
/// | JSON | Any value that fits the schema |
/// | A form | An object. A list repeats its field, and an object is JSON unless `encoding` gives a style. |
/// | `multipart/form-data` | An object, in which a binary field has the name of one of the session's files |
/// | Text or XML | A string |
/// | Anything else | The name of one of the session's files |
///
/// Values in a path, a query, a form or a cookie are percent-encoded, even under `allowReserved`.
/// These are refused:
///
/// - a path's value that is empty or only slashes, or that is or has the part `.` or `..`;
/// - a path that the server could take for another operation's, such as `/items/export` for
///   `/items/{id}`. `7/secrets`, `export/` and `Export` count too, since some servers decode `%2F`,
///   drop spare slashes or ignore case before they choose a route;
/// - a header's value that is not printable ASCII;
/// - an object whose key would pass for another parameter of the query.
///
/// The gate checks arguments against the file's schemas, circular ones included. It may allow more
/// than the server does: `oneOf` is read as `anyOf`, and `format` and rare keywords such as `not`
/// are left to the server.
#[derive(Clone)]
pub struct OpenApiToolset {
    pub(crate) name: String,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) instructions: Option<String>,
}

impl OpenApiToolset {
    /// Returns the API's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the tools. The spec of a deferred one has only an outline of its schema.
    pub fn list(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.clone()
    }
}

#[async_trait]
impl Toolset for OpenApiToolset {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(self.list())
    }

    fn instructions(&self) -> Option<String> {
        self.instructions.clone()
    }
}

impl fmt::Debug for OpenApiToolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenApiToolset").field("name", &self.name).finish_non_exhaustive()
    }
}
