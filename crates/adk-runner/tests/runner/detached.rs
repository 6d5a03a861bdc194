//! Runs that go on without a client, and the worker that finishes them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use adk_core::{
    Message, Model, ModelError, StoreError,
    event::{self, Claim},
    model::{Delta, ModelEvent, ModelStream},
    store::Commit,
    summary::{Standing, Summary},
};
use adk_runner::Worker;
use futures_util::stream;
use tokio::sync::Semaphore;

use crate::{fixture::*, working::*};

fn sends(name: &str) -> ScriptedModel {
    ScriptedModel::new().call("send", to(name)).say("Done.")
}

fn sender(world: &World, model: &ScriptedModel) -> Agent {
    world.agent(model).tool(world.send()).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_detached_run_goes_on_and_its_key_starts_nothing_again() {
    let world = World::new();
    let session = sender(&world, &sends("slow")).session("s");
    let start = |text: &str| session.run(Input::new(text).key("k")).detach();

    assert_eq!(start("Go.").await, Ok(0));
    world.entered().await;
    assert_eq!(start("Go.").await, Ok(0));
    assert!(matches!(start("Stop.").await, Err(RunError::Store(StoreError::Conflict(_)))));
    assert!(session.detached_run().is_some());
    world.release(1);

    assert_eq!(ending(&session, 0).await.text, "Done.");
    assert_eq!(start("Go.").await, Ok(0));
    assert!(matches!(start("Stop.").await, Err(RunError::Input(_))));
    assert_eq!(world.effects.all(), ["slow"]);
    assert!(session.detached_run().is_none());
}

#[tokio::test]
async fn a_handle_with_plugins_of_its_own_cannot_leave_its_turn_to_a_worker() {
    let session = sender(&World::new(), &sends("ann")).session("s");
    let session = session.plugin(adk_runner::policy::RepeatLimit::new());
    assert_has(
        &session.run("Go.").detach().await.unwrap_err().to_string(),
        "add them to the agent",
    );
    assert!(matches!(session.enqueue("Go.").await, Err(RunError::Input(_))));
}

/// Says "one", and "two" when it is allowed to.
struct Halting(Arc<Semaphore>);

#[async_trait]
impl Model for Halting {
    fn name(&self) -> &str {
        "halting"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let allowed = self.0.clone();
        let wait = move || {
            let allowed = allowed.clone();
            stream::once(async move { allowed.acquire().await.unwrap().forget() })
        };
        let piece = |text: &str| Ok(ModelEvent::Delta(Delta::Text(text.into())));
        let whole = ScriptedModel::new().say("onetwo").stream(request);
        let whole = whole.filter(|it| std::future::ready(!matches!(it, Ok(ModelEvent::Delta(_)))));
        let rest = wait().filter_map(async |()| None).chain(whole);
        stream::iter([piece("one")]).chain(wait().map(move |()| piece("two"))).chain(rest).boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_follower_gets_the_reply_in_progress_from_its_start_where_it_runs() {
    let (world, allowed) = (World::new(), Arc::new(Semaphore::new(0)));
    let agent =
        Agent::builder(Halting(allowed.clone())).store(world.store.clone()).build().unwrap();
    agent.session("s").run("Go.").detach().await.unwrap();
    a_while().await;

    let name = |event: Result<RunEvent, StoreError>| match json!(event.unwrap()) {
        event if event["type"] == "delta" => event["delta"]["text"].clone(),
        event => event["type"].clone(),
    };
    let mut here = agent.session("s").follow(0).map(name);
    let elsewhere = world.agent(&ScriptedModel::new()).build().unwrap().session("s").follow(0);
    let elsewhere = tokio::spawn(elsewhere.map(name).take(3).collect::<Vec<_>>());
    for expected in ["input", "one", "two", "reply", "ended"] {
        if matches!(expected, "two" | "reply") {
            allowed.add_permits(1);
        }
        assert_eq!(here.next().await.unwrap(), expected);
    }
    assert_eq!(elsewhere.await.unwrap(), ["input", "reply", "ended"]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_finishes_a_dead_run_without_repeating_its_effect() {
    let (world, model) = (World::new(), sends("slow"));
    world.crash_detached(world.agent(&model).tool(world.send()));

    let agent = sender(&world, &model);
    let _working = Working::start(&agent);

    assert_eq!(ending(&agent.session("s"), 0).await.status, Status::Uncertain);
    assert_eq!(world.effects.all(), ["slow"]);
    assert_eq!(world.types().await[3..], ["claimed", "receipt", "resumed", "reply", "ended"]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_leaves_the_sessions_of_other_apps_alone() {
    let (world, model) = (World::new(), sends("slow"));
    world.crash_detached(world.agent(&model).tool(world.send()));

    let _working = Working::with(Worker::new().app("other", sender(&world, &model)));
    a_while().await;
    assert_eq!(world.types().await, ["input", "reply", "started"]);
}

#[tokio::test(start_paused = true)]
async fn an_orphan_that_was_not_detached_is_put_in_doubt_and_not_continued() {
    let (world, model) = (World::new(), sends("slow"));
    world.crash(world.agent(&model).tool(world.send()), "Go.");

    let agent = sender(&world, &model);
    let _working = Working::start(&agent);
    let ended = ending(&agent.session("s"), 0).await;
    a_while().await;

    assert_eq!((ended.status, ended.uncertain.len()), (Status::Cancelled, 1));
    assert!(world.receipts().await[0].uncertain);
    assert_eq!(model.requests().len(), 1);
    assert_eq!(agent.session("s").resume(Resume::new()).await.unwrap().text, "Done.");
    assert_eq!(world.effects.all(), ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_stops_hands_its_runs_over_once_their_tools_have_finished() {
    let (world, model) = (World::new(), sends("slow"));
    let (leaving, staying) = (sender(&world, &model), sender(&world, &model));
    let (first, _second) = (Working::start(&leaving), Working::start(&staying));
    leaving.session("s").run("Go.").detach().await.unwrap();
    world.entered().await;

    let stopped = first.stop();
    a_while().await;
    assert!(!stopped.is_finished());
    world.release(1);
    stopped.await.unwrap();

    assert_eq!(ending(&staying.session("s"), 0).await.status, Status::Completed);
    let after_the_tool = ["receipt", "handed_over", "claimed", "resumed", "reply", "ended"];
    assert_eq!(world.types().await[3..], after_the_tool);
    assert_eq!(world.effects.all(), ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_wins_over_a_hand_over() {
    let (world, model) = (World::new(), sends("slow"));
    let agent = sender(&world, &model);
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    session.run("Go.").detach().await.unwrap();
    world.entered().await;

    session.detached_run().unwrap().hand_over();
    session.cancel().await.unwrap();
    a_while().await;
    world.release(1);

    assert_eq!(ending(&session, 0).await.status, Status::Cancelled);
    a_while().await;
    assert_eq!(model.requests().len(), 1);
    assert_eq!(world.store.queued(&key()).await.unwrap(), []);
    assert!(matches!(session.cancel().await, Err(RunError::Store(StoreError::Idle(_)))));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_went_to_a_dead_process_still_holds() {
    let (world, model) = (World::new(), sends("slow"));
    world.crash_detached(world.agent(&model).tool(world.send()));
    let agent = sender(&world, &model);
    let lease_of_the_dead = world.store.open(&key()).await.unwrap();
    agent.session("s").cancel().await.unwrap();
    drop(lease_of_the_dead);

    let _working = Working::start(&agent);
    let ended = ending(&agent.session("s"), 0).await;
    a_while().await;
    assert_eq!((ended.status, ended.uncertain.len()), (Status::Cancelled, 1));
    assert_eq!(model.requests().len(), 1);
}

fn overloaded() -> ModelError {
    ModelError::status(503, "overloaded", None)
}

#[tokio::test(start_paused = true)]
async fn a_passing_failure_of_the_model_is_retried_ever_later_and_then_parked() {
    let world = World::new();
    let agent = sender(&world, &ScriptedModel::from_fn(|_| Err(overloaded())));
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    session.run("Go.").detach().await.unwrap();

    let mut after = 0;
    for seconds in [2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900, 900] {
        let due_ms = ending(&session, after).await.due_ms.unwrap();
        // The wait is reckoned just before its event is made.
        let wait = due_ms - world.events().await.pop().unwrap().time_ms;
        assert!((seconds * 500..=seconds * 1250).contains(&wait), "{wait} ms for {seconds} s");
        after = retry_now(&world).await;
    }
    let ended = ending(&session, after).await;
    assert_eq!((ended.reason, ended.due_ms), (Some(Reason::Parked), None));
    assert_has(&ended.detail, "overloaded");
}

/// Does what a worker does when the wait is over, and returns the position before that.
async fn retry_now(world: &World) -> u64 {
    let position = world.events().await.len() as u64;
    let writer = world.store.open(&key()).await.unwrap();
    writer
        .append(&[Event::new(position + 1, EventKind::Resumed).into()], Commit::Written)
        .await
        .unwrap();
    position
}

#[tokio::test(start_paused = true)]
async fn only_a_detached_turn_is_retried_and_only_after_a_failure_that_may_pass() {
    let world = World::new();
    let model = ScriptedModel::new().fail(overloaded()).fail(ModelError::status(401, "no", None));
    let session = sender(&world, &model).session("s");

    session.run("Go.").await.unwrap_err();
    assert_eq!(world.outline().await.due_ms(), None);
    let after = session.resume(Resume::new()).detach().await.unwrap();
    let ended = ending(&session, after).await;
    assert_eq!((ended.reason, ended.due_ms), (Some(Reason::ModelError), None));
}

#[tokio::test(start_paused = true)]
async fn a_turn_is_resumed_at_its_due_time_and_not_before_unless_it_is_cancelled() {
    let (world, model) = (World::new(), ScriptedModel::new().fail(overloaded()).say("Done."));
    let agent = sender(&world, &model);
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    session.run("Go.").await.unwrap_err();

    world.due_in(3_600_000).await;
    a_while().await;
    assert_eq!(model.requests().len(), 1);
    let copy = session.fork("copy", None).await.unwrap();
    assert!(matches!(copy.cancel().await, Err(RunError::Store(StoreError::Idle(_)))));

    let after = world.due_in(0).await;
    assert_eq!(ending(&session, after).await.text, "Done.");

    session.run("Again.").await.unwrap_err();
    let after = world.due_in(3_600_000).await;
    session.cancel().await.unwrap();
    assert_eq!(ending(&session, after).await.status, Status::Cancelled);
    assert_eq!(world.outline().await.due_ms(), None);
}

/// Ends its run as the death of the process would, until it is cured.
#[derive(Clone, Default)]
struct Deadly(Arc<AtomicBool>);

#[async_trait]
impl Model for Deadly {
    fn name(&self) -> &str {
        "deadly"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        if !self.0.load(Ordering::Relaxed) {
            std::panic::resume_unwind(Box::new("dead"));
        }
        ScriptedModel::new().say("Done.").stream(request)
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_always_dies_is_parked_until_a_person_resumes_it() {
    let (world, model) = (World::new(), Deadly::default());
    let agent = Agent::builder(model.clone()).store(world.store.clone()).build().unwrap();
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    session.run("Go.").detach().await.unwrap();

    assert_eq!(ending(&session, 0).await.reason, Some(Reason::Parked));
    a_while().await;
    assert_eq!(world.types().await.iter().filter(|name| *name == "claimed").count(), 5);
    let summary = Summary::read(&world.store, &key()).await.unwrap();
    assert_eq!(summary.standing(), Some(Standing::Parked));

    model.0.store(true, Ordering::Relaxed);
    let after = session.resume(Resume::new()).detach().await.unwrap();
    assert_eq!(ending(&session, after).await.text, "Done.");
}

#[tokio::test(start_paused = true)]
async fn last_attempts_are_made_one_at_a_time() {
    let (world, model) = (World::new(), ScriptedModel::new().hang().say("Done.").say("Done."));
    for id in ["a", "b", "c"] {
        let mut input = event::Input::new(Message::user("Go."));
        input.detached = true;
        let events = [(1, EventKind::Input(input)), (2, EventKind::Claimed(Claim::new(4)))];
        let events = events.map(|(seq, kind)| Arc::new(Event::new(seq, kind)));
        let writer = world.store.open(&SessionKey::new("assistant", "local", id)).await.unwrap();
        writer.append(&events, Commit::Written).await.unwrap();
    }
    let agent = sender(&world, &model);
    let _working = Working::start(&agent);

    a_while().await;
    assert_eq!(model.requests().len(), 1);
    assert_eq!(ending(&agent.session("c"), 0).await.text, "Done.");
}

#[tokio::test(start_paused = true)]
async fn a_worker_without_the_tool_that_a_turn_waits_for_parks_it_and_says_why() {
    let (world, model) = (World::new(), sends("ann"));
    turn(world.agent(&model).tool(world.send().needs_approval()), "Go.").await;
    let after = world.due_in(0).await;

    let agent = world.agent(&model).build().unwrap();
    let _working = Working::start(&agent);
    let ended = ending(&agent.session("s"), after).await;
    assert_eq!(ended.reason, Some(Reason::Parked));
    assert_has(&ended.detail, "which this agent does not have");
}

/// Sleeps for the milliseconds that its argument gives, and then has an effect.
fn nap(world: &World) -> FnTool<To> {
    let effects = world.effects.clone();
    FnTool::new("nap", "Sleeps.", move |To { to }, context| {
        let effects = effects.clone();
        async move {
            context.sleep("nap", std::time::Duration::from_millis(to.parse()?)).await?;
            effects.add("woke");
            Ok("awake")
        }
    })
}

#[tokio::test]
async fn a_timer_fires_although_its_run_was_not_detached() {
    let (world, model) = (World::new(), ScriptedModel::new().call("nap", to("300")).say("Done."));
    let agent = world.agent(&model).tool(nap(&world)).build().unwrap();
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    session.run("Go.").await.unwrap();

    let is_done = async |event: Result<RunEvent, _>| {
        event.unwrap().outcome().is_some_and(|outcome: &Outcome| outcome.text == "Done.")
    };
    assert!(session.follow(0).any(is_done).await);
    assert_eq!(world.effects.all(), ["woke"]);
}

#[tokio::test(start_paused = true)]
async fn a_kept_timer_survives_the_death_of_a_later_run_that_had_no_effect() {
    let world = World::new();
    let model = ScriptedModel::new().call("nap", to("3600000")).call("look", to("slow"));
    let agent = || world.agent(&model).tool(nap(&world)).tool(world.tool("look").read_only());
    let due_ms = turn(agent(), "Sleep.").await.due_ms.unwrap();
    let after = world.events().await.len() as u64;
    world.crash(agent(), Input::new("News?").keep_waiting(true));

    let agent = agent().build().unwrap();
    let _working = Working::start(&agent);
    assert_eq!(ending(&agent.session("s"), after).await.status, Status::Cancelled);
    assert_eq!(world.outline().await.due_ms(), Some(due_ms));
}

#[tokio::test(start_paused = true)]
async fn a_sleeping_turn_that_is_cancelled_never_wakes() {
    let (world, model) = (World::new(), ScriptedModel::new().call("nap", to("3600000")));
    let session = world.agent(&model).tool(nap(&world)).build().unwrap().session("s");
    assert!(session.run("Go.").await.unwrap().due_ms.is_some());

    session.cancel().await.unwrap();
    assert_eq!(world.outline().await.standing(), Some(Standing::Ended(Status::Cancelled)));
    assert_eq!(world.outline().await.due_ms(), None);
}

#[tokio::test(start_paused = true)]
async fn a_kept_turn_that_wakes_does_not_revive_a_cancelled_one_whose_time_has_passed_too() {
    let world = World::new();
    let model = ScriptedModel::new().call("nap", to("3600000")).call("nap", to("3600001"));
    let model = model.say("Done.").say("Revived.");
    let agent = world.agent(&model).tool(nap(&world)).keep_waiting(true).build().unwrap();
    let session = agent.session("s");
    session.run("Sleep.").await.unwrap();
    session.run("Sleep again.").await.unwrap();
    session.cancel().await.unwrap();
    world.pass_deadlines().await;
    world.due_in(0).await;

    let _working = Working::start(&agent);
    a_while().await;

    assert_eq!((world.effects.all().len(), &*world.ending().await.text), (1, "Done."));
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_to_be_retried_goes_before_a_kept_one_that_has_had_its_answer() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("a")).fail(overloaded()).say("Hello.");
    let model = model.say("Paid.");
    let agent = world.payer(&model).keep_waiting(true).build().unwrap();
    let session = agent.session("s");
    let call = waiting(&session.run("Pay.").await.unwrap());
    let failed = ending(&session, session.run("Hello?").detach().await.unwrap()).await;

    session.record(Resume::new().approve(call)).await.unwrap();
    assert!(failed.will_retry && world.ending().await.due_ms == failed.due_ms);
    let after = world.due_in(0).await;
    let _working = Working::start(&agent);

    assert_eq!(ending(&session, after).await.text, "Hello.");
    assert!(matches!(&world.events().await[after as usize + 1].kind, EventKind::Resumed));
    a_while().await;
    assert_eq!((world.effects.all().len(), &*world.ending().await.text), (1, "Paid."));
}

#[tokio::test(start_paused = true)]
async fn a_kept_deadline_does_not_hold_the_queue_behind_a_turn_that_has_failed_for_good() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("a")).fail(ModelError::status(401, "no", None));
    let agent = world.payer(&model.say("Hello.")).keep_waiting(true).pause_timeout(DAY);
    let agent = agent.build().unwrap();
    let (session, _working) = (agent.session("s"), Working::start(&agent));
    session.run("Pay.").await.unwrap();
    let failed = ending(&session, session.run("Hello?").detach().await.unwrap()).await;
    assert!(failed.due_ms.is_some() && !failed.will_retry);

    session.enqueue("Hello again?").await.unwrap();
    a_while().await;

    assert_eq!(world.ending().await.text, "Hello.");
}
