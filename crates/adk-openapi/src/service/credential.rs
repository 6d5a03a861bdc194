//! Where a request carries the user's secret.

use adk_http::Secrets;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::Settings;
use crate::{
    document::{Document, fields, items},
    escape::escape,
    operation::{Operation, Place},
};

pub(crate) struct Credential {
    pub(crate) place: Place,
    pub(crate) name: String,
    pub(crate) value: String,
}

pub(crate) enum Credentials {
    None,
    Token(String),
    /// As `user:password`.
    Basic(String),
}

impl Credentials {
    /// Adds each form in which the secret may be sent to `secrets`.
    pub(super) fn new(settings: &Settings, secrets: &mut Secrets) -> Result<Self, String> {
        let credentials = match (&settings.token, &settings.basic) {
            (None, None) => return Ok(Self::None),
            (Some(_), Some(_)) => return Err("give a token or a password, but not both".into()),
            (Some(token), None) => Self::Token(token.trim().into()),
            (None, Some((user, password))) => {
                // Some services take their key as the user, with a blank or an `x` as the password.
                secrets.add(if password.len() <= 1 { user } else { password });
                Self::Basic(format!("{user}:{password}"))
            }
        };
        if let Self::Token(secret) | Self::Basic(secret) = &credentials {
            if secret.is_empty() || secret.contains(char::is_control) {
                return Err("its secret is empty, or has a control character".into());
            }
            // The password of `user:password`, or the key of `Token key`.
            let last = secret.split_once([':', ' ']).map_or("", |(_, last)| last);
            for form in [secret, last, &escape(secret), &STANDARD.encode(secret)] {
                secrets.add(form);
            }
        }
        Ok(credentials)
    }

    pub(super) fn without_a_scheme(&self) -> Option<Credential> {
        match self {
            Self::None => None,
            Self::Token(token) => Some(bearer(token)),
            Self::Basic(pair) => Some(basic(pair)),
        }
    }

    /// Returns what an operation is sent. Of its schemes, the first that the token fits is used.
    pub(crate) fn for_operation(
        &self,
        document: &Document,
        operation: &Operation,
    ) -> Result<Option<Credential>, String> {
        let Self::Token(token) = self else { return Ok(self.without_a_scheme()) };
        let declared = &document.root()["components"]["securitySchemes"];
        let schemes: Vec<&Value> = match &operation.security {
            Some(own) if items(own).all(|way| fields(way).next().is_none()) => return Ok(None),
            own => {
                let ways = items(own.as_ref().unwrap_or(&document.root()["security"]));
                ways.flat_map(fields).map(|(name, _)| &declared[name]).collect()
            }
        };
        // Many files declare a scheme, and never say where it applies.
        let has_none = schemes.is_empty();
        let schemes =
            schemes.into_iter().chain(fields(declared).map(|it| it.1).filter(|_| has_none));
        let mut wants_a_password = false;
        for scheme in schemes.filter_map(|scheme| document.resolve(scheme).ok()) {
            let kind = scheme["scheme"].as_str().unwrap_or_default().to_ascii_lowercase();
            match (scheme["type"].as_str(), Place::named(&scheme["in"]), scheme["name"].as_str()) {
                (Some("apiKey"), Some(place), Some(name)) => {
                    return Ok(Some(Credential { place, name: name.into(), value: token.clone() }));
                }
                (Some("http"), ..) if kind == "basic" && token.contains(':') => {
                    return Ok(Some(basic(token)));
                }
                (Some("http"), ..) if kind == "basic" => wants_a_password = true,
                (Some("http" | "oauth2" | "openIdConnect"), ..) => return Ok(Some(bearer(token))),
                _ => {}
            }
        }
        match wants_a_password {
            true => Err(format!(
                "{:?} takes basic authentication; give a user and a password, or a token of the \
                 form user:password",
                operation.id
            )),
            false => Ok(Some(bearer(token))),
        }
    }
}

fn bearer(token: &str) -> Credential {
    authorization(format!("Bearer {}", token.strip_prefix("Bearer ").unwrap_or(token)))
}

fn basic(pair: &str) -> Credential {
    authorization(format!("Basic {}", STANDARD.encode(pair)))
}

fn authorization(value: String) -> Credential {
    Credential { place: Place::Header, name: "authorization".into(), value }
}
