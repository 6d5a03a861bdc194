//! Checks the pictures that tools and people give.

use adk_core::Image;

/// Gives a picture the media type that its first bytes show, since providers refuse one that is
/// mislabelled. Returns false if it is no picture.
pub(crate) fn check_picture(image: &mut Image) -> bool {
    let starts = [("iVBORw0KGg", "image/png"), ("/9j/", "image/jpeg"), ("R0lGOD", "image/gif")];
    if let Some((_, kind)) = starts.iter().find(|(start, _)| image.base64.starts_with(start)) {
        image.media_type = (*kind).into();
    }
    let is_pdf = image.base64.starts_with("JVBERi");
    image.media_type.to_ascii_lowercase().starts_with("image/") && !is_pdf
}
