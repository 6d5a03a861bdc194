//! Who the sandbox is on the host.
//!
//! An ordinary user's sandbox is that user. Root's must not be root: even without capabilities, root
//! owns the system's files and is exempt from the limit on processes. So root first becomes a user
//! who owns nothing. That user could not reach root's directories, so they are attached beforehand
//! under a private `/tmp`, and the owner of each mount is mapped to that user.

use std::{
    collections::HashMap,
    ffi::CString,
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::{fs::MetadataExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    ptr::null,
};

use rustix::{
    fs::{CWD, FileType, Mode, mkdir, mknodat},
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
        move_mount, open_tree,
    },
};

/// An id that distributions leave unassigned. Daemons run as `nobody`, and could look inside.
const STRANGER: u32 = 65531;

pub(super) struct Identity {
    is_root: bool,
    /// For each mounted directory, a user namespace that maps its owner to the stranger.
    mappings: HashMap<PathBuf, File>,
}

/// The host's files that one sandbox needs, detached and ready to be put within its reach.
#[derive(Default)]
pub(super) struct Handover(Vec<(OwnedFd, CString, bool)>);

impl Identity {
    pub(super) fn new<'a>(mounts: impl Iterator<Item = &'a PathBuf>, shell: &Path) -> Self {
        let is_root = rustix::process::getuid().is_root() || rustix::process::geteuid().is_root();
        // Without a mapping the stranger has less access, not more, and the trial run reports it.
        let mapped = |host: &PathBuf| Some((host.clone(), map_owner(host, shell).ok()?));
        Self { is_root, mappings: mounts.filter(|_| is_root).filter_map(mapped).collect() }
    }

    pub(super) fn host_user(&self) -> u32 {
        if self.is_root { STRANGER } else { rustix::process::getuid().as_raw() }
    }

    /// Lets the sandbox open this pipe again by name, as `/dev/stderr` does.
    pub(super) fn give(&self, pipe: impl AsFd) -> io::Result<()> {
        std::os::unix::fs::fchown(pipe, self.is_root.then_some(STRANGER), None)
    }

    /// Returns the path at which bubblewrap will find `host`.
    pub(super) fn reach(&self, host: &Path, handover: &mut Handover) -> io::Result<PathBuf> {
        let mapping = self.mappings.get(host);
        let closed = |dir: &Path| dir == "/tmp" || !dir.metadata().is_ok_and(|m| m.mode() & 1 == 1);
        if !self.is_root || (mapping.is_none() && !host.ancestors().skip(1).any(closed)) {
            return Ok(host.into());
        }
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let tree = match open_tree(CWD, host, flags | OpenTreeFlags::AT_RECURSIVE) {
            Err(rustix::io::Errno::PERM) => return Ok(host.into()),
            tree => tree?,
        };
        if let Some(Err(error)) = mapping.map(|mapping| apply_mapping(&tree, mapping)) {
            tracing::debug!(?host, %error, "this file system cannot map the mount's owner");
        }
        let place = format!("/tmp/{}", handover.0.len());
        handover.0.push((tree, CString::new(&*place)?, host.is_dir()));
        Ok(place.into())
    }

    /// Returns the step that takes on this identity between `fork` and `exec`. It makes only system
    /// calls, and allocates nothing.
    pub(super) fn assume(&self, handover: Handover) -> impl Fn() -> io::Result<()> + use<> {
        let is_root = self.is_root;
        move || {
            if !is_root {
                return Ok(());
            }
            if !handover.0.is_empty() {
                // SAFETY: This takes no pointer, and a new mount namespace invalidates no descriptor.
                checked(unsafe { libc::unshare(libc::CLONE_NEWNS) })?;
                mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
                mount(c"tmpfs", c"/tmp", c"tmpfs", MountFlags::empty(), Some(c"mode=755"))?;
            }
            for (tree, place, is_directory) in &handover.0 {
                match is_directory {
                    true => mkdir(&**place, Mode::RWXU)?,
                    false => mknodat(CWD, &**place, FileType::RegularFile, Mode::RUSR, 0)?,
                }
                move_mount(tree, c"", CWD, &**place, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
            }
            // SAFETY: The list of groups is empty, so its pointer is not read. The others take none.
            unsafe {
                checked(libc::setgroups(0, null()))?;
                checked(libc::setresgid(STRANGER, STRANGER, STRANGER))?;
                checked(libc::setresuid(STRANGER, STRANGER, STRANGER))
            }
        }
    }
}

/// Turns the return value of a system call into a result.
pub(super) fn checked(status: impl Into<i64>) -> io::Result<()> {
    if status.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Makes a user namespace in which the directory's owner is the stranger. Only a process can make
/// one, so a shell is started in it and waits until it has been opened.
fn map_owner(directory: &Path, shell: &Path) -> io::Result<File> {
    let owner = directory.metadata()?;
    let mut holder = Command::new(shell);
    holder.args(["-c", "read _"]).env_clear().stdin(Stdio::piped()).process_group(0);
    // SAFETY: The closure makes one system call, which takes no pointer.
    unsafe { holder.pre_exec(|| checked(libc::unshare(libc::CLONE_NEWUSER))) };
    let mut holder = holder.spawn()?;
    let process = PathBuf::from(format!("/proc/{}", holder.id()));
    let namespace = fs::write(process.join("uid_map"), format!("{} {STRANGER} 1", owner.uid()))
        .and_then(|()| fs::write(process.join("gid_map"), format!("{} {STRANGER} 1", owner.gid())))
        .and_then(|()| File::open(process.join("ns/user")));
    holder.wait()?;
    namespace
}

fn apply_mapping(tree: &OwnedFd, mapping: &File) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_IDMAP,
        attr_clr: 0,
        propagation: 0,
        userns_fd: mapping.as_raw_fd().cast_unsigned().into(),
    };
    let (tree, flags) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    let (path, size) = (c"".as_ptr(), size_of_val(&attributes));
    // SAFETY: Both pointers are valid for the call, and `size` is that of the attributes.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree, path, flags, &raw const attributes, size)
    })
}
