//! The operations of a file, with what a request to each is made of.

mod body;
mod parameter;
pub(crate) mod path;

use std::collections::HashSet;

use adk_core::json::digest;
use reqwest::Method;
use serde_json::Value;

pub(crate) use self::{
    body::{Body, Format},
    parameter::{Parameter, Place, Style},
};
use crate::document::{Document, fields};

/// How much of an operation's summary and description a model is given.
const DESCRIPTION_CHARS: usize = 1_000;

pub(crate) struct Operation {
    /// Unique in the file, and made of what a tool's name may have.
    pub(crate) id: String,
    /// The `operationId`, which may be missing or repeated.
    pub(crate) declared_id: Option<String>,
    pub(crate) method: Method,
    /// The key under `paths`.
    pub(crate) path: String,
    pub(crate) description: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<Body>,
    /// The ways to authenticate, if the operation has its own.
    pub(crate) security: Option<Value>,
}

/// Reads every operation, and warns of those that cannot be read.
pub(crate) fn all(document: &Document, api: &str) -> Vec<Operation> {
    let (mut operations, mut taken) = (Vec::new(), HashSet::new());
    let paths = fields(&document.root()["paths"]).filter(|(path, _)| !path.starts_with("x-"));
    for (path, item) in paths {
        let skip = |why: String| tracing::warn!(api, path, "skipped an operation: {why}");
        let Ok(item) = document.resolve(item).map_err(skip) else { continue };
        for (method, declared) in fields(item) {
            let Some(method) = method_named(method) else { continue };
            match Operation::read(document, method, path, item, declared) {
                Ok(mut operation) => {
                    operation.make_unique(&mut taken);
                    operations.push(operation);
                }
                Err(why) => skip(why),
            }
        }
    }
    operations
}

/// TRACE is left out, since all that it does is to show the request's secrets.
fn method_named(name: &str) -> Option<Method> {
    use Method as M;
    let methods = [M::GET, M::HEAD, M::OPTIONS, M::POST, M::PUT, M::PATCH, M::DELETE];
    methods.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(name))
}

impl Operation {
    fn read(
        document: &Document,
        method: Method,
        path: &str,
        item: &Value,
        declared: &Value,
    ) -> Result<Self, String> {
        let declared = document.resolve(declared)?;
        let declared_id = declared["operationId"].as_str().map(String::from);
        let id = declared_id.as_deref().map(plain).filter(|id| !id.is_empty());
        let body = Body::read(document, &declared["requestBody"])?;
        Ok(Self {
            id: id.unwrap_or_else(|| plain(&format!("{} {path}", method.as_str().to_lowercase()))),
            declared_id,
            description: describe(declared, &method, path),
            parameters: parameter::all(document, path, [item, declared], body.is_some())?,
            body,
            security: declared.get("security").cloned(),
            method,
            path: path.into(),
        })
    }

    /// The ending depends on this operation alone, so it is the same when others come and go.
    fn make_unique(&mut self, taken: &mut HashSet<String>) {
        if !taken.insert(self.id.clone()) {
            let ending = digest(self.method.as_str(), &self.path.as_str().into());
            self.id = format!("{}_{}_{ending:.6}", self.id, self.method.as_str().to_lowercase());
        }
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.id == name || self.declared_id.as_deref() == Some(name)
    }
}

/// Joins the runs of ASCII letters, digits, `_` and `-` in a name.
fn plain(name: &str) -> String {
    let runs = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    runs.filter(|run| !run.is_empty()).collect::<Vec<_>>().join("_")
}

fn describe(declared: &Value, method: &Method, path: &str) -> String {
    let [summary, details] =
        ["summary", "description"].map(|key| declared[key].as_str().unwrap_or_default().trim());
    let about =
        if details.starts_with(summary) { details } else { &format!("{summary}\n{details}") };
    // A tool's name loses such letters, and a search would then not find them.
    let id = declared["operationId"].as_str().filter(|id| !id.is_ascii());
    let about = format!("{about}\n{}", id.unwrap_or_default());
    let deprecated = if declared["deprecated"] == true { " (deprecated)" } else { "" };
    format!("{:.DESCRIPTION_CHARS$}\n{method} {path}{deprecated}", about.trim()).trim().into()
}
