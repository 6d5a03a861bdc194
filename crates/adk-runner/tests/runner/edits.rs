//! Denials with a reason, and approvals with other arguments.

use crate::fixture::*;

#[tokio::test]
async fn the_model_is_told_why_a_call_was_denied_and_the_log_says_by_whom() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
    let call = waiting(&turn(world.payer(&model), "Pay").await);

    resume(world.payer(&model), Resume::new().deny_because(&call, "Over the limit.").by("desk 4"))
        .await;

    assert_has(&results(&model)[0], "Their reason: Over the limit.");
    assert_eq!(world.decisions().await[0].by.as_deref(), Some("desk 4"));
    assert!(world.effects.all().is_empty());
}

#[tokio::test]
async fn an_edited_call_runs_as_edited_and_both_the_log_and_the_model_know() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("250")).say("."));
    let call = waiting(&turn(world.payer(&model), "Pay").await);

    resume(world.payer(&model), Resume::new().approve_with(&call, to("120"))).await;

    assert_eq!(world.effects.all(), ["120"]);
    let events = world.events().await;
    let started = events.iter().find_map(|event| match &event.kind {
        EventKind::Started(started) => Some(started.call.arguments.clone()),
        _ => None,
    });
    assert_eq!(started.unwrap(), r#"{"to":"120"}"#);
    assert_has(&results(&model)[0], r#"changed this call's arguments to {\"to\":\"120\"}"#);
}

#[tokio::test]
async fn an_edit_that_breaks_the_schema_is_refused_and_the_call_still_waits() {
    let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
    let first = turn(world.payer(&model), "Pay").await;

    for (arguments, why) in [
        (json!({"to": 5}), "In `to`"),
        (json!({}), "required"),
        (json!(null), "JSON object"),
        (json!({"to": "x".repeat(9 << 20)}), "8 MiB"),
    ] {
        let edit = Resume::new().approve_with(waiting(&first), arguments);
        assert_has(&refusal(world.payer(&model), edit).await, why);
    }

    assert_eq!(resume(world.payer(&model), Resume::new()).await, first);
}

#[tokio::test]
async fn an_edit_passes_the_plugins_and_the_turns_target_again() {
    struct NotEve;
    #[async_trait]
    impl Plugin for NotEve {
        async fn before_tool(&self, _: &RunContext, call: &CallContext<'_>) -> CallDecision {
            match call.arguments["to"] == "eve" {
                true => CallDecision::Refuse("not her".into()),
                false => CallDecision::Allow,
            }
        }
    }
    for (edit, why) in [("eve", "not her"), ("bob", "only on the target")] {
        let (world, model) = (World::new(), ScriptedModel::new().call("pay", to("a")).say("."));
        let pay = || world.tool("pay").needs_approval().target("to");
        let agent = || world.agent(&model).tool(pay()).plugin(NotEve);
        let call = waiting(&turn(agent(), Input::new("Pay").target("a")).await);

        resume(agent(), Resume::new().approve_with(call, to(edit))).await;

        assert!(world.effects.all().is_empty());
        assert_has(&results(&model)[0], why);
    }
}

#[tokio::test]
async fn a_script_goes_on_after_an_edit_and_the_model_is_told_what_ran() {
    let world = World::new();
    let model = ScriptedModel::new().call("script", to("$250 $7")).say(".");
    let agent = || world.payer(&model).tool(script());
    let first = waiting(&turn(agent(), "Go").await);

    let second = waiting(&resume(agent(), Resume::new().approve_with(first, to("120"))).await);
    let outcome = resume(agent(), Resume::new().approve(second)).await;

    assert_eq!(
        (outcome.status, world.effects.all()),
        (Status::Completed, vec!["120".into(), "$7".into()])
    );
    assert_has(&results(&model)[0], r#"{\"to\":\"120\"}","outcome":"ran with these arguments"#);
}

#[tokio::test]
async fn asking_for_the_original_again_is_put_to_a_person_as_a_repeat() {
    for (edit, why) in [("120", "with arguments that a person edited"), ("lost", "may already")] {
        let world = World::new();
        let model = ScriptedModel::new().call("pay", to("250")).call("pay", to("250"));
        let first = waiting(&turn(world.payer(&model), "Pay").await);

        let answer = Resume::new().approve_with(&first, to(edit));
        let again =
            resume(world.payer(&model), answer.allow("pay", adk_core::event::Coverage::Session))
                .await;

        assert_eq!(
            (world.effects.all(), &again.waiting[0].repeats),
            (vec![edit.into()], &Some(first))
        );
        assert_has(&again.waiting[0].reason, why);
    }
}

#[tokio::test]
async fn an_edit_into_an_uncertain_call_asks_again() {
    let world = World::new();
    let model = ScriptedModel::new().call("pay", to("lost")).call("pay", to("b"));
    turn(world.payer(&model), "Pay").await;
    let second = waiting(&resume(world.payer(&model), Resume::new().approve_all()).await);

    let outcome =
        resume(world.payer(&model), Resume::new().approve_with(&second, to("lost"))).await;

    assert_eq!(world.effects.all(), ["lost"]);
    assert_eq!(outcome.waiting[0].call.arguments, r#"{"to":"lost"}"#);
    assert_has(&outcome.waiting[0].reason, "may already have taken effect");
}

#[tokio::test]
async fn a_tasks_call_is_edited_against_its_own_tools_schema() {
    let world = World::new();
    let inner = ScriptedModel::new().call("pay", to("250")).then(complete("Paid."));
    let model = ScriptedModel::new().call("clerk", json!({"request": "Pay"})).say(".");
    let agent = || {
        let clerk = Agent::builder(inner.clone()).name("clerk").task(Task::new());
        world
            .agent(&model)
            .delegate(clerk.tool(world.tool("pay").needs_approval()).build().unwrap())
    };
    let call = waiting(&turn(agent(), "Go").await);

    assert_has(
        &refusal(agent(), Resume::new().approve_with(&call, json!({"to": 1}))).await,
        "`to`",
    );
    resume(agent(), Resume::new().approve_with(&call, to("120"))).await;

    assert_eq!(world.effects.all(), ["120"]);
    assert_has(&results(&model)[0], "which a person put in place of yours");
}
