//! Asks the person a tool's question: as a list of options, a yes or no, words, or a form.

use adk_core::event::ApprovalRequest;
use serde_json::{Map, Value};

use super::Chat;
use crate::{
    answers,
    show::{fields::Fields, line::Line, style::Tone, terminal},
};

/// What the person says to one prompt.
enum Said {
    Value(Value),
    /// They left an optional field empty.
    Nothing,
    Skip,
}

impl Chat<'_> {
    /// Returns the answer unless the person skips the question, or nothing if they back out.
    pub(super) async fn ask(&mut self, request: &ApprovalRequest) -> Option<Option<Value>> {
        terminal::note(Tone::Warning, "A question for you:");
        terminal::show(&Fields::of(&request.reason.as_str().into(), None).indented());
        let schema = request.schema.as_ref().unwrap_or(&Value::Null);
        let Some(fields) = schema["properties"].as_object().filter(|it| !it.is_empty()) else {
            return Some(match self.ask_value(schema, true).await? {
                Said::Value(answer) => Some(answer),
                Said::Nothing | Said::Skip => None,
            });
        };
        let mut form = Map::new();
        for (name, field) in fields {
            let required = schema["required"].as_array();
            let is_required = required.is_some_and(|all| all.iter().any(|it| it == name));
            let mut label = Line::new(Tone::Strong, field["title"].as_str().unwrap_or(name));
            if !is_required {
                label.push(Tone::Quiet, " (Enter leaves it out)");
            }
            if let Some(description) = field["description"].as_str() {
                label.push(Tone::Plain, &format!(": {description}"));
            }
            terminal::show(&[Line::spaces(2).then(&label)]);
            match self.ask_value(field, is_required).await? {
                Said::Value(value) => drop(form.insert(name.clone(), value)),
                Said::Nothing => {}
                Said::Skip => return Some(None),
            }
        }
        Some(Some(form.into()))
    }

    async fn ask_value(&mut self, schema: &Value, is_required: bool) -> Option<Said> {
        terminal::show(&hints(schema));
        self.set_aside_typing().await;
        loop {
            let line = self.prompter.read("Answer, or /skip: ", String::new()).await.ok()?;
            match line.trim() {
                "" if is_required => {}
                "" => return Some(Said::Nothing),
                "/skip" => return Some(Said::Skip),
                text => match parse(schema, text) {
                    Ok(value) => return Some(Said::Value(value)),
                    Err(why) => terminal::say(Tone::Warning, &why),
                },
            }
        }
    }
}

fn options(schema: &Value) -> &[Value] {
    schema["enum"].as_array().map_or(&[], Vec::as_slice)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Numbers would be ambiguous beside options that are numbers themselves.
fn is_numbered(options: &[Value]) -> bool {
    options.iter().all(|option| plain(option).trim().parse::<usize>().is_err())
}

/// Says what a schema takes, unless that is words.
fn hints(schema: &Value) -> Vec<Line> {
    let hint = match (options(schema), schema["type"].as_str()) {
        (options @ [_, ..], _) => {
            let is_numbered = is_numbered(options);
            let row = |(option, number)| {
                let marker =
                    if is_numbered { format!("    {number}. ") } else { "    • ".into() };
                Line::new(Tone::Call, &marker).and(Tone::Plain, &plain(option))
            };
            return options.iter().zip(1..).map(row).collect();
        }
        (_, Some("string")) => return Vec::new(),
        (_, Some("boolean")) => "y or n".into(),
        (_, Some("integer" | "number")) => "A number".into(),
        _ => format!("As JSON of this schema: {schema}"),
    };
    vec![Line::new(Tone::Quiet, &format!("    {hint}"))]
}

/// Reads an answer. Whether the schema takes it is for the session to say.
fn parse(schema: &Value, text: &str) -> Result<Value, String> {
    let (options, lower) = (options(schema), text.to_lowercase());
    let named = options.iter().find(|option| plain(option) == text);
    let named = named.or_else(|| options.iter().find(|it| plain(it).to_lowercase() == lower));
    let number = text.parse::<usize>().ok().filter(|_| is_numbered(options));
    if let Some(option) = named.or_else(|| options.get(number?.checked_sub(1)?)) {
        return Ok(option.clone());
    }
    match (schema["type"].as_str(), &*lower) {
        (Some("string"), _) => Ok(text.into()),
        (Some("boolean"), "y" | "yes") => Ok(true.into()),
        (Some("boolean"), "n" | "no") => Ok(false.into()),
        _ => answers::json(text),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_answer_is_read_by_its_schema() {
        let colours = json!({"type": "string", "enum": ["Red", "Blue"]});
        for (schema, typed, answer) in [
            (colours.clone(), "2", json!("Blue")),
            (colours, "red", json!("Red")),
            (json!({"type": "string", "enum": ["2", "4"]}), "2", json!("2")),
            (json!({"type": "string", "enum": ["2", "4"]}), "1", json!("1")),
            (json!({"type": "boolean"}), "Y", json!(true)),
            (json!({"type": "integer"}), "12", json!(12)),
            (json!({"type": "string"}), "12", json!("12")),
        ] {
            assert_eq!(super::parse(&schema, typed), Ok(answer));
        }
    }
}
