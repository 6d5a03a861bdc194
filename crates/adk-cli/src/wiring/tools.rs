//! Builds `execute_code` on the chosen executor.

use std::{sync::Arc, time::Duration};

use adk_code::{CodeToolset, CodeToolsetBuilder, MontyExecutorBuilder, Worker};
use adk_core::{Tool, ToolSpec, code::Mount};
use adk_sandbox::{
    BubblewrapExecutor, BubblewrapExecutorBuilder, RemoteExecutor, python_environment,
};

use super::{Setup, secret};
use crate::{
    config::{self, Executor, file::nearest},
    failure::Failure,
    show::terminal::{self, Tone},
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
                monty = mounts.fold(monty, MontyExecutorBuilder::mount);
                monty =
                    config.env.iter().fold(monty, |monty, (name, value)| monty.env(name, value));
                monty = memory.into_iter().fold(monty, MontyExecutorBuilder::max_memory_bytes);
                CodeToolset::builder(monty.build_repl_factory()?)
            }
            Executor::Cpython | Executor::Bubblewrap => {
                let mut jail = BubblewrapExecutor::builder().languages(languages);
                jail = mounts.fold(jail, |jail, mount| jail.mount(mount));
                jail = config.env.iter().fold(jail, |jail, (name, value)| jail.env(name, value));
                jail = memory.into_iter().fold(jail, |jail, bytes| jail.max_memory_bytes(bytes));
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

/// Tells whether a name in a list stands for this tool. One that ends in `*` stands for all that
/// begin with the rest.
pub(super) fn covers(name: &str, tool: &ToolSpec) -> bool {
    tool.name == name || name.strip_suffix('*').is_some_and(|start| tool.name.starts_with(start))
}

/// Finds the tools that a name in the list `key` stands for, which must be at least one.
pub(super) fn find_all<'a>(
    key: &str,
    name: &str,
    tools: &'a [Arc<dyn Tool>],
) -> Result<Vec<&'a ToolSpec>, Failure> {
    let all: Vec<_> = tools.iter().map(|tool| tool.spec()).filter(|it| covers(name, it)).collect();
    if all.is_empty() { Ok(vec![find(key, name, tools)?]) } else { Ok(all) }
}

/// Finds the tool that the configuration's `key` names.
pub(super) fn find<'a>(
    key: &str,
    name: &str,
    tools: &'a [Arc<dyn Tool>],
) -> Result<&'a ToolSpec, Failure> {
    let specs = || tools.iter().map(|tool| tool.spec());
    specs().find(|spec| spec.name == name).ok_or_else(|| {
        let names = || specs().map(|spec| &*spec.name);
        let advice = match nearest(name, names()) {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("it may name: [{}]", names().collect::<Vec<_>>().join(", ")),
        };
        Failure::usage(format!("{key} names the unknown tool {name:?}; {advice}"))
    })
}
