//! A download that resumes, checks what it got, and can share its cache with other processes.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
    time::Duration,
};

use adk_core::ModelError;
use adk_internal::hex;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use tokio::runtime::Runtime;

use super::{
    Repository,
    client::{Client, RemoteFile},
};
use crate::{
    Progress, Result,
    disk::{self, cannot},
    progress::Caller,
};

/// How many attempts in a row may fail without getting any further.
const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Some files of one commit. Every method blocks.
pub(crate) struct Download<'a> {
    repository: &'a Repository,
    caller: &'a Caller,
    client: Client<'a>,
    runtime: Runtime,
    commit: String,
    files: Vec<RemoteFile>,
    reported_thousandths: Cell<Option<u64>>,
}

impl<'a> Download<'a> {
    /// Asks the hub about the files that its main branch has now.
    pub(crate) fn plan(
        repository: &'a Repository,
        names: &[&'static str],
        caller: &'a Caller,
    ) -> Result<Self> {
        if repository.offline {
            return Err(ModelError::Config(format!(
                "{} is not in {}, and offline mode (HF_HUB_OFFLINE) forbids downloading it",
                repository.name,
                repository.cache.display()
            )));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let mut download = Self {
            repository,
            caller,
            client: Client::new(repository)?,
            runtime: runtime.map_err(cannot("start downloading to", &repository.cache))?,
            commit: "main".into(),
            files: Vec::new(),
            reported_thousandths: Cell::new(None),
        };
        for name in names {
            let file = download.retry(|| 0, || download.client.describe(&download.commit, name))?;
            download.commit.clone_from(&file.commit);
            download.files.push(file);
        }
        Ok(download)
    }

    pub(crate) fn commit(&self) -> &str {
        &self.commit
    }

    /// Says how much there is to fetch, provided that it fits.
    pub(crate) fn announce(&self) -> Result<()> {
        self.require_space(0)?;
        let (repository, folder) = (self.repository.name.clone(), self.repository.cache.clone());
        self.caller.report(Progress::WillDownload { repository, bytes: self.missing(), folder });
        Ok(())
    }

    /// Fails unless there is room for the rest of the download and `extra` bytes more.
    pub(crate) fn require_space(&self, extra: u64) -> Result<()> {
        disk::require_space(&self.repository.cache, self.missing().saturating_add(extra))
    }

    /// Puts one of the planned files into the commit's snapshot.
    pub(crate) fn fetch(&self, name: &str) -> Result<()> {
        let link = self.repository.snapshot(&self.commit).join(name);
        for file in self.files.iter().filter(|file| file.name == name) {
            let _lock = disk::lock(&self.repository.lock(&file.checksum), self.caller)?;
            if link.is_file() {
                continue;
            }
            let blob = self.repository.blob(&file.checksum);
            if !blob.is_file() {
                self.fetch_blob(file, &blob)?;
            }
            disk::create_parent(&link)?;
            // A link whose blob was deleted may be in the way.
            let _ = fs::remove_file(&link);
            link_blob(&blob, &link, &file.checksum).map_err(cannot("create", &link))?;
        }
        Ok(())
    }

    /// Records the commit as the main branch's, and returns it.
    pub(crate) fn finish(self) -> Result<String> {
        let _lock = disk::lock(&self.repository.lock("main"), self.caller)?;
        let path = self.repository.main_ref();
        disk::create_parent(&path)?;
        fs::write(&path, &self.commit).map_err(cannot("write", &path))?;
        Ok(self.commit)
    }

    fn fetch_blob(&self, file: &RemoteFile, blob: &Path) -> Result<()> {
        let path = self.repository.partial_blob(&file.checksum);
        disk::create_parent(&path)?;
        let mut options = File::options();
        let partial = options.create(true).truncate(false).read(true).write(true).open(&path);
        let partial = partial.map_err(cannot("create", &path))?;
        loop {
            let inherited = disk::size(&path) > 0;
            self.retry(|| disk::size(&path), || self.receive(file, &partial, &path))?;
            if self.checksum(file, &partial, &path)? == file.checksum {
                return disk::publish(partial, &path, blob);
            }
            // If part of the file came from an earlier run, the damage may be there.
            partial.set_len(0).map_err(cannot("write", &path))?;
            if !inherited {
                return Err(ModelError::Protocol(format!(
                    "the download of {} does not match its checksum and was discarded; try again",
                    file.name
                )));
            }
        }
    }

    /// Appends to the partial file until it is whole or the connection breaks.
    async fn receive(&self, file: &RemoteFile, mut partial: &File, path: &Path) -> Result<()> {
        if disk::size(path) >= file.size {
            return Ok(());
        }
        let (mut response, mut written) = self.client.get(file, disk::size(path)).await?;
        partial.set_len(written).map_err(cannot("write", path))?;
        partial.seek(SeekFrom::Start(written)).map_err(cannot("write", path))?;
        let others = self.missing().saturating_sub(file.size - written);
        let broke = |why: String| {
            let name = file.name;
            ModelError::Connection(format!(
                "the download of {name} broke: {why}; run again to resume"
            ))
        };
        while let Some(chunk) = response.chunk().await.map_err(|e| broke(adk_http::cause(e)))? {
            self.caller.check()?;
            written += chunk.len() as u64;
            if written > file.size {
                let message = format!("the server sent more of {} than it announced", file.name);
                return Err(ModelError::Protocol(message));
            }
            partial.write_all(&chunk).map_err(cannot("write", path))?;
            self.report(others.saturating_add(file.size - written));
        }
        if written < file.size { Err(broke("it ended early".into())) } else { Ok(()) }
    }

    /// Repeats `attempt` after a passing failure, for as long as `position` sets new records.
    fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        position: impl Fn() -> u64,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let attempts = async {
            let (mut failures, mut furthest) = (0, position());
            loop {
                let error = match attempt().await {
                    Err(error @ ModelError::Connection(_)) => error,
                    Err(error @ ModelError::Status { status: 429 | 500.., .. }) => error,
                    result => return result,
                };
                failures = if position() > furthest { 0 } else { failures + 1 };
                furthest = furthest.max(position());
                if failures == ATTEMPTS {
                    return Err(error);
                }
                tokio::time::sleep(FIRST_PAUSE * 2u32.pow(failures)).await;
            }
        };
        let result = self.runtime.block_on(self.caller.gone.run_until_cancelled(attempts));
        result.unwrap_or(Err(ModelError::Unfinished))
    }

    fn checksum(&self, file: &RemoteFile, mut partial: &File, path: &Path) -> Result<String> {
        let is_git_object = file.checksum.len() == 40;
        let mut hash =
            Context::new(if is_git_object { &SHA1_FOR_LEGACY_USE_ONLY } else { &SHA256 });
        if is_git_object {
            hash.update(format!("blob {}\0", file.size).as_bytes());
        }
        partial.rewind().map_err(cannot("read", path))?;
        let mut buffer = vec![0; 1 << 20];
        loop {
            self.caller.check()?;
            match partial.read(&mut buffer).map_err(cannot("read", path))? {
                0 => return Ok(hex(hash.finish())),
                read => hash.update(&buffer[..read]),
            }
        }
    }

    fn missing(&self) -> u64 {
        let missing = self.files.iter().map(|file| {
            let places = [
                self.repository.snapshot(&self.commit).join(file.name),
                self.repository.blob(&file.checksum),
                self.repository.partial_blob(&file.checksum),
            ];
            file.size.saturating_sub(places.iter().map(|path| disk::size(path)).max().unwrap_or(0))
        });
        missing.fold(0, u64::saturating_add)
    }

    fn report(&self, missing: u64) {
        let total = self.files.iter().map(|file| file.size).fold(0, u64::saturating_add);
        let done = total.saturating_sub(missing);
        let thousandths = Some(done.saturating_mul(1000) / total.max(1));
        if self.reported_thousandths.replace(thousandths) != thousandths {
            self.caller.report(Progress::Downloading { done, total });
        }
    }
}

/// Links a snapshot's file to its blob, or moves the blob there on a disk without symbolic links.
#[cfg_attr(not(unix), expect(unused_variables))]
fn link_blob(blob: &Path, link: &Path, checksum: &str) -> io::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::symlink(Path::new("../../blobs").join(checksum), link).is_ok() {
        return Ok(());
    }
    fs::rename(blob, link)
}
