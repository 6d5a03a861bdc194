//! One skill, as its `SKILL.md` describes it.

use std::path::Path;

use serde::Deserialize;
use serde_saphyr::options::DuplicateKeyPolicy;

use crate::folder::{self, Folder};

const MAX_FILE_MIB: u64 = 1;
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1_024;

pub(crate) struct Skill {
    pub(crate) name: String,
    pub(crate) description: String,
    /// What the skill needs of its surroundings.
    pub(crate) compatibility: Option<String>,
    pub(crate) body: String,
    pub(crate) folder: Folder,
    /// The name of its `SKILL.md`.
    pub(crate) main: String,
    pub(crate) has_files: bool,
}

/// `allowed-tools` is not here, because a skill must not be able to waive an approval.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Header {
    name: Option<String>,
    description: Option<String>,
    compatibility: serde_json::Value,
    disable_model_invocation: bool,
}

impl Skill {
    /// Returns nothing for a skill that says that it is not for a model to choose.
    pub(crate) fn read(path: &Path, main: &str) -> Result<Option<Self>, String> {
        let folder = Folder::new(path).map_err(|error| error.to_string())?;
        let bytes = folder.read(main, MAX_FILE_MIB).map_err(|error| error.to_string())?;
        let text = folder::text(&bytes).ok_or("it is not UTF-8 text; save it as that")?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (header, body) = split(&text)
            .ok_or("it must begin with its name and its description, between two lines of `---`")?;
        let header = parse(header).or_else(|error| parse(&quoted(header)).map_err(|_| error))?;
        if header.disable_model_invocation {
            return Ok(None);
        }

        let description = one_line(header.description.as_deref().unwrap_or_default());
        if description.is_empty() {
            return Err("it has no `description`".into());
        }
        if description.chars().count() > DESCRIPTION_CHARS {
            tracing::warn!("the description of {path:?} was cut to {DESCRIPTION_CHARS} characters");
        }
        let own_name = header.name.as_deref().map(plain).filter(|name| !name.is_empty());
        let name = own_name.or_else(|| Some(plain(folder.path().file_name()?.to_str()?)));
        let has_files = folder.files().any(|file| file != main);
        Ok(Some(Self {
            name: name.filter(|name| !name.is_empty()).ok_or("it has no `name`")?,
            description: format!("{description:.DESCRIPTION_CHARS$}"),
            compatibility: header.compatibility.as_str().map(one_line),
            body: body.trim().into(),
            main: main.into(),
            has_files,
            folder,
        }))
    }

    pub(crate) fn mount_path(&self) -> String {
        format!("/skills/{}", self.name)
    }
}

/// Returns the header and the body. The header keeps its first line, so errors count lines right.
fn split(text: &str) -> Option<(&str, &str)> {
    let (mut end, mut is_open) = (0, false);
    for line in text.split_inclusive('\n') {
        match line.trim_end() {
            "---" | "..." if is_open => return Some((&text[..end], &text[end + line.len()..])),
            "---" => is_open = true,
            "" => {}
            _ if !is_open => return None,
            _ => {}
        }
        end += line.len();
    }
    None
}

fn parse(header: &str) -> Result<Header, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
    };
    let header: Result<Option<Header>, _> = serde_saphyr::from_str_with_options(header, options);
    let invalid =
        |error| format!("its header is not valid YAML: {}", one_line(&format!("{error}")));
    header.map(Option::unwrap_or_default).map_err(invalid)
}

/// Quotes each value at the top that is not text to YAML. Other programs take
/// `description: Use when: …`, also over several lines, and the no-break spaces of a pasted header.
fn quoted(header: &str) -> String {
    let header = header.replace('\u{a0}', " ");
    let mut fields: Vec<String> = Vec::new();
    for line in header.split_inclusive('\n') {
        let is_key = |key: &str| !key.is_empty() && key == plain(key);
        let begins_one = line.split_once(':').is_some_and(|(key, _)| is_key(key));
        match fields.last_mut() {
            Some(field) if !begins_one => field.push_str(line),
            _ => fields.push(line.into()),
        }
    }
    let quote = |field: &String| {
        let (key, value) = field.split_once(':').filter(|_| parse(field).is_err())?;
        let value = one_line(value);
        // Nothing shows where such a value was meant to end.
        let is_open = value.strip_prefix('"').is_some_and(|rest| !rest.contains('"'));
        (!is_open).then(|| format!("{key}: '{}'\n", value.replace('\'', "''")))
    };
    fields.iter().map(|field| quote(field).unwrap_or_else(|| field.clone())).collect()
}

/// Returns a name that is safe as one segment of a path.
fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    format!("{:.NAME_CHARS$}", words.join("-"))
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
