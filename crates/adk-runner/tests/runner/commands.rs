use adk_runner::policy::{Command, Commands, Slot};

use crate::fixture::*;

fn commands() -> Commands {
    let rooms = Slot::map([("kitchen", "k"), ("living  Room", "l"), ("Büro", "b")]);
    Commands::new([
        Command::new(
            "act",
            ["(turn|switch) {state} [the] {room} light[s]", "{room} lights {state}."],
        )
        .slot("state", Slot::list(["on", "off"]))
        .slot("room", rooms)
        .reply("Room {room} is {state}."),
        Command::new("act", ["dim to {percent:level}[ ]%"])
            .slot("percent", Slot::range(0..=100))
            .argument("room", "all"),
        Command::new("act", ["play {song} by {artist}"])
            .slot("song", Slot::wildcard())
            .slot("artist", Slot::wildcard()),
        Command::new("act", ["stop"]).argument("what", "music"),
        Command::new("act", ["stop [it]"]).argument("what", "timer"),
        Command::new("ungranted", ["launch", "stop it"]),
    ])
    .unwrap()
}

/// Returns the arguments of the call that the input led to, and whether the model was asked.
async fn hear(input: &str) -> (Option<Value>, bool) {
    let (world, model) = (World::new(), ScriptedModel::new().say("From the model."));
    let act = FnTool::new("act", "", |arguments: Value, _| async { Ok(arguments) });
    turn(world.agent(&model).tool(act).plugin(commands()), input).await;
    (
        world.receipts().await.pop().map(|receipt| receipt.result.content),
        !model.requests().is_empty(),
    )
}

#[tokio::test]
async fn a_whole_match_goes_to_the_tool_without_inference() {
    for (input, arguments) in [
        ("turn on the kitchen light", json!({"state": "on", "room": "k"})),
        ("  Switch OFF   living room lights!? ", json!({"state": "off", "room": "l"})),
        ("BÜRO lights on", json!({"room": "b", "state": "on"})),
        ("dim to 100%", json!({"room": "all", "level": 100})),
        ("dim to 0 %.", json!({"room": "all", "level": 0})),
        (
            "Play Blue in Green by The Quintet",
            json!({"song": "Blue in Green", "artist": "The Quintet"}),
        ),
        ("stop it", json!({"what": "timer"})),
    ] {
        assert_eq!(hear(input).await, (Some(arguments), false), "{input}");
    }
}

#[tokio::test]
async fn anything_else_goes_to_the_model() {
    let endless = format!("play {}", "a by ".repeat(98));
    for input in [
        "please turn on the kitchen light",
        "turn on the kitchen light and the oven",
        "turn on the garage light",
        "turnon the kitchen light",
        "dim to 101%",
        "dim to -1%",
        "play by by by by",
        "stop",
        "launch",
        &endless,
    ] {
        assert_eq!(hear(input).await, (None, true), "{input}");
    }
}

#[tokio::test]
async fn a_command_passes_the_gate_and_gives_its_reply() {
    let (world, model) = (World::new(), ScriptedModel::new().say("That did not work."));
    let command =
        Command::new("send", ["mail {to}"]).slot("to", Slot::wildcard()).reply("To {to}: {result}");
    let commands = Commands::new([command]).unwrap();
    let agent = || world.agent(&model).tool(world.send().needs_approval()).plugin(commands.clone());

    assert_eq!(turn(agent(), "mail {result}").await.status, Status::Waiting);
    let outcome = resume(agent(), Resume::new().approve_all()).await;
    assert_eq!(
        (&*outcome.text, model.requests().len()),
        (r#"To {result}: {"sent":"{result}"}"#, 0)
    );

    turn(agent(), "mail refused").await;
    assert_eq!(resume(agent(), Resume::new().approve_all()).await.text, "That did not work.");
}

#[test]
fn a_bad_template_is_refused_with_the_reason() {
    let deep = format!("{}a{}", "(".repeat(17), ")".repeat(17));
    for (template, why) in [
        ("turn (on", "`)` is missing"),
        ("turn on]", "`]` closes nothing"),
        ("turn {room", "`}` is missing"),
        ("turn {}", "no name"),
        ("turn {room}", "no slot is named `room`"),
        ("?", "empty"),
        (&deep, "16 deep"),
    ] {
        assert_has(&Commands::new([Command::new("act", [template])]).unwrap_err().to_string(), why);
    }
}
