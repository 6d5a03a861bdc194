//! Builds `execute_code` on the chosen executor.

use std::{sync::Arc, time::Duration};

use adk_code::{CodeToolset, CodeToolsetBuilder, MontyExecutorBuilder, Worker};
use adk_core::{Tool, ToolSpec, code::Mount};
use adk_sandbox::{
    BubblewrapExecutor, BubblewrapExecutorBuilder, RemoteExecutor, python_environment,
};

use super::{
    Setup, secret,
    tool_names::{covers, find_all},
};
use crate::{
    config::{self, Executor},
    failure::Failure,
    show::{style::Tone, terminal},
};

impl Setup {
    /// Builds `execute_code`, if it is wanted. Its code may call some of the `others`, and
    /// sees `mounts` beside the configured ones.
    pub(crate) fn code(
        &self,
        others: &[Arc<dyn Tool>],
        mounts: Vec<Mount>,
    ) -> Result<Option<CodeToolset>, Failure> {
        let config = &self.config.code;
        let Some(mut toolset) = self.executor(mounts)? else { return Ok(None) };
        if let Some(languages) = &config.languages {
            toolset = toolset.languages(languages.iter().map(String::as_str));
        }
        if let Some(ms) = config.timeout_ms {
            toolset = toolset.timeout(Duration::from_millis(ms.get()));
        }
        if let Some(workers) = config.max_workers {
            toolset = toolset.max_executors(workers.get() as usize);
        }
        if let Some(mb) = config.idle_memory_mb {
            toolset = toolset.max_idle_bytes(u64::from(mb) << 20);
        }
        if config.approve {
            toolset = toolset.needs_approval();
        }
        let mut callable: Vec<ToolSpec> = Vec::new();
        for name in config.tools.iter().filter(|name| !self.is_absent(name, others)) {
            let named = find_all("code.tools", name, others)?;
            callable.retain(|earlier| !covers(name, earlier));
            callable.extend(named.into_iter().cloned());
        }
        Ok(Some(toolset.tools(callable).build()?))
    }

    fn executor(&self, more: Vec<Mount>) -> Result<Option<CodeToolsetBuilder>, Failure> {
        self.refuse_idle_keys()?;
        let config = &self.config.code;
        let languages = config.languages.clone().unwrap_or_else(|| vec!["python".into()]);
        let languages = languages.iter().map(String::as_str);
        let memory = config.memory_mb.map(|mb| u64::from(mb.get()) << 20);
        let mounts = config.mounts.iter().cloned().map(|mut mount| {
            mount.host = self.path(&mount.host);
            mount
        });
        let mounts = mounts.chain(more);
        Ok(Some(match config.executor {
            Executor::None => return Ok(None),
            Executor::Monty => {
                let mut monty =
                    MontyExecutorBuilder::new().worker(Worker::current_exe()).clock(true);
                for mount in mounts {
                    monty = monty.mount(mount);
                }
                for (name, value) in &config.env {
                    monty = monty.env(name, value);
                }
                if let Some(bytes) = memory {
                    monty = monty.max_memory_bytes(bytes);
                }
                CodeToolset::builder(monty.build_repl_factory()?)
            }
            Executor::Cpython | Executor::Bubblewrap => {
                let mut jail = BubblewrapExecutor::builder().languages(languages);
                for mount in mounts {
                    jail = jail.mount(mount);
                }
                for (name, value) in &config.env {
                    jail = jail.env(name, value);
                }
                if let Some(bytes) = memory {
                    jail = jail.max_memory_bytes(bytes);
                }
                if let Some(mb) = config.disk_mb {
                    jail = jail.max_disk_bytes(u64::from(mb.get()) << 20);
                }
                let jail = self.with_interpreters(jail)?;
                match config.executor {
                    Executor::Cpython => CodeToolset::builder(jail.build_repl_factory()?),
                    _ => CodeToolset::builder(jail.build()?),
                }
            }
            Executor::Remote => {
                let missing = || Failure::usage("the remote executor needs code.url");
                let url = config.url.as_ref().ok_or_else(missing)?;
                let mut remote = RemoteExecutor::builder(url).languages(languages);
                if let Some(variable) = &config.token_env {
                    remote = remote.bearer_token(secret("code.token_env", variable)?);
                }
                CodeToolset::builder(remote.build()?)
            }
        }))
    }

    /// With `code.packages`, the Python that is named is the one that the environment is made from.
    fn with_interpreters(
        &self,
        mut jail: BubblewrapExecutorBuilder,
    ) -> Result<BubblewrapExecutorBuilder, Failure> {
        let config = &self.config.code;
        for (language, program) in &config.interpreters {
            jail = jail.interpreter(language.as_str(), self.path(program));
        }
        if config.packages.is_empty() {
            return Ok(jail);
        }
        let base = config.interpreters.get("python").map(|program| self.path(program));
        let cache = config::cache_folder()?.join("python");
        let show = |line: &str| terminal::note(Tone::Plain, line);
        let python = python_environment(base.as_deref(), &config.packages, &cache, show)?;
        Ok(jail.interpreter("python", python))
    }

    /// A limit or a grant that the chosen executor would ignore is an error.
    fn refuse_idle_keys(&self) -> Result<(), Failure> {
        let config = &self.config.code;
        let remote = config.executor == Executor::Remote;
        let jailed = matches!(config.executor, Executor::Cpython | Executor::Bubblewrap);
        let idle = [
            ("mounts", remote && !config.mounts.is_empty()),
            ("env", remote && !config.env.is_empty()),
            ("memory_mb", remote && config.memory_mb.is_some()),
            ("url", !remote && config.url.is_some()),
            ("token_env", !remote && config.token_env.is_some()),
            ("interpreters", !jailed && !config.interpreters.is_empty()),
            ("packages", !jailed && !config.packages.is_empty()),
            ("disk_mb", !jailed && config.disk_mb.is_some()),
        ];
        match idle.iter().find(|(_, idle)| *idle && config.executor != Executor::None) {
            Some((key, _)) => Err(Failure::usage(format!(
                "code.{key} has no meaning for this executor; remove it, or change code.executor"
            ))),
            None => Ok(()),
        }
    }
}
