//! `adk sessions files`: lists a session's files, or saves some or all of them.

use adk_core::{SessionKey, SessionStore, file::SessionFiles};

use crate::{
    failure::Failure,
    files::save,
    show::{style::Tone, terminal},
    wiring::Setup,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    pub(super) id: Option<String>,
    /// The files to save [default: with --out, all of them]
    names: Vec<String>,
    /// Save this version, counted from 0 [default: the latest]
    #[arg(long, value_name = "N", requires = "names")]
    file_version: Option<u64>,
}

pub(super) async fn execute(
    setup: &Setup,
    store: &dyn SessionStore,
    key: &SessionKey,
    Options { names, file_version, .. }: Options,
) -> Result<(), Failure> {
    let files = SessionFiles::read(store, key).await?;
    let find = |name: &String| {
        let mut versions = files.versions(name).iter();
        versions.rfind(|file| file_version.is_none() || file.version == file_version).ok_or_else(
            || {
                let version = file_version.map(|number| format!("version {number} of the "));
                Failure::failed(format!(
                    "{key} has no {}file {name:?}",
                    version.unwrap_or_default()
                ))
            },
        )
    };
    if !names.is_empty() {
        return save(setup, store, key, names.iter().map(find).collect::<Result<_, _>>()?).await;
    }
    if files.list().next().is_none() {
        terminal::note(Tone::Quiet, "The session has no files.");
    } else if setup.flags.out.is_some() {
        return save(setup, store, key, files.list().collect()).await;
    } else if setup.flags.json {
        files.list().for_each(terminal::json);
    } else {
        let mut rows = vec![["NAME", "VERSION", "BYTES", "TYPE"].map(Into::into)];
        rows.extend(files.list().map(|file| {
            let (version, size) = (file.version.unwrap_or(0).to_string(), file.size().to_string());
            [file.name().into(), version, size, file.media_type().into()]
        }));
        terminal::table(&rows);
    }
    Ok(())
}
