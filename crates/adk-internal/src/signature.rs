//! How a tool or a host function looks from Python.

use std::fmt;

use serde_json::{Map, Value};

const KEYWORDS: &str = "False None True and as assert async await break class continue def del \
    elif else except finally for from global if import in is lambda nonlocal not or pass raise \
    return try while with yield";
const MAX_SUMMARY_CHARS: usize = 200;

/// A function that Python code can call. It displays as its line in a tool's description.
#[derive(Clone)]
pub struct Signature {
    /// The name in Python.
    pub name: String,
    summary: String,
    /// Required ones come first.
    parameters: Vec<Parameter>,
    /// Whether a schema judges the arguments later, so that any keyword may pass here.
    has_schema: bool,
}

#[derive(Clone)]
struct Parameter {
    name: String,
    field: String,
    annotation: Option<String>,
    required: bool,
}

impl Signature {
    /// Describes a function whose parameters are all required.
    pub fn of_function(name: &str, description: &str, parameters: &[&str]) -> Self {
        let parameters = parameters.iter().map(|field| (*field, None, true));
        Self::new(name, description, parameters, false)
    }

    /// Describes a tool, whose arguments have this JSON Schema.
    pub fn of_tool(name: &str, description: &str, schema: &Value) -> Self {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameters = fields.map(|(field, schema)| {
            (&**field, annotation(schema), required.iter().any(|name| name == field))
        });
        Self::new(name, description, parameters, true)
    }

    fn new<'a>(
        name: &str,
        description: &str,
        fields: impl Iterator<Item = (&'a str, Option<String>, bool)>,
        has_schema: bool,
    ) -> Self {
        let mut parameters: Vec<Parameter> = Vec::new();
        for (field, annotation, required) in fields {
            let mut name = identifier(field);
            while parameters.iter().any(|other| other.name == name) {
                name.push('_');
            }
            parameters.push(Parameter { name, field: field.into(), annotation, required });
        }
        parameters.sort_by_key(|parameter| !parameter.required);
        let summary = description.trim().lines().next().unwrap_or_default();
        Self {
            name: identifier(name),
            summary: summary.chars().take(MAX_SUMMARY_CHARS).collect(),
            parameters,
            has_schema,
        }
    }

    /// Returns the type that a schema states itself, as Python writes it.
    pub fn annotation(schema: &Value) -> Option<String> {
        annotation(schema)
    }

    /// Adds `_` to a name that the interpreter has taken.
    pub fn avoiding(mut self, is_taken: impl FnOnce(&str) -> bool) -> Self {
        if is_taken(&self.name) {
            self.name.push('_');
        }
        self
    }

    /// Returns the text that tells a model how to call these functions.
    pub fn describe<'a>(signatures: impl IntoIterator<Item = &'a Self>) -> String {
        let mut text = String::from(
            "The code can call these with top-level await, or several at once with asyncio.gather. \
            A failed call raises RuntimeError.",
        );
        text.extend(signatures.into_iter().map(|signature| format!("\n{signature}")));
        text
    }

    /// Turns a call's arguments into one object, or words a `TypeError`.
    pub fn bind(&self, positional: Vec<Value>, named: Map<String, Value>) -> Result<Value, String> {
        let (name, most, given) = (&self.name, self.parameters.len(), positional.len());
        if given > most {
            return Err(format!("{name}() takes at most {most} positional arguments, not {given}"));
        }
        let fields = self.parameters.iter().map(|parameter| parameter.field.clone());
        let mut arguments: Map<_, _> = fields.zip(positional).collect();
        for (key, value) in named {
            let field = match self.parameters.iter().find(|parameter| parameter.name == key) {
                Some(parameter) => &parameter.field,
                None if self.has_schema => &key,
                None => return Err(format!("{name}() has no parameter '{key}'")),
            };
            if arguments.insert(field.clone(), value).is_some() {
                return Err(format!("{name}() got two values for '{key}'"));
            }
        }
        match self.parameters.iter().find(|p| p.required && !arguments.contains_key(&p.field)) {
            Some(missing) => Err(format!("{name}() needs the argument '{}'", missing.name)),
            None => Ok(arguments.into()),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "async def {}(", self.name)?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            write!(f, "{}{}", if index > 0 { ", " } else { "" }, parameter.name)?;
            if let Some(annotation) = &parameter.annotation {
                write!(f, ": {annotation}")?;
            }
            if !parameter.required {
                f.write_str(" = ...")?;
            }
        }
        f.write_str(")")?;
        if self.summary.is_empty() { Ok(()) } else { write!(f, "  # {}", self.summary) }
    }
}

fn identifier(name: &str) -> String {
    let lead = (name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit())).then_some('_');
    let tail = KEYWORDS.split(' ').any(|keyword| keyword == name).then_some('_');
    let body = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    lead.into_iter().chain(body).chain(tail).collect()
}

fn annotation(schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array().filter(|c| c.iter().all(Value::is_string)) {
        return Some(format!("Literal{}", Value::from(&choices[..])));
    }
    let name = |kind: &Value| {
        Some(match kind.as_str()? {
            "string" => "str".into(),
            "integer" => "int".into(),
            "number" => "float".into(),
            "boolean" => "bool".into(),
            "null" => "None".into(),
            "object" => "dict".into(),
            "array" => {
                annotation(&schema["items"]).map_or("list".into(), |item| format!("list[{item}]"))
            }
            _ => return None,
        })
    };
    match &schema["type"] {
        Value::Array(kinds) => {
            Some(kinds.iter().map(name).collect::<Option<Vec<String>>>()?.join(" | "))
        }
        kind => name(kind),
    }
}
