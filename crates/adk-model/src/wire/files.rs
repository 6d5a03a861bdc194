//! The PDFs and sounds of a request, which each protocol writes in its own way.

use adk_core::File;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::Wire;

pub(super) const PDF: &str = "application/pdf";

impl Wire {
    /// Writes a file with `whole`, which gets its Base64, or else says with `text` that it is left
    /// out. A request that was made for another model of a fallback can have any type.
    pub(super) fn file(
        &self,
        file: &File,
        whole: fn(&File, String) -> Value,
        text: fn(&str) -> Value,
    ) -> Value {
        match file.content().filter(|_| self.protocol.accepts(self, file.media_type())) {
            Some(content) => whole(file, STANDARD.encode(content)),
            None => {
                tracing::warn!("{} is not shown {file}", self.model);
                text(&format!("[The file {file} cannot be shown to this model.]"))
            }
        }
    }
}

pub(super) fn data_url(file: &File, base64: &str) -> String {
    format!("data:{};base64,{base64}", file.media_type())
}
