//! One call of `execute_code`, from its arguments to its result.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use adk_core::{
    Effect, SessionKey, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, Toolset,
    code::{ExecutionContext, ExecutionError, ExecutorFactory, SandboxPolicy},
};
use async_trait::async_trait;
use futures_util::FutureExt;
use serde_json::Value;

use crate::{
    CodeToolsetBuilder,
    arguments::Contract,
    deferred, folder,
    gate::Gate,
    pool::Pool,
    report::{as_text, rehearsed, report},
    stopwatch::Stopwatch,
};

/// The toolset whose one tool is `execute_code`. Clones share their executors.
///
/// An executor's panic is a tool error. One that has not answered by the time limit plus its
/// [overhead](crate::BackendCapabilities::overhead) is dropped, so it must not block its thread.
/// That overhead is 30 seconds for Monty's REPL, which may have state to restore. A toolset is not
/// built on an executor that does not claim to enforce its policy.
///
/// An executor sees the ids of the turn, the session and the call, and with
/// [`pass_principal`](crate::CodeToolsetBuilder::pass_principal) that of the user.
#[derive(Clone)]
pub struct CodeToolset(pub(crate) Arc<ExecuteCode>);

impl CodeToolset {
    /// Starts building a toolset whose executors come from `factory`.
    pub fn builder(factory: impl ExecutorFactory + 'static) -> CodeToolsetBuilder {
        CodeToolsetBuilder::new(Box::new(factory))
    }

    /// Returns the tool.
    pub fn tool(&self) -> Arc<dyn Tool> {
        self.0.clone()
    }
}

#[async_trait]
impl Toolset for CodeToolset {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(vec![self.tool()])
    }
}

impl fmt::Debug for CodeToolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeToolset").field("policy", &self.0.policy).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(crate) struct ExecuteCode {
    pub spec: ToolSpec,
    pub contract: Contract,
    pub policy: SandboxPolicy,
    /// When the executor is given up on.
    pub deadline: Duration,
    pub pool: Arc<Pool>,
    pub callable: Arc<[ToolSpec]>,
    pub passes_principal: bool,
}

#[async_trait]
impl Tool for ExecuteCode {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn with_deferred(&self, tools: &[Arc<ToolSpec>]) -> Option<Arc<dyn Tool>> {
        Some(Arc::new(deferred::granted(self, tools)?))
    }

    async fn call(&self, arguments: Value, call: ToolContext) -> Result<ToolOutput, ToolError> {
        let output = self.execute(arguments, &call).await;
        // In a run, the receipt does this.
        match output {
            Ok(_) => call.files().keep(),
            Err(_) => call.files().discard(),
        }
        output
    }

    fn forget(&self, session: &SessionKey) {
        self.pool.forget(session);
    }
}

impl ExecuteCode {
    async fn execute(&self, arguments: Value, call: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (request, files) = self.contract.read(arguments).map_err(ToolError::failed)?;
        let clock = Arc::new(Stopwatch::start());
        let mut context = self.context(call, &clock);
        context.files = files;
        let execution = AssertUnwindSafe(async {
            // A rehearsal must not put the conversation's own executor ahead of its journal.
            let conversation = (!context.rehearsal).then(|| call.conversation_id());
            let waiting = clock.pause();
            let lease = self.pool.lease(call.session(), conversation, self.policy.timeout);
            let lease = lease.await?;
            drop(waiting);
            lease.executor().execute_with(request.with_policy(self.policy.clone()), context).await
        });
        let mut result = match clock.limit(self.deadline, execution.catch_unwind()).await {
            Some(Ok(Ok(result))) => result,
            Some(Ok(Err(ExecutionError::Suspended(why)))) => return Err(ToolError::suspend(why)),
            // If the call was entered before, some of the code has run whatever the error says.
            Some(Ok(Err(error))) => {
                return Err(self.error(error.may_have_run() || call.is_resumed(), error));
            }
            Some(Err(_)) => return Err(self.error(true, "the executor crashed")),
            None => {
                let why = format!("the code gave no result within {:?}", self.policy.timeout);
                return Err(self.error(true, why));
            }
        };
        if call.is_rehearsal() {
            return rehearsed(&result);
        }
        let (cut_short, may_have_effect) = (result.status.is_cut_short(), !result.effect_free);
        folder::settle(call.files(), &mut result).await;
        match report(result, call.files(), self.contract.limits.max_output_bytes) {
            Ok(report) if cut_short => Err(self.error(may_have_effect, as_text(&report))),
            Ok(report) => Ok(ToolOutput::new(report)),
            Err(why) => Err(self.error(cut_short && may_have_effect, why)),
        }
    }

    fn context(&self, call: &ToolContext, clock: &Arc<Stopwatch>) -> ExecutionContext {
        let mut context = ExecutionContext::default();
        context.identifiers.invocation = Some(call.invocation_id().into());
        context.identifiers.session = Some(call.session().id.clone());
        context.identifiers.trace = Some(call.call_id().into());
        context.identifiers.principal = self.passes_principal.then(|| call.session().user.clone());
        context.journal = Some(call.journal().clone());
        context.session_files = Some(call.files().clone());
        context.call_id = Some(call.call_id().into());
        context.resumed = call.is_resumed();
        context.rehearsal = call.is_rehearsal();
        if !self.callable.is_empty() {
            let gate =
                Gate { context: call.clone(), specs: self.callable.clone(), clock: clock.clone() };
            context.tools = Some(Arc::new(gate));
        }
        context
    }

    fn error(&self, may_have_effect: bool, why: impl fmt::Display) -> ToolError {
        let why = why.to_string();
        let why = &why[..why.floor_char_boundary(self.contract.limits.max_output_bytes.max(1024))];
        if may_have_effect && self.spec.effect != Effect::ReadOnly {
            ToolError::uncertain(why)
        } else {
            ToolError::failed(why)
        }
    }
}
