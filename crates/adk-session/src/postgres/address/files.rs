//! libpq's files: the services, the passwords, and the certificates in their usual places.

use std::{
    env,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use adk_core::StoreError;
use adk_internal::decode;

use super::{invalid, parameters::is_known};

const MAX_BYTES: u64 = 16 << 20;

/// Returns a file of the user's, if it is there. Windows has other names for them.
fn personal(unix: &str, windows: &str) -> Option<PathBuf> {
    let path = if cfg!(windows) {
        Path::new(&env::var_os("APPDATA")?).join("postgresql").join(windows)
    } else {
        env::home_dir()?.join(unix)
    };
    path.is_file().then_some(path)
}

/// Returns a certificate, a key or a list of revocations that is in its usual place.
pub(super) fn usual(name: &str) -> Option<PathBuf> {
    personal(&format!(".postgresql/{name}"), name)
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over 16 MiB"));
    }
    Ok(decode(&bytes).text.into())
}

/// Returns the parameters of a service, from the user's file or else the system's.
pub(super) fn service(name: &str) -> Result<Vec<(String, String)>, StoreError> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let own =
        variable("PGSERVICEFILE").or_else(|| personal(".pg_service.conf", ".pg_service.conf"));
    let system = variable("PGSYSCONFDIR").map(|folder| folder.join("pg_service.conf"));
    for path in own.into_iter().chain(system.filter(|path| path.is_file())) {
        let text =
            read(&path).map_err(|error| invalid(format!("cannot read {path:?}: {error}")))?;
        let mut lines = text.lines().map(str::trim).zip(1..);
        if !lines.any(|(line, _)| line.starts_with(&format!("[{name}]"))) {
            continue;
        }
        let section = lines.take_while(|(line, _)| !line.starts_with('['));
        let settings = section.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let settings = settings.map(|(line, number)| match line.split_once('=') {
            Some((key, value)) if is_known(key.trim()) => {
                Ok((key.trim().into(), value.trim().into()))
            }
            _ => Err(invalid(format!("line {number} of {path:?} is not PARAMETER=VALUE"))),
        });
        return settings.collect();
    }
    Err(invalid(format!("the service {name:?} is not in ~/.pg_service.conf or PGSERVICEFILE")))
}

/// The lines of a password file: the host, the port, the database, the user and the password.
#[derive(Default)]
pub(super) struct Passwords(String);

impl Passwords {
    /// A file that cannot be used is only a warning, since the server may want no password.
    pub(super) fn read(named: Option<&str>) -> Self {
        let path = named.map(PathBuf::from).or_else(|| personal(".pgpass", "pgpass.conf"));
        let Some(path) = path.filter(|path| path.exists()) else { return Self::default() };
        match check_private(&path).and_then(|()| read(&path)) {
            Ok(text) => Self(text),
            Err(error) => {
                tracing::warn!("the password file {path:?} is ignored: {error}");
                Self::default()
            }
        }
    }

    pub(super) fn find(&self, wanted: [&str; 4]) -> Option<String> {
        self.0.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let mut fields = fields(line).into_iter();
            let fits = |wanted: &&str| fields.next().is_some_and(|it| it == "*" || it == *wanted);
            if wanted.iter().all(fits) { fields.next() } else { None }
        })
    }
}

fn check_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path)?) & 0o077 != 0 {
        return Err(io::Error::other("others may read it; run `chmod 600` on it"));
    }
    Ok(())
}

/// Splits a line at the colons that no backslash escapes.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(letters.next().unwrap_or(letter)),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}
