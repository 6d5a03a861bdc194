use std::time::Duration;

use crate::fixture::*;

/// Runs calls that each sleep for their number of seconds, and returns when each ran.
async fn timeline(wanted: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
    let (starts, began) = (Notes::default(), tokio::time::Instant::now());
    let sleeper = |name: &str| {
        let starts = starts.clone();
        FnTool::new(name, "", move |To { to }, _| {
            starts.add(began.elapsed().as_secs().to_string());
            async move {
                tokio::time::sleep(Duration::from_secs(to.parse().map_err(ToolError::failed)?))
                    .await;
                Ok(to)
            }
        })
    };
    let model = ScriptedModel::new().then(calls(wanted)).say(".");
    let agent =
        World::new().agent(&model).tool(sleeper("safe").parallel_safe()).tool(sleeper("alone"));
    turn(agent, "Go").await;
    (starts.all(), results(&model))
}

#[tokio::test(start_paused = true)]
async fn at_most_four_parallel_safe_calls_run_at_once_and_results_keep_their_order() {
    let (starts, results) = timeline(&["9", "8", "7", "2", "1", "1"].map(|s| ("safe", s))).await;
    assert_eq!(starts, ["0", "0", "0", "0", "2", "3"]);
    assert_eq!(results, ["9", "8", "7", "2", "1", "1"]);
}

#[tokio::test(start_paused = true)]
async fn any_other_call_runs_alone() {
    let (starts, _) =
        timeline(&[("safe", "1"), ("safe", "2"), ("alone", "3"), ("safe", "1")]).await;
    assert_eq!(starts, ["0", "0", "2", "5"]);
}

#[tokio::test(start_paused = true)]
async fn one_failure_spares_the_others() {
    let (_, results) = timeline(&[("safe", "1"), ("safe", "x"), ("safe", "2")]).await;
    assert_eq!((&*results[0], &*results[2]), ("1", "2"));
    assert_has(&results[1], "invalid digit");
}

#[tokio::test]
async fn hundreds_of_calls_run_in_the_order_given() {
    let (world, names) = (World::new(), (0..400).map(|n| n.to_string()).collect::<Vec<_>>());
    let response = calls(&names.iter().map(|name| ("send", &**name)).collect::<Vec<_>>());
    turn(world.agent(&ScriptedModel::new().then(response).say(".")).tool(world.send()), "Go").await;
    assert_eq!(world.effects.all(), names);
}

#[tokio::test(start_paused = true)]
async fn parallel_safe_callers_do_not_overlap_the_calls_of_a_tool_that_is_not() {
    let (starts, began) = (Notes::default(), tokio::time::Instant::now());
    let sleeper = |name: &str| {
        let starts = starts.clone();
        FnTool::new(name, "", move |_: To, _| {
            starts.add(began.elapsed().as_secs().to_string());
            async {
                tokio::time::sleep(Duration::from_secs(1)).await;
                Ok(())
            }
        })
    };
    let response = calls(&[("script", "a"), ("script", "b"), ("script", "$c"), ("script", "$d")]);
    let agent = World::new().agent(&ScriptedModel::new().then(response).say("."));

    turn(
        agent
            .tool(script().parallel_safe())
            .tool(sleeper("send"))
            .tool(sleeper("pay").parallel_safe()),
        "Go",
    )
    .await;

    assert_eq!(starts.all(), ["0", "1", "2", "2"]);
}
