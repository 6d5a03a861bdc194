//! Turns what a server declares, and what the user says about it, into what the gate is told.

use std::collections::BTreeSet;

use adk_core::{Effect, ToolSpec, json::digest, tool::prefixed_name};
use serde_json::{Map, Value, json};

use crate::{
    resources::{self, Method},
    wire,
};

/// What the user says about a server's tools, by the server's own names for them.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) read_only: BTreeSet<String>,
    pub(crate) idempotent: BTreeSet<String>,
    pub(crate) approve: BTreeSet<String>,
    pub(crate) only: Option<BTreeSet<String>>,
    pub(crate) except: BTreeSet<String>,
    pub(crate) auto_approve: BTreeSet<String>,
    pub(crate) may_lack: BTreeSet<String>,
    pub(crate) approve_effects: bool,
    pub(crate) trust_hints: bool,
    pub(crate) deferred: bool,
    pub(crate) optional: bool,
}

/// A tool as the model is offered it.
#[derive(PartialEq)]
pub(crate) struct Offer {
    /// The name by which the server knows it.
    pub(crate) name: String,
    pub(crate) method: Method,
    pub(crate) spec: ToolSpec,
}

impl Rules {
    pub(crate) fn apply(&self, server: &str, declared: &[Value]) -> Result<Vec<Offer>, String> {
        self.check_names(
            server,
            declared.iter().filter_map(|tool| tool["name"].as_str()).collect(),
        )?;

        let mut offers = Vec::new();
        for tool in declared {
            let Some(name) = tool["name"].as_str().filter(|name| !name.is_empty()) else {
                tracing::warn!(server, "skipped an MCP tool that has no name");
                continue;
            };
            if self.except.contains(name) || self.only.as_ref().is_some_and(|o| !o.contains(name)) {
                continue;
            }
            match schema(tool) {
                Ok(schema) => {
                    let spec = self.spec(server, name, tool, schema);
                    offers.push(Offer { name: name.into(), method: Method::of(tool), spec });
                }
                Err(problem) => {
                    tracing::warn!(server, tool = name, "skipped an MCP tool: {problem}")
                }
            }
        }
        tell_apart(server, &mut offers);
        Ok(offers)
    }

    fn check_names(&self, server: &str, offered: BTreeSet<&str>) -> Result<(), String> {
        for name in self.may_lack.iter().filter(|name| !offered.contains(name.as_str())) {
            tracing::warn!(
                "the settings of the MCP server `{server}` name {name:?}, which it does not offer"
            );
        }
        let lists = [
            ("approve", Some(&self.approve)),
            ("read_only", Some(&self.read_only)),
            ("idempotent", Some(&self.idempotent)),
            ("only", self.only.as_ref()),
            ("except", Some(&self.except)),
        ];
        let is_known = |name: &str| {
            // These two come and go with the server's resources.
            let is_ours = [resources::LIST, resources::READ].contains(&name);
            is_ours || offered.contains(name) || self.may_lack.contains(name)
        };
        for (list, names) in lists {
            if let Some(name) = names.into_iter().flatten().find(|name| !is_known(name)) {
                let some: Vec<_> = offered.iter().take(100).map(|n| format!("{n:.80?}")).collect();
                return Err(format!(
                    "`{list}` names {name:?}, which it does not offer; its tools are [{}]",
                    some.join(", ")
                ));
            }
        }
        Ok(())
    }

    fn spec(&self, server: &str, name: &str, tool: &Value, schema: Value) -> ToolSpec {
        let description = tool["description"].as_str().or(tool["title"].as_str());
        let mut description = description.unwrap_or_default().to_owned();
        if !name.is_ascii() {
            // The name that the model gets has lost these characters.
            description = format!("{name:.200}: {description}");
        }
        let mut spec = ToolSpec::new(prefixed_name(server, name), description, schema);
        let hinted = |hint: &str| self.trust_hints && tool["annotations"][hint] == true;
        spec.effect = match name {
            _ if self.read_only.contains(name) || Method::of(tool) != Method::Call => {
                Effect::ReadOnly
            }
            _ if self.idempotent.contains(name) => Effect::Idempotent,
            _ if hinted("readOnlyHint") => Effect::ReadOnly,
            _ if hinted("idempotentHint") => Effect::Idempotent,
            _ => Effect::Mutating,
        };
        let harmless = spec.effect == Effect::ReadOnly;
        spec.parallel_safe = harmless;
        spec.deferred = self.deferred;
        let is_exempt = harmless || self.auto_approve.contains(name);
        spec.needs_approval = self.approve.contains(name) || (self.approve_effects && !is_exempt);
        spec
    }
}

/// Gives a digest to each name that was changed into another tool's.
fn tell_apart(server: &str, offers: &mut [Offer]) {
    let mut seen = BTreeSet::new();
    let names = offers.iter().map(|offer| offer.spec.name.clone());
    let shared: BTreeSet<_> = names.filter(|name| !seen.insert(name.clone())).collect();
    for Offer { name, spec, .. } in offers {
        if shared.contains(&spec.name) && !spec.name.ends_with(&**name) {
            spec.name = prefixed_name(server, &format!("{name}_{:.8}", digest(name, &Value::Null)));
        }
    }
}

/// Checks the outline of a tool's schema, and fills in the parts that some providers insist on.
/// The runner repairs what is inside.
fn schema(tool: &Value) -> Result<Value, &'static str> {
    let keys = ["inputSchema", "input_schema", "parameters"].into_iter();
    let written = keys.map(|key| &tool[key]).find(|schema| !schema.is_null());
    let decoded = written.and_then(Value::as_str).and_then(wire::parse);
    let mut schema = fields(decoded.as_ref().or(written)).ok_or("its schema is not an object")?;

    let is_object =
        |kind: &Value| kind.as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("object"));
    match schema.get("type").unwrap_or(&Value::Null) {
        Value::Null => {}
        Value::Array(kinds) if kinds.iter().any(is_object) => {}
        kind if is_object(kind) || kind == "dict" => {}
        _ => return Err("its arguments are not an object"),
    }
    let properties = fields(schema.get("properties"));
    let properties = properties.ok_or("the `properties` of its schema are not an object")?;
    schema.insert("type".into(), json!("object"));
    schema.insert("properties".into(), properties.into());
    Ok(schema.into())
}

/// Reads an object, or what languages write for an empty one.
fn fields(value: Option<&Value>) -> Option<Map<String, Value>> {
    match value {
        Some(Value::Object(fields)) => Some(fields.clone()),
        None | Some(Value::Null | Value::Bool(true)) => Some(Map::new()),
        Some(Value::Array(items)) if items.is_empty() => Some(Map::new()),
        Some(_) => None,
    }
}
