//! Where the database is and how to talk to it, with the meanings that libpq gives to a URL, to
//! its environment variables and to its files.

mod files;
mod keywords;
mod parameters;
mod tls;
mod url;
mod verifier;

use std::{net::IpAddr, path::Path, time::Duration};

use adk_core::StoreError;
use tokio_postgres::{
    Config,
    config::{ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::{files::Passwords, parameters::Parameters, tls::Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PORT: u16 = 5432;

/// Where Debian, other distributions and PostgreSQL's own build put the local server's socket.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(super) struct Address {
    /// The settings for each of the hosts.
    pub(super) servers: Vec<Config>,
    pub(super) is_shuffled: bool,
    /// The kinds of server that will do, the best first.
    pub(super) wanted: &'static [Kind],
    /// How long one server is given to connect.
    pub(super) timeout: Duration,
    pub(super) tls: MakeRustlsConnect,
    /// The database's name for messages.
    pub(super) place: String,
}

/// A kind of server that `target_session_attrs` asks for.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

const TARGETS: [(&str, &[Kind]); 6] = [
    ("any", &[Kind::Any]),
    ("read-write", &[Kind::ReadWrite]),
    ("read-only", &[Kind::ReadOnly]),
    ("primary", &[Kind::Primary]),
    ("standby", &[Kind::Standby]),
    ("prefer-standby", &[Kind::Standby, Kind::Any]),
];

struct Host {
    /// A name, an address, or the folder of a socket.
    name: String,
    address: Option<IpAddr>,
    port: u16,
}

fn invalid(why: impl std::fmt::Display) -> StoreError {
    StoreError::Invalid(format!("the PostgreSQL URL cannot be used: {why}"))
}

impl Address {
    /// Reads files, so this blocks.
    pub(super) fn resolve(url: &str) -> Result<Self, StoreError> {
        let given = Parameters::gather(url)?;
        let (hosts, tls) = (hosts(&given)?, Tls::new(&given)?);
        let user = match given.get("user") {
            Some(user) => user.into(),
            None => whoami::username().map_err(|_| invalid("it names no user"))?,
        };
        let name = given.get("dbname").unwrap_or(&user);
        let password = given.get("password");
        let passwords = password
            .map_or_else(|| Passwords::read(given.get("passfile")), |_| Passwords::default());
        let timeout = seconds(&given, "connect_timeout")?.unwrap_or(CONNECT_TIMEOUT);
        let mut shared = common_settings(&given)?;
        shared.user(&user).dbname(name).connect_timeout(timeout);
        let balance =
            given.choice("load_balance_hosts", &[("disable", false), ("random", true)])?;
        let is_shuffled = balance == Some(true);
        if is_shuffled {
            shared.load_balance_hosts(LoadBalanceHosts::Random);
        }

        let mut servers = Vec::new();
        for host in &hosts {
            let mut server = shared.clone();
            server.host(&host.name).port(host.port);
            if let Some(address) = host.address {
                server.hostaddr(address);
            }
            // A socket has no TLS, whatever the mode.
            let is_socket = host.address.is_none() && host.name.starts_with('/');
            server.ssl_mode(if is_socket { SslMode::Disable } else { tls.negotiation() });
            let listed =
                if SOCKET_FOLDERS.contains(&&*host.name) { "localhost" } else { &host.name };
            let port = host.port.to_string();
            let stored = |host| passwords.find([host, &port, name, &user]);
            let password =
                password.map(Into::into).or_else(|| stored(listed).or(stored(&host.name)));
            if let Some(password) = password {
                server.password(password);
            }
            servers.push(server);
        }
        let listed: Vec<_> = hosts
            .iter()
            .map(|host| format!("{}:{}", host.name.escape_debug(), host.port))
            .collect();
        Ok(Self {
            servers,
            is_shuffled,
            wanted: given.choice("target_session_attrs", &TARGETS)?.unwrap_or(&[Kind::Any]),
            timeout,
            tls: tls.connector()?,
            place: format!("the PostgreSQL database {name:?} at {}", listed.join(" or ")),
        })
    }
}

fn hosts(given: &Parameters) -> Result<Vec<Host>, StoreError> {
    let (names, addresses, ports) =
        (given.list("host"), given.list("hostaddr"), given.list("port"));
    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(given.wrong("hostaddr", "must have one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(given.wrong("port", "must be one port, or one for each host"));
    }
    let host = |index: usize| {
        let port = match ports.get(index).or(ports.first()) {
            None | Some(&"") => PORT,
            Some(port) => port.parse().map_err(|_| given.wrong("port", "must be 1 to 65535"))?,
        };
        let address = addresses.get(index).filter(|it| !it.is_empty()).map(|it| it.parse());
        let address: Option<IpAddr> =
            address.transpose().map_err(|_| given.wrong("hostaddr", "must be an IP address"))?;
        let name = match (names.get(index).filter(|name| !name.is_empty()), address) {
            (Some(name), _) => name.to_string(),
            (None, Some(address)) => address.to_string(),
            (None, None) => local_host(port)?.into(),
        };
        Ok(Host { name, address, port })
    };
    (0..count).map(host).collect()
}

fn local_host(port: u16) -> Result<&'static str, StoreError> {
    if cfg!(not(unix)) {
        return Ok("localhost");
    }
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).ok_or_else(|| {
        invalid("it names no host, and no local server has a socket; name one in it or in PGHOST")
    })
}

/// Returns the settings that are the same for all hosts.
fn common_settings(given: &Parameters) -> Result<Config, StoreError> {
    let mut config = Config::new();
    let application = given.get("application_name").or(given.get("fallback_application_name"));
    config.application_name(application.unwrap_or("adk"));
    if let Some(options) = given.get("options") {
        config.options(options);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = given.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    if let Some(way) = given.choice("sslnegotiation", &ways)? {
        config.ssl_negotiation(way);
    }

    // A server that vanished without a word must not hold a connection of the pool for hours.
    config.keepalives(given.number::<i64>("keepalives")? != Some(0));
    config.keepalives_idle(seconds(given, "keepalives_idle")?.unwrap_or(Duration::from_secs(15)));
    let interval = seconds(given, "keepalives_interval")?;
    config.keepalives_interval(interval.unwrap_or(Duration::from_secs(5)));
    let count = given.number("keepalives_count")?.or(given.number("keepalives_retries")?);
    if let Some(count) = count.filter(|count| *count > 0) {
        config.keepalives_retries(count);
    }
    let unanswered_ms = positive(given, "tcp_user_timeout")?.unwrap_or(20_000);
    config.tcp_user_timeout(Duration::from_millis(unanswered_ms));
    Ok(config)
}

/// Zero and less stand for the default.
fn positive(given: &Parameters, name: &str) -> Result<Option<u64>, StoreError> {
    Ok(given.number::<i32>(name)?.filter(|number| *number > 0).map(|number| number as u64))
}

fn seconds(given: &Parameters, name: &str) -> Result<Option<Duration>, StoreError> {
    Ok(positive(given, name)?.map(Duration::from_secs))
}
