//! Answers questions about files, the environment and the time, within a policy.

use std::{
    sync::{Arc, Mutex},
    time::UNIX_EPOCH,
};

use adk_core::code::{Access, SandboxPolicy};
use adk_internal::lock;
use base64::{Engine, engine::general_purpose::STANDARD};
use monty_fs::{MountCallOutcome, MountMode, MountTable};
use monty_types::{MontyException, MontyObject, OsFunctionCall};
use serde_json::{Value, json};

use crate::{grants::Grants, protocol::MAX_FILE_BYTES, record::Answer};

/// What one snippet may write to one mount.
const MAX_WRITTEN_BYTES: u64 = 256 << 20;

/// One snippet's view of the operating system.
pub(crate) struct Os<'a> {
    grants: &'a Grants,
    policy: &'a SandboxPolicy,
    mounts: Arc<Mutex<MountTable>>,
}

impl<'a> Os<'a> {
    pub(crate) fn new(grants: &'a Grants, policy: &'a SandboxPolicy) -> Self {
        let mut table = MountTable::new();
        for (grant, root) in &grants.mounts {
            let mode = match policy.mounts.iter().find(|m| m.path == grant.path).map(|m| m.access) {
                Some(Access::ReadWrite) => MountMode::ReadWrite,
                Some(_) => MountMode::ReadOnly,
                None => continue,
            };
            let mount = monty_fs::Mount::with_root(root.clone(), mode, Some(MAX_WRITTEN_BYTES));
            table.push_mount(mount.with_memory_usage_limit(MAX_FILE_BYTES as u64));
        }
        Self { grants, policy, mounts: Arc::new(Mutex::new(table)) }
    }

    pub(crate) fn may_change_files(&self, call: &OsFunctionCall) -> bool {
        call.is_write() && self.policy.mounts.iter().any(|m| m.access == Access::ReadWrite)
    }

    pub(crate) async fn answer(&self, call: OsFunctionCall) -> Answer {
        let mut visible = self
            .grants
            .environment
            .iter()
            .filter(|(name, _)| self.policy.environment.contains(name));
        match call {
            OsFunctionCall::Getenv(lookup) => Answer::Value(
                visible.find(|(name, _)| **name == lookup.key).map(|(_, v)| &**v).into(),
            ),
            OsFunctionCall::GetEnviron => {
                Answer::Value(visible.map(|(name, value)| (name, &**value)).collect())
            }
            OsFunctionCall::DateToday | OsFunctionCall::DateTimeNow(_) if self.policy.clock => {
                Answer::Value(UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64).into())
            }
            OsFunctionCall::DateToday | OsFunctionCall::DateTimeNow(_) => {
                Answer::raise("PermissionError", "the clock is not available here")
            }
            call => {
                let mounts = self.mounts.clone();
                let served = tokio::task::spawn_blocking(move || serve(&mut lock(&mounts), call));
                served
                    .await
                    .unwrap_or_else(|_| Answer::raise("OSError", "the file operation failed"))
            }
        }
    }
}

fn serve(mounts: &mut MountTable, call: OsFunctionCall) -> Answer {
    let raise = |error: MontyException| {
        Answer::raise(error.exc_type().into(), error.message().unwrap_or_default())
    };
    let reads_text = matches!(call, OsFunctionCall::ReadText(_));
    match mounts.handle_os_call(call) {
        MountCallOutcome::Handled(Ok(MontyObject::String(text))) if reads_text => {
            Answer::Value(plain_text(text).into())
        }
        MountCallOutcome::Handled(Ok(object)) => Answer::Value(json_of(object)),
        MountCallOutcome::Handled(Err(error)) => raise(error.into_exception()),
        MountCallOutcome::NotHandled(call) if call.is_existence_check() => {
            Answer::Value(false.into())
        }
        MountCallOutcome::NotHandled(call) => raise(call.on_no_handler()),
    }
}

/// Translates line endings as CPython does, and drops a byte order mark.
pub(crate) fn plain_text(mut text: String) -> String {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// The worker knows from its question which type each of these had.
pub(crate) fn json_of(object: MontyObject) -> Value {
    match object {
        MontyObject::Bool(flag) => flag.into(),
        MontyObject::Int(number) => number.into(),
        MontyObject::Float(number) => number.into(),
        MontyObject::String(text) | MontyObject::Path(text) => text.into(),
        MontyObject::Bytes(bytes) => STANDARD.encode(bytes).into(),
        MontyObject::FileHandle(file) => file.path.into(),
        MontyObject::List(values) | MontyObject::NamedTuple { values, .. } => {
            values.into_iter().map(json_of).collect()
        }
        _ => Value::Null,
    }
}

/// Names a call and what it is about, in words that don't depend on the interpreter's release.
pub(crate) fn describe(call: &OsFunctionCall) -> (&'static str, Value) {
    use OsFunctionCall as Call;
    let name = match call {
        Call::Getenv(lookup) => return ("os:getenv", json!([lookup.key])),
        Call::Open(open) => return ("os:open", json!([open.path.as_str(), open.mode.as_str()])),
        Call::Exists(_) => "os:exists",
        Call::IsFile(_) => "os:is_file",
        Call::IsDir(_) => "os:is_dir",
        Call::IsSymlink(_) => "os:is_symlink",
        Call::ReadText(_) => "os:read_text",
        Call::ReadBytes(_) => "os:read_bytes",
        Call::Stat(_) => "os:stat",
        Call::Iterdir(_) => "os:list",
        Call::Resolve(_) => "os:resolve",
        Call::Absolute(_) => "os:absolute",
        Call::WriteText(_) | Call::WriteBytes(_) => "os:write",
        Call::AppendText(_) | Call::AppendBytes(_) => "os:append",
        Call::Mkdir(_) => "os:mkdir",
        Call::Unlink(_) => "os:unlink",
        Call::Rmdir(_) => "os:rmdir",
        Call::Rename(_) => "os:rename",
        Call::GetEnviron => "os:environ",
        Call::DateToday | Call::DateTimeNow(_) => "os:now",
    };
    (name, json!([call.fs_primary_path(), call.rename_destination()]))
}
