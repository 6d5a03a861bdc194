//! libpq's parameters. Each comes from the URL, or else the service file, or else the environment.

use std::{collections::HashMap, env, str::FromStr};

use adk_core::StoreError;

use super::{files, invalid, keywords, url};

/// Each parameter, and the variable that stands in for it. Those that nothing reads make no
/// difference here: the encoding is always UTF8, and there is no Kerberos.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_retries", None),
    ("krbsrvname", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("max_protocol_version", None),
    ("min_protocol_version", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("requiressl", Some("PGREQUIRESSL")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", None),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// The parameters that ask for something that this client cannot do, with the values that ask for
/// nothing, and what to do. To ignore one would leave a connection less safe than its owner thinks.
const UNSUPPORTED: [(&str, &[&str], &str); 6] = [
    ("gssencmode", &["disable", "prefer"], "use sslmode"),
    ("replication", &["0", "false", "no", "off"], "remove it"),
    ("require_auth", &[], "channel_binding=require insists on SCRAM"),
    ("requirepeer", &[], "remove it"),
    ("sslcertmode", &["allow", "disable"], "remove it"),
    ("sslcrldir", &[], "name one file in sslcrl"),
];

pub(super) fn is_known(name: &str) -> bool {
    KNOWN.iter().any(|(known, _)| *known == name)
}

pub(super) struct Parameters(HashMap<String, Given>);

struct Given {
    value: String,
    /// What a message calls the parameter, so that its reader can find where it was set.
    label: String,
}

impl Parameters {
    /// Reads files, so this blocks.
    pub(super) fn gather(url: &str) -> Result<Self, StoreError> {
        let mut all = Self(HashMap::new());
        for (name, variable) in KNOWN {
            if let Some((variable, Ok(value))) = variable.map(|it| (it, env::var(it))) {
                all.set(name, value, variable.into());
            }
        }
        let written =
            if keywords::is_this_form(url) { keywords::parse(url)? } else { url::parse(url)? };
        let service = written.iter().rfind(|(name, _)| name == "service").map(|(_, it)| &**it);
        if let Some(service) = service.or(all.get("service")).map(str::to_owned) {
            for (name, value) in files::service(&service)? {
                all.set(&name, value, format!("{name} of the service {service:?}"));
            }
        }
        for (name, value) in written {
            all.set(&name, value, name.clone());
        }
        for (name, harmless, advice) in UNSUPPORTED {
            if all.get(name).is_some_and(|value| !harmless.contains(&value)) {
                return Err(all.wrong(name, &format!("is not supported; {advice}")));
            }
        }
        Ok(all)
    }

    fn set(&mut self, name: &str, value: String, label: String) {
        self.0.insert(name.into(), Given { value, label });
    }

    /// An empty value stands for the default.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|given| &*given.value).filter(|value| !value.is_empty())
    }

    /// Returns the entries of a list with commas, which may be empty.
    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let number = self.get(name).map(|value| value.trim().parse());
        number.transpose().map_err(|_| self.wrong(name, "must be a whole number"))
    }

    /// Returns what the parameter's word stands for.
    pub(super) fn choice<T: Copy>(
        &self,
        name: &str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, StoreError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
        found.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
            let words: Vec<&str> = words.iter().map(|(word, _)| *word).collect();
            self.wrong(name, &format!("must be one of {}", words.join(", ")))
        })
    }

    /// Makes the error of a parameter. `why` is the rest of a sentence about it.
    pub(super) fn wrong(&self, name: &str, why: &str) -> StoreError {
        invalid(format!("{} {why}", self.0.get(name).map_or(name, |given| &given.label)))
    }
}
