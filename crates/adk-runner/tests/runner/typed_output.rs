//! Answers that must have a type.

use adk_core::{ModelError, model::Settings};
use adk_runner::OutputError;

use crate::fixture::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Count {
    count: u32,
}

#[tokio::test]
async fn an_answer_that_does_not_deserialise_goes_back_to_the_model() {
    let wrong = [
        (r#"{"count": 5000000000}"#, "maximum"),
        (r#"{"count": 5.0}"#, "expected u32"),
        (r#"{"total": 5}"#, "count"),
        ("It is five.", "not JSON"),
    ];
    for (answer, feedback) in wrong {
        let model = ScriptedModel::new().say(answer).say("```json\n{\"count\": 5}\n```");
        let agent = Agent::builder(model.clone()).build().unwrap();

        assert_eq!(agent.run("How many?").output::<Count>().await.unwrap(), Count { count: 5 });
        assert_has(&model.requests()[0].messages[0].text(), "uint32");
        assert_has(texts(&model)[0].split_once("not accepted").unwrap().1, feedback);
    }
}

#[tokio::test]
async fn a_model_that_never_gets_it_right_fails_the_turn() {
    let agent = Agent::builder(agreeable()).build().unwrap();
    let Err(OutputError::Incomplete(outcome)) = agent.run("?").output::<Count>().await else {
        panic!("it was accepted");
    };
    assert_eq!(outcome.reason, Some(Reason::RejectedCompletions));
    assert_eq!(agent.run("?").output::<String>().await.unwrap(), "ok");
}

#[tokio::test]
async fn the_server_is_given_the_schema_only_where_it_takes_one() {
    let refusal = ModelError::status(400, "response_format is not available", None);
    let model = ScriptedModel::new().fail(refusal).say(r#"{"count": 1}"#).say(r#"{"count": 2}"#);
    let agent = || Agent::builder(model.clone()).output::<Count>();

    assert_eq!(turn(agent(), "?").await.result, Some(json!({"count": 1})));
    assert_eq!(turn(agent().tool(echo(1)), "?").await.result, Some(json!({"count": 2})));
    let sent: Vec<_> =
        model.requests().iter().map(|it| it.settings.response_schema.is_some()).collect();
    assert_eq!(sent, [true, false, false]);
    assert_has(&model.requests()[2].instruction, "matching this schema");
}

#[tokio::test]
async fn the_type_holds_for_whoever_resumes_the_turn() {
    let model = ScriptedModel::new().call("pay", to("a")).say("Paid.").say(r#"{"count": 1}"#);
    let world = World::new();
    let session = world.payer(&model).build().unwrap().session("s");
    assert!(matches!(session.run("Pay.").output::<Count>().await, Err(OutputError::Incomplete(_))));

    let outcome = resume(world.payer(&model), Resume::new().approve_all()).await;

    assert_eq!(outcome.result, Some(json!({"count": 1})));
}

#[tokio::test]
async fn a_response_schema_is_checked() {
    let model = ScriptedModel::new().say("[1]").say("{}");
    let mut settings = Settings::default();
    settings.response_schema = Some(json!({"type": "object"}).into());
    assert_eq!(turn(Agent::builder(model).settings(settings), "?").await.text, "{}");
}

#[tokio::test]
async fn a_tasks_result_must_fit_its_type() {
    let report =
        |count: Value| json!({"status": "completed", "summary": "s", "result": {"count": count}});
    let reporting = |wrong| {
        let model = ScriptedModel::new().call("task_complete", report(wrong));
        Agent::builder(model.call("task_complete", report(json!(5))))
    };
    let by_schema = reporting(json!(5_000_000_000u64)).task(Task::new().result::<Count>());
    let by_type = reporting(json!(5.0)).task(Task::new()).output::<Count>();
    for task in [by_schema, by_type] {
        assert_eq!(turn(task, "?").await.result, Some(json!({"count": 5})));
    }
}
