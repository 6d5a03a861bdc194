//! The built-in tool that reads what the model is no longer shown.

use adk_core::{File, Image, Part};
use adk_runner::Window;

use crate::fixture::*;

fn agent(world: &World, model: &ScriptedModel) -> AgentBuilder {
    Small::new(model, 8_000).agent(world).window(Window::default().exchanges(1, 1)).tool(echo(1))
}

/// Has a model call the tool in a new turn, and returns the result.
async fn read(world: &World, arguments: Value) -> String {
    let model = agreeable().call("read_history", arguments);
    turn(agent(world, &model), "Look it up").await;
    results(&model).pop().unwrap()
}

fn offered(model: &ScriptedModel) -> Vec<String> {
    model.requests().pop().unwrap().tools.iter().map(|tool| tool.name.clone()).collect()
}

#[tokio::test]
async fn it_is_offered_once_something_is_missing_to_an_agent_with_tools() {
    let (world, model) = (World::new(), agreeable());
    turn(agent(&world, &model), "One").await;
    assert_eq!(offered(&model), ["echo"]);
    turn(agent(&world, &model), "Two").await;
    assert_eq!(offered(&model), ["echo", "read_history"]);
    turn(agent(&world, &model).read_history(false), "Three").await;
    assert_eq!(offered(&model), ["echo"]);
    turn(world.agent(&model), "Four").await;
    assert!(offered(&model).is_empty());
    turn(world.agent(&model).read_history(true), "Five").await;
    assert_eq!(offered(&model), ["read_history"]);

    let model = agreeable().call("read_history", to("mine"));
    turn(world.agent(&model).tool(world.tool("read_history")), "Six").await;
    assert_eq!((offered(&model).len(), world.effects.all()), (1, vec!["mine".into()]));
}

#[tokio::test]
async fn a_cut_result_is_read_whole_in_parts() {
    let whole: String = (0..3_000).map(|row| format!("{row},é語\n")).collect();
    let (world, model) = (World::new(), agreeable().call("echo", to(&whole)));
    turn(agent(&world, &model), "Print it").await;
    let shown = results(&model).remove(0);
    let entry: u64 =
        shown.split("entry ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();

    let (mut text, mut offset) = (String::new(), Some(0));
    while offset.is_some() {
        let result = read(&world, json!({"entry": entry, "offset": offset})).await;
        let part = result.split_once("]\n").unwrap().1;
        let (part, next) = part.rsplit_once("\n[").unwrap_or((part, ""));
        text += part;
        offset = next.trim_end_matches(']').rsplit(' ').next().unwrap().parse::<u64>().ok();
    }

    assert!(text == whole);
    let offset = whole[..whole.find("2718,").unwrap()].chars().count() - 60;
    let found = read(&world, json!({"entry": entry, "find": "2718,É"})).await;
    assert_has(&found, &format!("offset {offset}]"));
    assert_has(&read(&world, json!({"entry": entry, "offset": 1e9})).await, "has only");
    assert_has(&read(&world, json!({"entry": 1e19})).await, "There is no entry");
}

#[tokio::test]
async fn old_turns_are_found_and_listed() {
    let (world, model) = (World::new(), agreeable());
    for number in 0..100 {
        turn(agent(&world, &model), format!("Guest {number} is in Room {}.", number + 500)).await;
    }

    let found = read(&world, json!({"find": "room 507"})).await;
    assert_eq!(found.split_once('\n').unwrap().1, "Guest 7 is in Room 507.");
    assert_has(&read(&world, json!({"find": "room 999"})).await, "Nothing matches");
    let first = read(&world, json!({"find": "guest"})).await;
    let next: u64 = first.trim_end_matches(']').rsplit(' ').next().unwrap().parse().unwrap();
    let second = read(&world, json!({"find": "guest", "offset": next})).await;
    assert_has(second.lines().nth(1).unwrap(), &format!("Guest {next} "));
    assert_has(&read(&world, json!({})).await, "[Entry 1, from the user, offset 0]\nGuest 0 ");
}

#[tokio::test]
async fn a_picture_is_shown_again_and_is_not_saved_again() {
    let (world, model) = (World::new(), agreeable());
    let file = File::new("chart.png", &b"\x89PNG\r\n\x1a\n"[..]).unwrap();
    let input = Input::new("Look").image(Image::new("image/png", "iVBORw0KGgoA")).file(file);
    turn(agent(&world, &model), input).await;

    let model = agreeable().call("read_history", json!({"entry": 1}));
    turn(agent(&world, &model), "Again").await;

    let request = model.requests().pop().unwrap();
    let [Part::Result(result)] = request.messages.last().unwrap().parts() else { panic!() };
    assert_eq!(result.images.len(), 2);
    let files = agent(&world, &model).build().unwrap().session("s").files().await.unwrap();
    assert_eq!(files.versions("chart.png").len(), 1);
}

#[tokio::test]
async fn what_was_kept_from_the_model_stays_hidden() {
    struct Refuse;

    #[async_trait]
    impl Plugin for Refuse {
        async fn before_run(&self, _: &RunContext) -> RunDecision {
            RunDecision::Stop("no".into())
        }
    }

    let world = World::new();
    turn(agent(&world, &agreeable()).plugin(Refuse), "secret input").await;
    let model = agreeable().say("secret draft");
    turn(agent(&world, &model).plugin(Forbid("secret")), "Two").await;
    let inner = ScriptedModel::new().call("echo", to("secret work")).then(complete("done"));
    let task = Agent::builder(inner).name("clerk").tool(echo(1)).task(Task::new()).build().unwrap();
    let model = agreeable().call("clerk", json!({"request": "Work"}));
    turn(agent(&world, &model).delegate(task), "Three").await;

    assert_has(&read(&world, json!({"find": "secret"})).await, "Nothing matches");
    assert_has(&read(&world, json!({"entry": 1})).await, "There is no entry");

    let inner =
        ScriptedModel::new().call("read_history", json!({"find": "Three"})).then(complete("x"));
    let task = Agent::builder(inner.clone()).name("clerk").task(Task::new()).build().unwrap();
    let model = agreeable().call("clerk", json!({"request": "Work"}));
    turn(agent(&world, &model).delegate(task), "Four").await;
    assert_has(&results(&inner)[0], "Nothing matches");
}
