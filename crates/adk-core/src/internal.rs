//! What the kit's own crates share. Nothing here is covered by the promise of stability.

pub use crate::{
    doubts::Doubts,
    json::{digest, schema_of, too_deep},
    model::estimate::fewest_tokens,
};

/// The kinds of picture that providers accept. Any other would fail each later request.
pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Returns a random identifier of 32 hexadecimal digits.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Returns the time in milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Tells whether a URL's host is this machine, which no proxy could reach for us.
pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse().map(|ip: std::net::IpAddr| ip.to_canonical()) {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// Tells whether reaching a URL takes a TLS handshake, with its server or with a proxy. Reading
/// the system's certificates is slow and can fail, so a client that needs none does without.
pub fn needs_certificates(scheme: &str, host: &str) -> bool {
    let secure = |name| std::env::var(name).is_ok_and(|url| url.starts_with("https:"));
    let proxies = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    scheme == "https" || (!is_loopback(host) && proxies.into_iter().any(secure))
}

/// Locks a mutex whose data stays consistent even if a holder panics.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
