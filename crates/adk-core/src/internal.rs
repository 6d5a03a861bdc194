//! What the kit's own crates share. Nothing here is covered by the promise of stability.

pub use crate::{
    dependency::Dependency,
    file::blob::keeps_no_files,
    footprint::result_bytes,
    json::{
        digest, exact_list, exact_object, exact_option, exact_value, parse_json, schema_of,
        too_deep,
    },
    model::{
        admit::{Ticket, admit},
        estimate::{fewest_tokens, text as estimated_tokens},
    },
    signature::Signature,
    text::{Decoded, decode, decode_stream},
};

/// The kinds of picture that providers accept. Any other would fail each later request.
pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// How long a store on one machine hides a session that it has given to a worker.
pub const CLAIM_MS: u64 = 5_000;

/// Differs between any two builds that may differ in the events that they can read.
pub const EVENT_READER: &str = env!("ADK_CORE_DIGEST");

/// Gives a picture the media type that its first bytes show, since providers refuse one that is
/// mislabelled. Returns false if it is no picture.
pub fn check_picture(image: &mut crate::Image) -> bool {
    let starts = [("iVBORw0KGg", "image/png"), ("/9j/", "image/jpeg"), ("R0lGOD", "image/gif")];
    if let Some((_, kind)) = starts.iter().find(|(start, _)| image.base64.starts_with(start)) {
        image.media_type = (*kind).into();
    }
    let is_pdf = image.base64.starts_with("JVBERi");
    image.media_type.to_ascii_lowercase().starts_with("image/") && !is_pdf
}

/// Returns `<prefix>_<name>` as providers accept it. A name that has to be cut ends in a digest of
/// the whole, so that it stays distinct and is the same in every process.
pub fn prefixed_name(prefix: &str, name: &str) -> String {
    const LONGEST: usize = 64;
    let whole = format!("{prefix}_{name}");
    let safe = crate::tool::wire_name(&whole);
    if whole.chars().count() <= LONGEST {
        return safe.into();
    }
    let hash =
        whole.bytes().fold(0x811c_9dc5_u32, |h, b| (h ^ u32::from(b)).wrapping_mul(16_777_619));
    format!("{safe:.0$}_{hash:08x}", LONGEST - 9)
}

/// Returns a random identifier of 32 hexadecimal digits.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Returns the time in milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Locks a mutex whose data stays consistent even if a holder panics.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
