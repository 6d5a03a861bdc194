//! The names of files. None can lead out of a folder.

use serde::{Deserialize, Deserializer, de::Error as _};

use crate::StoreError;

/// Common file systems take no longer name for one entry.
const MAX_SEGMENT_BYTES: usize = 255;
const MAX_NAME_BYTES: usize = 1024;

pub(crate) fn broken_rule(name: &str) -> Option<&'static str> {
    let has_segment = |test: fn(&str) -> bool| name.split('/').any(test);
    let rules = [
        (name.is_empty(), "must not be empty"),
        (name.len() > MAX_NAME_BYTES, "must be at most 1024 bytes long"),
        (name.contains('\0'), "must not contain NUL"),
        (name.contains(char::is_control), "must not contain a control character"),
        (name.starts_with('/'), "must be relative, not absolute"),
        (name.contains('\\'), "must not contain a backslash; separate folders with `/`"),
        (name.contains(':'), "must not contain a colon, as a drive or a URI does"),
        (has_segment(str::is_empty), "must not have an empty segment"),
        (has_segment(|s| s == "."), "must not have a `.` segment"),
        (has_segment(|s| s == ".."), "must not have a `..` segment"),
        (has_segment(|s| s.len() > MAX_SEGMENT_BYTES), "must not have a segment over 255 bytes"),
    ];
    rules.into_iter().find_map(|(broken, rule)| broken.then_some(rule))
}

pub(super) fn check(name: &str) -> Result<(), StoreError> {
    let Some(rule) = broken_rule(name) else { return Ok(()) };
    let shown: String = name.chars().take(80).collect();
    Err(StoreError::Invalid(format!("the file name {shown:?} {rule}")))
}

/// An imported log may have been edited, so stored names are checked too.
pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let name = String::deserialize(input)?;
    check(&name).map_err(D::Error::custom)?;
    Ok(name)
}

/// Makes a valid name from the last segment of a path or a URL.
///
/// If that gives no extension, one is added for the media type.
pub fn safe_name(path: &str, media_type: &str) -> String {
    let last = path.rsplit(['/', '\\']).find(|segment| !segment.is_empty()).unwrap_or_default();
    let mut name = match last {
        "" | "." | ".." => "file".into(),
        _ => last.replace(|c: char| c == ':' || c.is_control(), "_"),
    };
    if let Some(extension) =
        super::media_type::extension(media_type).filter(|_| !name.contains('.'))
    {
        name = format!("{name}.{extension}");
    }
    // The end is kept, because it has the extension.
    name.split_off(name.ceil_char_boundary(name.len().saturating_sub(MAX_SEGMENT_BYTES)))
}
