//! Turns what a server declares, and what the user says about it, into what the gate is told.

use std::collections::{BTreeSet, HashMap};

use adk_core::{Effect, ToolSpec, tool::wire_name};
use serde_json::{Value, json};

const LONGEST_NAME: usize = 64;

/// What the user says about a server's tools, by the server's own names for them.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) read_only: BTreeSet<String>,
    pub(crate) idempotent: BTreeSet<String>,
    pub(crate) approve: BTreeSet<String>,
    pub(crate) only: Option<BTreeSet<String>>,
    pub(crate) except: BTreeSet<String>,
    pub(crate) approve_effects: bool,
    pub(crate) trust_hints: bool,
    pub(crate) deferred: bool,
}

impl Rules {
    /// Returns the tools to offer, each with the name by which the server knows it.
    pub(crate) fn apply(
        &self,
        server: &str,
        declared: &[Value],
    ) -> Result<Vec<(String, ToolSpec)>, String> {
        self.check_names(declared.iter().filter_map(|tool| tool["name"].as_str()).collect())?;

        let (mut tools, mut taken) = (Vec::new(), HashMap::new());
        for tool in declared {
            let Some(name) = tool["name"].as_str().filter(|name| !name.is_empty()) else {
                tracing::warn!(server, "skipped an MCP tool that has no name");
                continue;
            };
            if self.except.contains(name) || self.only.as_ref().is_some_and(|o| !o.contains(name)) {
                continue;
            }
            let spec = match schema(tool) {
                Ok(schema) => self.spec(server, name, tool, schema),
                Err(problem) => {
                    tracing::warn!(server, tool = name, "skipped an MCP tool: {problem}");
                    continue;
                }
            };
            match taken.insert(spec.name.clone(), name) {
                None => tools.push((name.into(), spec)),
                Some(other) if other == name => {
                    return Err(format!("it declares {name:?} twice; hide it with `except`"));
                }
                Some(other) => {
                    return Err(format!(
                        "its tools {other:?} and {name:?} would both be named `{}`; \
                         hide one with `except`",
                        spec.name
                    ));
                }
            }
        }
        Ok(tools)
    }

    fn check_names(&self, offered: BTreeSet<&str>) -> Result<(), String> {
        let lists = [
            ("approve", Some(&self.approve)),
            ("read_only", Some(&self.read_only)),
            ("idempotent", Some(&self.idempotent)),
            ("only", self.only.as_ref()),
            ("except", Some(&self.except)),
        ];
        for (list, names) in lists {
            if let Some(name) = names.into_iter().flatten().find(|n| !offered.contains(&***n)) {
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
        let mut spec =
            ToolSpec::new(full_name(server, name), description.unwrap_or_default(), schema);
        let hinted = |hint: &str| self.trust_hints && tool["annotations"][hint] == true;
        spec.effect = match name {
            _ if self.read_only.contains(name) => Effect::ReadOnly,
            _ if self.idempotent.contains(name) => Effect::Idempotent,
            _ if hinted("readOnlyHint") => Effect::ReadOnly,
            _ if hinted("idempotentHint") => Effect::Idempotent,
            _ => Effect::Mutating,
        };
        let harmless = spec.effect == Effect::ReadOnly;
        spec.parallel_safe = harmless;
        spec.deferred = self.deferred;
        spec.needs_approval = self.approve.contains(name) || (self.approve_effects && !harmless);
        spec
    }
}

/// Returns `<server>_<tool>` as providers accept it. A name that has to be cut ends in a digest of
/// the whole, so that it stays distinct and is the same in every process.
fn full_name(server: &str, tool: &str) -> String {
    let whole = format!("{server}_{tool}");
    let safe = wire_name(&whole);
    if whole.chars().count() <= LONGEST_NAME {
        return safe.into();
    }
    let hash =
        whole.bytes().fold(0x811c_9dc5_u32, |h, b| (h ^ u32::from(b)).wrapping_mul(16_777_619));
    format!("{safe:.0$}_{hash:08x}", LONGEST_NAME - 9)
}

/// Checks the outline of a tool's schema, and fills in the parts that some providers insist on.
fn schema(tool: &Value) -> Result<Value, &'static str> {
    let mut schema = tool["inputSchema"].as_object().ok_or("its schema is not an object")?.clone();
    if *schema.entry("type").or_insert(json!("object")) != "object" {
        return Err("its arguments are not an object");
    }
    if !schema.entry("properties").or_insert(json!({})).is_object() {
        return Err("the `properties` of its schema are not an object");
    }
    Ok(schema.into())
}
