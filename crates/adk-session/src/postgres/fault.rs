//! Sorts failures into those worth waiting out and the rest, and words them for a person.

use std::{error::Error, io, iter};

use adk_core::StoreError;
use deadpool_postgres::PoolError;

use super::connect::WRONG_KIND;

/// A failure that does not know yet which database it is about.
#[derive(Debug)]
pub(super) enum Fault {
    Postgres(tokio_postgres::Error),
    /// The server did not answer in time.
    Silence,
    /// A pooler moves the connection between the server's sessions.
    SharedSession,
    /// What is wrong with the database's contents, as the rest of a sentence about it.
    Incompatible(String),
    Store(StoreError),
}

impl Fault {
    /// Tells whether a restart, a failover or a lost connection would explain the failure.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Silence => true,
            Self::Postgres(error) => match error.code().map(|state| state.code()) {
                Some(code) => {
                    ["08", "40", "57P", "53300", "25006"].iter().any(|kind| code.starts_with(kind))
                }
                // The driver's other errors are mostly about connecting, and have no kinds.
                None => tls_error(error).is_none(),
            },
            Self::SharedSession | Self::Incompatible(_) | Self::Store(_) => false,
        }
    }

    pub(super) fn explain(self, place: &str) -> StoreError {
        let reach = "check that the server is running, and the URL's host and port";
        let error = match self {
            Self::Store(error) => return error,
            Self::Incompatible(why) => return StoreError::Incompatible(format!("{place} {why}")),
            Self::Silence => {
                return StoreError::Unavailable(format!("{place} did not answer in time; {reach}"));
            }
            Self::SharedSession => {
                return StoreError::Unavailable(format!(
                    "cannot use {place}: its connections share prepared statements, as with \
                     PgBouncer in transaction mode; set pool_mode = session, or connect directly"
                ));
            }
            Self::Postgres(error) => error,
        };
        let cause = error.as_db_error().map_or_else(
            || causes(&error).map(ToString::to_string).collect::<Vec<_>>().join(": "),
            |error| error.message().into(),
        );
        let fix = match error.code().map(|state| state.code()) {
            Some("53100") => {
                return StoreError::Full(format!(
                    "the disk that holds {place} is full; what was committed is intact, so free \
                     some space and try again"
                ));
            }
            Some("28P01" | "28000") => "check the URL's user, password and sslmode",
            Some("3D000") => "create the database, or name another",
            Some("42501") if cause.contains("must be owner") => {
                "its format is older, so connect once as the owner of the schema \"adk\""
            }
            Some("42501") => {
                "grant the user CREATE on the database, or the use of its schema \"adk\""
            }
            Some("25006") => "name the primary server",
            Some(WRONG_KIND) => "check the URL's hosts and target_session_attrs",
            Some("08P01") if cause.contains("statement pooling") => {
                "set PgBouncer's pool_mode = session, or connect directly"
            }
            Some("53300") => "raise the server's max_connections, or use fewer connections",
            Some(_) => "see the server's log",
            None if cause.contains("TLS") => "check the URL's sslmode and sslrootcert",
            None if cause.contains("password") => {
                "give a password in the URL, PGPASSWORD or ~/.pgpass"
            }
            None => reach,
        };
        StoreError::Unavailable(format!("cannot use {place}: {cause}; {fix}"))
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |error| (*error).source())
}

fn tls_error(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    causes(error).find_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error().map(|error| (error.code().code(), error.message())) {
            // A prepared statement exists already, is missing, or is somebody else's.
            Some(("42P05" | "26000", _)) => Self::SharedSession,
            Some(("08P01", why)) if why.contains("prepared statement") => Self::SharedSession,
            _ => Self::Postgres(error),
        }
    }
}

impl From<PoolError> for Fault {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => Self::Postgres(error),
            PoolError::Closed => {
                Self::Store(StoreError::Unavailable("the session store is closed".into()))
            }
            // Either connecting timed out, or the connection broke while it was being set up.
            _ => Self::Silence,
        }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Incompatible(crate::row::unreadable(&error))
    }
}
