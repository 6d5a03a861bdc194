//! Takes calls through the gate, runs those that it admits, and closes them.

mod context;
mod dispatch;
mod files;
mod finish;
mod inner;
mod job;
mod pause;
mod picture;
mod receipts;
mod recovery;
mod rehearsal;
mod supervisor;
mod workflow;

use std::sync::Arc;

use adk_core::{
    State, StoreError, Tool, ToolCall, ToolError, ToolOutput, event::CallStatus, file::Files,
};
use futures_util::future::{BoxFuture, join_all};

pub(crate) use self::{
    job::Token,
    pause::is_pause,
    picture::check_picture,
    receipts::Receipts,
    recovery::{recover, unsettled},
    rehearsal::{Rehearsal, rehearse},
    supervisor::AbortOnDrop,
    workflow::{RESULT as WORKFLOW_RESULT, failure as workflow_failure},
};
use crate::{
    catalog::Catalog,
    gate::{Gate, Lane, Passage, ToolLock, Valid},
    log::CallId,
};

/// Gives the tool that takes another's place, as in a trial.
pub(crate) type StandIn = dyn Fn(&Arc<dyn Tool>) -> Arc<dyn Tool> + Send + Sync;

/// The way back up to the loop, for the calls that it runs itself, such as delegations.
pub(crate) trait Loop: Sync {
    fn perform<'a>(
        &'a self,
        call: &'a Valid,
        tool_lock: &'a Arc<ToolLock>,
    ) -> BoxFuture<'a, Result<Result<ToolOutput, ToolError>, StoreError>>;
}

/// Runs the calls of one agent.
#[derive(Clone, Copy)]
pub(crate) struct Dispatcher<'a> {
    pub(crate) gate: Gate<'a>,
    pub(crate) turn: &'a dyn Loop,
    /// What the model's calls share with those of any Task beside this one.
    pub(crate) tool_lock: &'a Arc<ToolLock>,
    pub(crate) stand_in: Option<&'a StandIn>,
    /// The rehearsal that these calls are part of.
    pub(crate) rehearsal: Option<&'a Rehearsal>,
}

impl Dispatcher<'_> {
    /// Takes the latest response's calls through the gate. Returns false if some stay open.
    pub(crate) async fn answer_open_calls(&self) -> Result<bool, StoreError> {
        let branch = self.gate.branch;
        let (open, offered) = branch.progress(|turn| (turn.open.clone(), turn.offered.clone()));
        if open.is_empty() {
            return Ok(true);
        }
        let lane = Lane::on(self.tool_lock.clone(), offered, self.gate.limits.parallel);
        let passes =
            open.into_iter().map(|call| self.pass(CallId::stored(&call.id), call, &lane, &[]));
        // Even if the store fails, each running call is waited for.
        for passed in join_all(passes).await {
            passed?;
        }
        Ok(branch.progress(|turn| turn.open.is_empty()))
    }

    /// Takes one call as far as it can go. Afterwards the ledger has its receipt, unless it waits.
    /// `outer` has the files of the calls that it is a part of, the outermost first.
    fn pass<'a>(
        &'a self,
        id: CallId,
        call: ToolCall,
        lane: &'a Lane,
        outer: &'a [Files],
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            let (log, receipts) = (self.gate.branch.log, self.receipts());
            if log.is_closed(&call.id) {
                return Ok(());
            }
            let call = log.view(|view| view.ledger.as_edited(&call.id)).unwrap_or(call);
            let valid = match self.gate.validate(id, &call, lane) {
                Ok(valid) => valid,
                Err(feedback) => {
                    let mut receipt = receipts.unfinished(&call, CallStatus::Rejected, &feedback);
                    receipt.invalid = true;
                    receipts.close(receipt, State::new());
                    return Ok(());
                }
            };
            let _place = lane.place(&valid.entry).await;
            let observe = |id, look| -> BoxFuture<'_, _> {
                Box::pin(async move { self.pass(id, look, &Lane::new(None), outer).await })
            };
            match self.gate.admit(&valid, lane, observe).await? {
                Passage::Admitted(admitted) => {
                    dispatch::dispatch(self, admitted, lane, outer).await?;
                    if !log.is_closed(&call.id) {
                        lane.hold(&valid.entry);
                    }
                }
                Passage::Refused(refusal) => receipts.refuse(&valid, refusal),
                Passage::Held => {}
            }
            log.commit().await
        })
    }

    /// Returns the dispatcher of a workflow's steps, which have tools of their own, or else this.
    pub(crate) fn with_steps<'s>(&'s self, steps: Option<&'s Catalog>) -> Dispatcher<'s> {
        let catalog = steps.unwrap_or(self.gate.catalog);
        Dispatcher { gate: Gate { catalog, ..self.gate }, ..*self }
    }

    fn receipts(&self) -> Receipts<'_> {
        Receipts(self.gate.branch)
    }

    /// Returns the tool, or what takes its place.
    fn tool(&self, tool: &Arc<dyn Tool>) -> Arc<dyn Tool> {
        self.stand_in.map_or_else(|| tool.clone(), |stand_in| stand_in(tool))
    }
}
