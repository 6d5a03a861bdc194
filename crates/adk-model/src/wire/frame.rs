//! Reads a run of events that differ only in one string, as most of a reply's do.

use memchr::memmem;

/// The JSON of an event, on either side of one of its strings.
#[derive(Default)]
pub(super) struct Frame {
    before: String,
    after: String,
}

impl Frame {
    /// Becomes what surrounds `text`, which must be a string in `json`. Returns false, and stays as
    /// it was, if the place of that string is in any doubt.
    pub(super) fn learn(&mut self, json: &str, text: &str) -> bool {
        // Without escapes the string stands there as it is, so a sole match has to be it.
        let (bytes, quoted) = (json.as_bytes(), ["\"", text, "\""].concat());
        let finder = memmem::Finder::new(&quoted);
        let start = finder.find(bytes).filter(|start| finder.find(&bytes[start + 1..]).is_none());
        let Some(start) = start.filter(|_| !json.contains('\\')) else { return false };
        json[..start].clone_into(&mut self.before);
        json[start + quoted.len()..].clone_into(&mut self.after);
        true
    }

    /// Returns the string in the frame, if `json` is the same event in every other byte.
    pub(super) fn read(&self, json: &str) -> Option<String> {
        serde_json::from_str(json.strip_prefix(&self.before)?.strip_suffix(&self.after)?).ok()
    }
}
