//! The tool's arguments: their schema, and every check that comes before an executor sees them.

use adk_core::code::{CodeFile, ExecutionLanguage, ExecutionRequest};
use serde_json::{Map, Value, json};

use crate::Limits;

/// What the tool accepts.
#[derive(Clone)]
pub(crate) struct Contract {
    pub languages: Vec<ExecutionLanguage>,
    pub takes_stdin: bool,
    pub takes_files: bool,
    pub limits: Limits,
}

impl Contract {
    /// Sizes are left out, because servers that compile a schema to a grammar fail on large ones.
    pub(crate) fn schema(&self) -> Value {
        let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let text = json!({"type": "string"});
        let mut fields =
            json!({"language": {"type": "string", "enum": self.names()}, "code": text});
        if self.takes_stdin {
            fields["stdin"] = text.clone();
        }
        if self.takes_files {
            fields["files"] = json!({
                "type": "array",
                "description": "Text files to put in the working directory.",
                "items": object(json!({"name": text, "content": text}), &["name", "content"]),
            });
        }
        object(fields, if self.languages.len() > 1 { &["language", "code"] } else { &["code"] })
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.languages.iter().map(ExecutionLanguage::as_str).collect()
    }

    /// Reads a call's arguments, or tells the model which rule they break. JSON strings are always
    /// valid UTF-8, so that needs no check of its own.
    pub(crate) fn read(
        &self,
        arguments: Value,
    ) -> Result<(ExecutionRequest, Vec<CodeFile>), String> {
        let offered = [
            ("language", true),
            ("code", true),
            ("stdin", self.takes_stdin),
            ("files", self.takes_files),
        ];
        let offered: Vec<_> =
            offered.into_iter().filter_map(|(name, on)| on.then_some(name)).collect();
        let mut fields = object(arguments, "the arguments", &offered)?;

        let language = self.language(fields.get("language"))?;
        let code = text(fields.remove("code"), "`code`", self.limits.max_code_bytes)?;
        let code = unfence(&code);
        if code.trim().is_empty() {
            return Err("`code` must not be empty".into());
        }
        let mut request = ExecutionRequest::new(language, code);
        if let Some(stdin) = fields.remove("stdin") {
            request.stdin = Some(text(Some(stdin), "`stdin`", self.limits.max_stdin_bytes)?.into());
        }
        Ok((request, fields.remove("files").map_or(Ok(Vec::new()), |files| self.files(files))?))
    }

    fn language(&self, given: Option<&Value>) -> Result<ExecutionLanguage, String> {
        let found = match (given, &self.languages[..]) {
            (None, [only]) => Some(only),
            (None, _) => None,
            (Some(name), all) => all.iter().find(|language| name == language.as_str()),
        };
        found
            .cloned()
            .ok_or_else(|| format!("`language` must be one of: {}", self.names().join(", ")))
    }

    fn files(&self, given: Value) -> Result<Vec<CodeFile>, String> {
        let Limits { max_files, max_file_bytes, max_total_file_bytes, .. } = self.limits;
        let Value::Array(given) = given else { return Err("`files` must be an array".into()) };
        if given.len() > max_files {
            return Err(format!(
                "`files` has {} entries, and the limit is {max_files}",
                given.len()
            ));
        }
        let mut files: Vec<CodeFile> = Vec::new();
        for (index, file) in given.into_iter().enumerate() {
            let mut fields = object(file, &format!("`files[{index}]`"), &["name", "content"])?;
            let mut field =
                |name, limit| text(fields.remove(name), &format!("`files[{index}].{name}`"), limit);
            let (name, content) = (field("name", usize::MAX)?, field("content", max_file_bytes)?);
            let file = CodeFile::new(name, content).map_err(|error| error.to_string())?;
            files.iter().try_for_each(|other| check_distinct(other.name(), file.name()))?;
            files.push(file);
        }
        match files.iter().map(|file| file.content().len()).sum::<usize>() {
            total if total > max_total_file_bytes => Err(format!(
                "`files` hold {total} bytes in all, and the limit is {max_total_file_bytes}"
            )),
            _ => Ok(files),
        }
    }
}

fn object(value: Value, what: &str, allowed: &[&str]) -> Result<Map<String, Value>, String> {
    let Value::Object(fields) = value else { return Err(format!("{what} must be an object")) };
    match fields.keys().find(|key| !allowed.contains(&key.as_str())) {
        Some(key) => Err(format!("{what} can have only {}, not `{key:.60}`", allowed.join(", "))),
        None => Ok(fields),
    }
}

fn text(value: Option<Value>, what: &str, limit: usize) -> Result<String, String> {
    match value {
        Some(Value::String(text)) if text.len() > limit => {
            Err(format!("{what} has {} bytes, and the limit is {limit}", text.len()))
        }
        Some(Value::String(text)) if text.contains('\0') => {
            Err(format!("{what} must not contain NUL"))
        }
        Some(Value::String(text)) => Ok(text),
        Some(_) => Err(format!("{what} must be a string")),
        None => Err(format!("{what} is required")),
    }
}

fn check_distinct(one: &str, other: &str) -> Result<(), String> {
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    match long.strip_prefix(short) {
        Some("") => Err(format!("the file name {short:?} is a duplicate")),
        Some(rest) if rest.starts_with('/') => {
            Err(format!("{short:?} cannot be both a file and a folder"))
        }
        _ => Ok(()),
    }
}

/// Removes a Markdown fence, if a single one encloses all of `code`.
fn unfence(code: &str) -> &str {
    let inside = || {
        let (opening, rest) = code.trim().split_once('\n')?;
        let mark = opening.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let label = opening.trim_start_matches(mark);
        let fence = &opening[..opening.len() - label.len()];
        let closes =
            |line: &str| line.starts_with(fence) && line.trim_start_matches(mark).trim().is_empty();
        let body = rest.strip_suffix(fence)?.trim_end_matches(mark);
        (fence.len() >= 3 && !label.contains(mark) && !body.lines().any(closes)).then_some(body)
    };
    inside().unwrap_or(code)
}
