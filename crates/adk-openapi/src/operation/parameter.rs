//! An operation's parameters, and the names of their arguments.

use serde_json::{Value, json};

use super::{path, plain};
use crate::document::{Document, fields, items};

/// Providers take no longer name for an argument, and this leaves room for an ending.
const LONGEST_ARGUMENT: usize = 54;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

impl Place {
    pub(crate) fn named(name: &Value) -> Option<Self> {
        match name.as_str()? {
            "path" => Some(Self::Path),
            "query" => Some(Self::Query),
            "header" => Some(Self::Header),
            "cookie" => Some(Self::Cookie),
            _ => None,
        }
    }
}

/// How a list or an object is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// With this between its items.
    Joined(char),
    /// Each item by itself: `a=1&a=2` in a query, and `a=1,b=2` for an object anywhere else.
    Exploded,
    /// As `a[b]=1`.
    Deep,
    Json,
}

impl Style {
    /// Reads the `style` and `explode` of a parameter, or of a form's field.
    pub(crate) fn of(declared: &Value, place: Place) -> Self {
        let explode = declared["explode"].as_bool();
        match declared["style"].as_str() {
            Some("deepObject") => Self::Deep,
            _ if explode == Some(true) => Self::Exploded,
            Some("spaceDelimited") => Self::Joined(' '),
            Some("pipeDelimited") => Self::Joined('|'),
            _ if explode.is_none() && place == Place::Query => Self::Exploded,
            _ => Self::Joined(','),
        }
    }
}

pub(crate) struct Parameter {
    /// The name in a request.
    pub(crate) name: String,
    /// The name in a call.
    pub(crate) argument: String,
    pub(crate) place: Place,
    pub(crate) style: Style,
    /// What comes before a path's value in the styles `label` and `matrix`.
    pub(crate) lead: Option<char>,
    pub(crate) is_required: bool,
    pub(crate) description: Option<String>,
    /// As the file has it, with its references.
    pub(crate) schema: Value,
}

impl Parameter {
    fn read(declared: &Value) -> Option<Self> {
        let place = Place::named(&declared["in"])?;
        let name = declared["name"].as_str()?;
        let content = fields(&declared["content"]).next();
        let is_json = content.is_some_and(|(media_type, _)| media_type.contains("json"));
        Some(Self {
            name: name.into(),
            argument: String::new(),
            place,
            style: if is_json { Style::Json } else { Style::of(declared, place) },
            lead: match declared["style"].as_str() {
                Some("label") => Some('.'),
                Some("matrix") => Some(';'),
                _ => None,
            },
            is_required: place == Place::Path || declared["required"] == true,
            description: declared["description"].as_str().map(Into::into),
            schema: content.map_or(declared, |(_, content)| content)["schema"].clone(),
        })
    }

    pub(crate) fn is(&self, place: Place, name: &str) -> bool {
        let is_header = place == Place::Header && self.name.eq_ignore_ascii_case(name);
        self.place == place && (self.name == name || is_header)
    }
}

/// Returns the parameters of a path's item and of its operation, whose own take precedence.
pub(super) fn all(
    document: &Document,
    template: &str,
    owners: [&Value; 2],
    has_body: bool,
) -> Result<Vec<Parameter>, String> {
    let mut parameters: Vec<Parameter> = Vec::new();
    for declared in owners.iter().flat_map(|owner| items(&owner["parameters"])) {
        let parameter = Parameter::read(document.resolve(declared)?);
        let parameter = parameter.ok_or("a parameter lacks its `name`, or a valid `in`")?;
        parameters.retain(|earlier| !earlier.is(parameter.place, &parameter.name));
        parameters.push(parameter);
    }

    // The path itself says which parameters it has.
    let variables = path::variables(template);
    parameters.retain(|it| it.place != Place::Path || variables.contains(&it.name.as_str()));
    for name in variables {
        if !parameters.iter().any(|parameter| parameter.is(Place::Path, name)) {
            parameters.extend(Parameter::read(&json!({"name": name, "in": "path"})));
        }
    }
    parameters.sort_by_key(|parameter| parameter.place as u8);

    let mut taken = Vec::from_iter(has_body.then(|| String::from("body")));
    for parameter in &mut parameters {
        parameter.argument = argument(parameter, &taken);
        taken.push(parameter.argument.clone());
    }
    Ok(parameters)
}

/// Returns the parameter's name as every provider takes it, with its place if the name is taken.
fn argument(parameter: &Parameter, taken: &[String]) -> String {
    let mut name = parameter.name.clone();
    for (sign, word) in [("<=", " lte"), (">=", " gte"), ("<", " lt"), (">", " gt")] {
        name = name.replace(sign, word);
    }
    let parts: Vec<String> = name.split('.').map(plain).collect();
    let mut name = format!("{:.LONGEST_ARGUMENT$}", parts.join("."));
    if name.is_empty() || taken.contains(&name) {
        name += ["_path", "_query", "_header", "_cookie"][parameter.place as usize];
    }
    let numbered = (2..).map(|number| format!("{name}{number}"));
    std::iter::once(name.clone()).chain(numbered).find(|it| !taken.contains(it)).unwrap_or_default()
}
