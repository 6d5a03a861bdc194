//! What all of a sandbox's processes use together. The kernel limits each one alone.

use std::{
    fs::{self, File},
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::fs::fstatvfs;

pub(super) struct Usage {
    pub(super) memory_bytes: u64,
    pub(super) cpu_time: Duration,
}

/// Returns a path to a directory that is known only by its descriptor.
pub(super) fn path_of(directory: &File) -> PathBuf {
    format!("/proc/self/fd/{}", directory.as_raw_fd()).into()
}

/// Returns the folder of each process in a `/proc`.
pub(super) fn processes(proc: &File) -> io::Result<Vec<PathBuf>> {
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit();
    let processes = fs::read_dir(path_of(proc))?.flatten().filter(is_process);
    Ok(processes.map(|entry| entry.path()).collect())
}

/// Returns the letter for what a process is doing, such as `T` if it is stopped.
pub(super) fn state(process: &Path) -> Option<char> {
    read(&process.join("stat"))?.rsplit_once(") ")?.1.chars().next()
}

/// Measures the processes in a `/proc`. Memory is exact only if it is above `memory_limit`.
pub(super) fn measure(proc: &File, memory_limit: u64) -> io::Result<Usage> {
    let processes = processes(proc)?;
    let total = |exact| processes.iter().filter_map(|p| memory(p, exact)).sum::<u64>();
    let memory_bytes = Some(total(false)).filter(|rough| *rough <= memory_limit);
    let ticks: u64 = processes.iter().filter_map(|process| ticks(process)).sum();
    Ok(Usage {
        memory_bytes: memory_bytes.unwrap_or_else(|| total(true)),
        cpu_time: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
    })
}

/// The cheap figure counts a page once for each forked process that shares it.
fn memory(process: &Path, exact: bool) -> Option<u64> {
    // A process whose first thread has ended shows its memory only under the other threads.
    fs::read_dir(process.join("task")).ok()?.flatten().find_map(|thread| {
        let status = read(&thread.path().join("status"))?;
        let rough = bytes(&status, "RssAnon:")? + bytes(&status, "VmSwap:").unwrap_or(0);
        let shares = exact.then(|| read(&thread.path().join("smaps_rollup"))).flatten();
        let own = shares.and_then(|s| Some(bytes(&s, "Pss_Anon:")? + bytes(&s, "SwapPss:")?));
        Some(own.unwrap_or(rough) + bytes(&status, "VmPTE:").unwrap_or(0))
    })
}

/// Returns the time used by a process and by the children that it has waited for.
fn ticks(process: &Path) -> Option<u64> {
    let stat = read(&process.join("stat"))?;
    let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
    Some(times.filter_map(|time| time.parse::<u64>().ok()).sum())
}

/// A process chooses its own name, and must not be able to hide behind one that is not UTF-8.
fn read(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into())
}

fn bytes(report: &str, key: &str) -> Option<u64> {
    let value = report.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

/// Counts files and folders, which take the kernel's memory even when they are empty.
pub(super) fn entries(scratch: &File) -> io::Result<u64> {
    let disk = fstatvfs(scratch)?;
    Ok(disk.f_files.saturating_sub(disk.f_ffree))
}

pub(super) fn stored_bytes(scratch: &File) -> io::Result<u64> {
    let disk = fstatvfs(scratch)?;
    Ok(disk.f_blocks.saturating_sub(disk.f_bfree) * disk.f_frsize)
}

pub(super) fn is_full(scratch: &File) -> bool {
    fstatvfs(scratch).is_ok_and(|disk| disk.f_bfree == 0)
}
