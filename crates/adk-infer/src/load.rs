//! From settings to a model in memory: find or download the files, quantise once, and read.

use std::{
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use adk_core::ModelError;
use adk_internal::hex;
use ring::digest::{SHA256, digest};

use crate::{
    Progress, Result,
    builder::{Options, Source},
    chat::{Chat, Vocabulary},
    disk::cannot,
    hub::{Download, Repository},
    llama::{Config, Llama, WeightFile},
    progress::Caller,
};

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

pub(crate) fn load(options: &Options, caller: &Caller) -> Result<Chat> {
    let (folder, quantised) = match &options.source {
        Source::Folder(folder) => (folder.clone(), quantised_from_folder(options, folder)?),
        Source::Repository(repository) => {
            let commit = match cached_commit(options, repository) {
                Some(commit) => commit,
                None => download(options, repository, caller)?,
            };
            (repository.snapshot(&commit), quantised_from_hub(options, repository, &commit))
        }
    };
    let (config, vocabulary) = describe(&folder)?;
    let file = WeightFile::new(quantised, &config, options.quantisation);
    file.ensure(&folder.join(WEIGHTS), caller)?;
    caller.report(Progress::Loading);
    let context = options.context.min(config.max_position_embeddings);
    let chat = Chat::new(Llama::read(config, &file, caller)?, vocabulary, context);
    caller.report(Progress::Ready);
    Ok(chat)
}

pub(crate) fn is_downloaded(options: &Options) -> bool {
    match &options.source {
        Source::Folder(folder) => has(folder, &[CONFIG, TOKENIZER, WEIGHTS]),
        Source::Repository(repository) => cached_commit(options, repository).is_some(),
    }
}

fn has(folder: &Path, names: &[&str]) -> bool {
    names.iter().all(|name| folder.join(name).is_file())
}

fn describe(folder: &Path) -> Result<(Config, Vocabulary)> {
    let config = Config::read(&folder.join(CONFIG))?;
    let vocabulary = Vocabulary::read(&folder.join(TOKENIZER), config.vocab_size)?;
    Ok((config, vocabulary))
}

/// Returns the cached commit if it can run. Once quantised, the original weights may be deleted.
fn cached_commit(options: &Options, repository: &Repository) -> Option<String> {
    let commit = repository.cached_commit()?;
    let folder = repository.snapshot(&commit);
    let is_quantised = || {
        let path = quantised_from_hub(options, repository, &commit);
        Config::read(&folder.join(CONFIG))
            .is_ok_and(|config| WeightFile::new(path, &config, options.quantisation).is_whole())
    };
    (has(&folder, &[CONFIG, TOKENIZER]) && (has(&folder, &[WEIGHTS]) || is_quantised()))
        .then_some(commit)
}

fn download(options: &Options, repository: &Repository, caller: &Caller) -> Result<String> {
    let download = Download::plan(repository, &[CONFIG, TOKENIZER, WEIGHTS], caller)?;
    download.announce()?;
    download.fetch(CONFIG)?;
    download.fetch(TOKENIZER)?;

    // The small files show whether the model can run and fit, before gigabytes are spent on it.
    let (config, _) = describe(&repository.snapshot(download.commit()))?;
    let path = quantised_from_hub(options, repository, download.commit());
    let quantised = WeightFile::new(path, &config, options.quantisation);
    download.require_space(quantised.size())?;
    download.fetch(WEIGHTS)?;
    download.finish()
}

fn quantised_from_hub(options: &Options, repository: &Repository, commit: &str) -> PathBuf {
    options.assets.join(&repository.folder_name).join(format!("{commit}.{}", options.quantisation))
}

/// The name depends on the sizes and times of the folder's files, so a change is quantised anew.
fn quantised_from_folder(options: &Options, folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().map_err(cannot("open the model folder", folder))?;
    let mut version = String::new();
    for name in [CONFIG, TOKENIZER, WEIGHTS] {
        let file = fs::metadata(folder.join(name)).map_err(|error| {
            ModelError::Config(format!(
                "cannot read {name} in {}: {error}; \
                 a model folder holds {CONFIG}, {TOKENIZER} and {WEIGHTS}",
                folder.display()
            ))
        })?;
        let changed = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        version += &format!("{} {} ", file.len(), changed.unwrap_or_default().as_nanos());
    }
    let short = |bytes: &[u8]| hex(&digest(&SHA256, bytes).as_ref()[..8]);
    let place = format!("folder--{}", short(folder.as_os_str().as_encoded_bytes()));
    let name = format!("{}.{}", short(version.as_bytes()), options.quantisation);
    Ok(options.assets.join(place).join(name))
}
