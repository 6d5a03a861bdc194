//! Reads a connection URL. No message from here quotes it, since it may hold a password.

use std::{env, error::Error, time::Duration};

use adk_core::StoreError;
use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::Host};

use super::tls::Tls;

/// Where the database is, and how to talk to it.
pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: Tls,
    /// The database's name for messages.
    pub(super) place: String,
}

pub(super) fn invalid(why: impl std::fmt::Display) -> StoreError {
    StoreError::Invalid(format!("the PostgreSQL URL cannot be used: {why}"))
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        let url = url.trim();
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| invalid("write it as postgres://user:password@host/name"))?;
        // Otherwise a part of the password would be taken for a host, and be shown as one.
        if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?'])) {
            return Err(invalid(
                "within a name or a password, write @ as %40, / as %2F and ? as %3F",
            ));
        }

        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut tls = Tls::default();
        let mut others = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let setting = match name {
                "sslmode" => &mut tls.mode,
                "sslrootcert" => &mut tls.roots,
                "sslcert" => &mut tls.certificate,
                "sslkey" => &mut tls.key,
                _ => {
                    others.push(parameter);
                    continue;
                }
            };
            *setting = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(
            |error: tokio_postgres::Error| match error.source() {
                // A stray & in a password turns the rest of it into the name of an option.
                Some(cause) if !query.contains("password=") => invalid(cause),
                _ => invalid("it has an unknown or malformed parameter"),
            },
        )?;
        config.ssl_mode(tls.negotiation()?);
        add_defaults(&mut config);
        let place = place(&config)?;
        Ok(Self { config, tls, place })
    }
}

fn add_defaults(config: &mut Config) {
    if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("adk");
    }
    // A server that vanished without a word must not hold a connection of the pool for hours.
    if config.get_keepalives_interval().is_none() {
        let idle = config.get_keepalives_idle().min(Duration::from_secs(15));
        config.keepalives_idle(idle).keepalives_interval(Duration::from_secs(5));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(20));
    }
}

fn place(config: &Config) -> Result<String, StoreError> {
    let host = match (config.get_hosts().first(), config.get_hostaddrs().first()) {
        (Some(Host::Tcp(name)), _) => name.escape_debug().to_string(),
        #[cfg(unix)]
        (Some(Host::Unix(folder)), _) => format!("{folder:?}"),
        (None, Some(address)) => address.to_string(),
        (None, None) => return Err(invalid("it names no host")),
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    let name = config.get_dbname().or(config.get_user()).unwrap_or_default();
    Ok(format!("the PostgreSQL database {name:?} at {host}:{port}"))
}
