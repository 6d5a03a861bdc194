//! Runs a workflow: code that is entered again from its start, and must then take the same path.
//!
//! Three things see to that, however concurrent the code is. A step is named by what it asks for.
//! Results reach the code one at a time, in the order of their receipts. And a step that waits
//! gives no result at all: once nothing else can move, the code is dropped where it stands.

mod replay;
mod step;
mod steps;

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use adk_core::{State, Tool, ToolError, ToolOutput};
use adk_internal::lock;
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};
use tracing::Instrument;

use self::steps::Steps;
use super::{
    context::{serve, tool_context},
    finish::Return,
    inner::Caller,
    supervisor::{AbortOnDrop, Cut},
};
use crate::{
    catalog::Current,
    control::{GRACE, Interrupts, Phase, Setback},
    gate::Valid,
};

/// The field of a workflow's receipt that has its result. Notices for a model go beside it.
pub(crate) const RESULT: &str = "result";

/// How long code may take to come to a logged step while its other steps are held up for that.
const PATIENCE: Duration = Duration::from_secs(5);

/// Wakes the code with one result.
type Delivery = Box<dyn FnOnce() + Send>;

/// Lists the tools of a workflow. After an error the run ends, and the call is to stay open.
pub(super) async fn steps_of(
    call: &Valid,
    interrupts: Interrupts<'_>,
) -> Result<Option<Current>, String> {
    let Some(sources) = &call.entry.steps else { return Ok(None) };
    let listed = interrupts.unless_interrupted(sources.catalog()).await;
    listed.map_err(|ending| ending.detail)?.map(Some).map_err(|why| {
        let why = format!("the tools of the workflow `{}` are missing: {why}", call.call.name);
        interrupts.setback.get_or_init(|| Setback::Mismatch(why.clone()));
        why
    })
}

/// Returns how the workflow came back, and the state that it set.
pub(super) async fn run(caller: &Caller<'_>, tool: Arc<dyn Tool>, input: Value) -> (Return, State) {
    let interrupts = caller.dispatcher.gate.interrupts;
    let mut steps = match Steps::new(caller) {
        Ok(steps) => steps,
        Err(mismatch) => return (Ok(Err(mismatch)), State::new()),
    };
    let (bridge, mut requests) = mpsc::unbounded_channel();
    let (deliver, deliveries) = mpsc::unbounded_channel();
    let changes = Arc::<Mutex<State>>::default();
    let context = tool_context(caller, bridge, changes.clone());
    let code = one_at_a_time(async move { tool.call(input, context).await }, deliveries);
    let mut task = AbortOnDrop(tokio::spawn(code.in_current_span()));
    let (mut running, mut serving) = (FuturesUnordered::new(), FuturesUnordered::new());

    let allowed = caller.spec.timeout.unwrap_or(interrupts.tool_timeout);
    let mut has_ended = false;
    let mut ended: Return = loop {
        while let Some(step) = steps.next_to_start() {
            running.push(step.attempt(caller));
        }
        while let Some(delivery) = steps.next_to_deliver() {
            let _ = deliver.send(delivery);
        }
        let is_stalled = running.is_empty() && serving.is_empty() && steps.has_unanswered();
        let patience = if steps.is_replaying() { PATIENCE } else { Duration::ZERO };
        tokio::select! {
            biased;
            done = &mut task.0 => {
                has_ended = true;
                break done.map_err(|_| Cut::Panicked);
            }
            () = interrupts.handle.reached(Phase::Stopped) => break Err(Cut::Stopped),
            Some(request) = requests.recv() => {
                serving.extend(steps.take(request).map(|other| serve(caller, other)));
            }
            Some((step, returned)) = running.next() => steps.came_back(step, returned),
            Some(_) = serving.next() => {}
            () = rest(&deliver, patience), if is_stalled => if requests.is_empty() {
                break Ok(Err(steps.stall()));
            },
            () = sleep(allowed.saturating_add(patience * 2)), if running.is_empty() => break Err(Cut::Timeout(allowed)),
        }
    };

    if has_ended {
        while let Ok(request) = requests.try_recv() {
            steps.take(request);
        }
        if let Some(mismatch) = steps.mismatch_at_the_end(&ended) {
            ended = Ok(Err(mismatch));
        }
    } else {
        // The code must be gone before the steps that it waits for are, or it would see them fail.
        task.0.abort();
        let _ = timeout(GRACE, &mut task.0).await;
    }
    drop(requests);
    caller.lane.close();
    let others = async { while serving.next().await.is_some() {} };
    tokio::join!(others, async { while running.next().await.is_some() {} });

    if let Some(suspension) = steps.keep_open_after(&ended) {
        ended = Ok(Err(suspension));
    }
    if let Ok(Ok(ToolOutput { content, .. })) = &mut ended {
        *content = json!({ RESULT: content.take() });
    }
    let is_over = matches!(&ended, Ok(returned) if !returned.as_ref().is_err_and(is_suspension));
    (ended, if is_over { std::mem::take(&mut *lock(&changes)) } else { State::new() })
}

/// Words the ending of a turn whose workflow has failed.
pub(crate) fn failure(name: &str, why: &str) -> String {
    format!("the workflow `{name}` failed: {why}")
}

fn is_suspension(error: &ToolError) -> bool {
    error.kind() == adk_core::tool::ToolErrorKind::Suspended
}

/// Lets `code` get as far as it can with each result before it is given the next.
async fn one_at_a_time<T>(
    code: impl Future<Output = T>,
    mut deliveries: mpsc::UnboundedReceiver<Delivery>,
) -> T {
    let mut code = pin!(code);
    loop {
        tokio::select! {
            biased;
            done = &mut code => return done,
            Some(deliver) = deliveries.recv() => deliver(),
        }
    }
}

/// Waits until the code has got as far as it can with all its results, and then for `patience`.
async fn rest(deliver: &mpsc::UnboundedSender<Delivery>, patience: Duration) {
    let (reached, is_reached) = oneshot::channel();
    let _ = deliver.send(Box::new(move || reached.send(()).unwrap_or_default()));
    if is_reached.await.is_err() {
        // The code has ended.
        std::future::pending::<()>().await;
    }
    if !patience.is_zero() {
        sleep(patience).await;
    }
}
