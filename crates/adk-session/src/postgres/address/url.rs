//! Reads a connection URL as libpq does. No message quotes it, since it may hold a password.

use adk_core::StoreError;
use percent_encoding::percent_decode_str;

use super::{invalid, parameters::is_known};

/// Returns the parameters that the URL gives, in order. A later one replaces an earlier one.
pub(super) fn parse(url: &str) -> Result<Vec<(String, String)>, StoreError> {
    let url = url.trim();
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or_else(|| invalid("write it as postgres://user:password@host/name"))?;
    let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
    let query = query.split('&').filter(|parameter| !parameter.is_empty());
    let query: Vec<_> = query.map(|it| it.split_once('=').unwrap_or((it, ""))).collect();
    let (login, location) = base.rsplit_once('@').unwrap_or(("", base));

    // Otherwise a part of the password would be taken for a host, and be shown as one.
    let may_end_password = |(name, value): &(&str, &str)| {
        name.contains('@') || (value.contains('@') && (*name == "password" || !is_known(name)))
    };
    if login.contains(['@', '/']) || query.iter().any(may_end_password) {
        return Err(invalid("within a name or a password, write @ as %40, / as %2F and ? as %3F"));
    }

    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (servers, name) = location.split_once('/').unwrap_or((location, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let positional = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", name),
    ];
    let mut parameters = Vec::new();
    for (name, value) in positional.into_iter().filter(|(_, value)| !value.is_empty()) {
        parameters.push((name.into(), decode(value)));
    }
    for (name, value) in &query {
        let (name, value) = (decode(name), decode(value));
        if (&*name, &*value) == ("ssl", "true") {
            parameters.push(("sslmode".into(), "require".into()));
        } else if is_known(&name) {
            parameters.push((name, value));
        } else if query.iter().any(|(name, _)| *name == "password") {
            // A stray & in a password turns the rest of it into the name of a parameter.
            return Err(invalid("it has an unknown or malformed parameter"));
        } else {
            return Err(invalid(format!("{name:?} is not a parameter that libpq knows")));
        }
    }
    Ok(parameters)
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, rest)) => (ipv6, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
