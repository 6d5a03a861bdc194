//! Does something for a call outside the loop, with the tools of the agent or workflow that made it.

use futures_util::future::BoxFuture;

use super::{Turn, delegation::branch_off};
use crate::{
    call,
    catalog::{Action, Catalog},
    log::Call,
};

#[derive(Clone, Copy)]
enum Errand {
    Recover,
    Rehearse,
}

/// Settles what a crash left in the latest turn.
pub(crate) async fn recover(root: &Turn<'_>) {
    for call in root.branch.log.view(call::unsettled) {
        run(root, &call, Errand::Recover).await.unwrap_or_default();
    }
}

/// Rehearses a suspended script or workflow.
pub(crate) async fn rehearse(root: &Turn<'_>, script: &Call) -> Result<(), String> {
    run(root, script, Errand::Rehearse).await
}

async fn run(root: &Turn<'_>, call: &Call, errand: Errand) -> Result<(), String> {
    let log = root.branch.log;
    let path: Vec<Call> =
        log.view(|view| view.ledger.lineage(&call.call.id).skip(1).cloned().collect());
    let outermost = path.last().unwrap_or(call);
    match root.member(outermost.agent.as_deref()) {
        Some(turn) => follow(turn, &turn.catalog, &path, call, errand).await,
        None => without_tools(root, call, errand).await,
    }
}

/// Follows the calls that `call` is part of, from the end of `path`, which is the outermost.
fn follow<'a>(
    turn: &'a Turn<'a>,
    catalog: &'a Catalog,
    path: &'a [Call],
    call: &'a Call,
    errand: Errand,
) -> BoxFuture<'a, Result<(), String>> {
    Box::pin(async move {
        let Some((outer, rest)) = path.split_last() else {
            if call.branch.as_deref() != turn.branch.id {
                return without_tools(turn, call, errand).await;
            }
            let dispatcher = turn.dispatcher();
            let dispatcher = dispatcher.with_steps(Some(catalog));
            return match errand {
                Errand::Rehearse => call::rehearse(dispatcher, call).await,
                Errand::Recover => {
                    call::recover(turn.branch.log, Some(dispatcher), call).await;
                    Ok(())
                }
            };
        };
        let Some(entry) = catalog.get(&outer.call.name) else {
            return without_tools(turn, call, errand).await;
        };
        if let Action::Delegate(id) = entry.action
            && let Some(specialist) = turn.agent.specialist(id)
            && let Ok(catalog) = specialist.tools.catalog().await
        {
            let below = branch_off(
                turn,
                specialist,
                catalog,
                outer.id.as_str(),
                turn.tool_lock.clone(),
                turn.limits.is_in_workflow,
            );
            return follow(&below, &below.catalog, rest, call, errand).await;
        }
        match &entry.steps {
            None => follow(turn, catalog, rest, call, errand).await,
            Some(steps) => match steps.catalog().await {
                Ok(steps) => follow(turn, &steps, rest, call, errand).await,
                Err(_) => without_tools(turn, call, errand).await,
            },
        }
    })
}

async fn without_tools(turn: &Turn<'_>, call: &Call, errand: Errand) -> Result<(), String> {
    match errand {
        Errand::Rehearse => Err("the script's agent is not available".into()),
        Errand::Recover => {
            call::recover(turn.branch.log, None, call).await;
            Ok(())
        }
    }
}
