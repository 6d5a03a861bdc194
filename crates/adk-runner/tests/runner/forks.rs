//! A fork takes the conversation back, and not what its calls did.

use adk_core::{File, StoreError, summary::Summary};
use adk_runner::{Session, Window};

use crate::fixture::*;

fn session(world: &World, model: &ScriptedModel) -> Session {
    let agent = world.agent(model).tool(world.send()).tool(world.tool("pay").needs_approval());
    agent.tool(script()).build().unwrap().session("s")
}

#[tokio::test]
async fn the_transcript_state_and_files_go_back_but_shared_state_does_not() {
    let (world, model) = (World::new(), agreeable());
    let source = session(&world, &model);
    for (text, number) in [("One", 1), ("Two", 2)] {
        let input =
            Input::new(text).state("n", number).state("user:n", number).state("app:n", number);
        source.run(input.file(File::new("a.txt", text).unwrap())).await.unwrap();
    }
    let before = world.events().await;

    let fork = source.fork("f", Some(1)).await.unwrap();
    fork.run("Other").await.unwrap();

    assert!(texts(&model)[0].starts_with("One"));
    assert_eq!(texts(&model)[1..], ["ok", "Other"]);
    let state = world.store.state(fork.key()).await.unwrap();
    assert_eq!(json!(state), json!({"n": 1, "user:n": 2, "app:n": 2}));
    assert_eq!(world.events().await, before);
    world.store.delete(source.key()).await.unwrap();
    let files = fork.files().await.unwrap();
    assert_eq!(fork.read_file(files.get("a.txt").unwrap()).await.unwrap(), "One");
}

#[tokio::test]
async fn later_effects_are_told_and_repeating_one_waits_for_a_person() {
    let world = World::new();
    let model = agreeable().say("ok").then(calls(&[
        ("script", "ada"),
        ("send", "refused"),
        ("send", "lost"),
    ]));
    let source = session(&world, &model);
    source.run("One").await.unwrap();
    source.run("Two").await.unwrap();

    for (name, approved) in [("ada", true), ("ada", false), ("lost", false)] {
        let (model, id) = (agreeable().call("send", to(name)), format!("{name}-{approved}"));
        let fork = session(&world, &model).fork(id, Some(1)).await.unwrap();
        let before = world.effects.all().len();

        let outcome = fork.run("Again").await.unwrap();

        let notice = texts(&model).pop().unwrap();
        assert_has(&notice, "These took effect:\nsend {\"to\":\"ada\"}\nIt is not known whether");
        assert!(
            notice.contains("lost") && !notice.contains("refused") && notice.ends_with("Again")
        );
        assert_eq!((outcome.status, world.effects.all().len()), (Status::Waiting, before));
        assert_eq!(Summary::read(&world.store, fork.key()).await.unwrap().in_doubt().len(), 1);

        let decision =
            if approved { Resume::new().approve_all() } else { Resume::new().deny_all() };
        fork.resume(decision).await.unwrap();
        assert_eq!(world.effects.all().len(), before + usize::from(approved));
        let is_told = results(&model)[0].contains("state that it set in this session are gone");
        assert_eq!(is_told, name == "ada" && !approved);
    }
}

#[tokio::test]
async fn the_guard_outlasts_the_window_a_restart_and_further_forks() {
    let (world, model) = (World::new(), agreeable().call("send", to("ada")));
    let source = session(&world, &model);
    source.run("One").await.unwrap();
    source.fork("f", Some(0)).await.unwrap().run("One again").await.unwrap();
    let agent = |model: &ScriptedModel| {
        let agent = world.agent(model).tool(world.send()).window(Window::default().exchanges(1, 1));
        agent.build().unwrap()
    };
    let second = agent(&model).session("f").fork("g", Some(0)).await.unwrap();
    for _ in 0..3 {
        second.run("Chat").await.unwrap();
    }

    let model = agreeable().then(calls(&[("send", "bob"), ("send", "ada")]));
    let outcome = agent(&model).session("g").run("Send").await.unwrap();

    assert_has(&texts(&model)[0], r#"send {"to":"ada"} took effect"#);
    assert_has(&outcome.waiting[0].reason, "a fork undid");
    assert_eq!(world.effects.all(), ["ada", "bob"]);
}

#[tokio::test]
async fn a_call_that_waits_cannot_be_approved_in_a_fork() {
    let (world, model) = (World::new(), agreeable().call("pay", to("ada")));
    let source = session(&world, &model);
    let waiting = source.run("Pay").await.unwrap().waiting.remove(0).call.id;

    let fork = source.fork("f", None).await.unwrap();

    assert!(matches!(fork.resume(Resume::new().approve(&*waiting)).await, Err(RunError::Input(_))));
    source.resume(Resume::new().approve(waiting)).await.unwrap();
    fork.run("Next").await.unwrap();
    assert_has(&results(&model)[0], "was not run: the session was forked first");
    assert_eq!(world.effects.all(), ["ada"]);
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_in_doubt_whether_or_not_its_turn_is_kept() {
    let world = World::new();
    world.crash(
        world.agent(&ScriptedModel::new().call("send", to("slow"))).tool(world.send()),
        "Go",
    );
    for turns in [0, 1] {
        let model = agreeable().call("send", to("slow"));
        let fork = session(&world, &model).fork(turns.to_string(), Some(turns)).await.unwrap();

        assert_eq!(fork.run("Again").await.unwrap().status, Status::Waiting);
        assert_eq!(world.effects.all(), ["slow"]);
    }
}

#[tokio::test]
async fn what_was_settled_later_stays_settled() {
    for (happened, turns) in [(true, 0), (false, 0), (true, 1), (false, 1)] {
        let (world, model) = (World::new(), agreeable().call("send", to("lost")));
        let source = session(&world, &model);
        let doubt = source.run("One").await.unwrap().uncertain.remove(0);
        source.run("Two").await.unwrap();
        source.resume(Resume::new().settle(doubt, happened)).await.unwrap();

        let model = agreeable().call("send", to("lost"));
        let fork = session(&world, &model).fork("f", Some(turns)).await.unwrap();

        assert!(Summary::read(&world.store, fork.key()).await.unwrap().in_doubt().is_empty());
        let waits = fork.run("Again").await.unwrap().status == Status::Waiting;
        // An effect of a turn that is kept is in the transcript, and holds up nothing.
        assert_eq!(waits, happened && turns == 0);
    }
}

#[tokio::test]
async fn a_doubt_is_retried_under_its_first_key() {
    for turns in [0, 1] {
        let (world, keys) = (World::new(), Notes::default());
        let tool = || {
            let keys = keys.clone();
            let put = move |_: To, context: adk_core::ToolContext| {
                keys.add(context.idempotency_key());
                std::future::ready(Err::<(), _>(std::io::Error::other("reset").into()))
            };
            FnTool::new("put", "", put).idempotent()
        };
        let model = agreeable().call("put", to("a")).say("ok").call("put", to("a"));
        let source = world.agent(&model).tool(tool()).build().unwrap().session("s");
        source.run("One").await.unwrap();

        let fork = source.fork("f", Some(turns)).await.unwrap();
        if fork.run("Again").await.unwrap().status == Status::Waiting {
            fork.resume(Resume::new().approve_all()).await.unwrap();
        }

        let keys = keys.all();
        assert!(keys.len() >= 2 && keys.iter().all(|key| *key == keys[0]), "{keys:?}");
    }
}

#[tokio::test]
async fn a_fork_that_cannot_be_made_says_why_and_leaves_nothing() {
    let (world, model) = (World::new(), agreeable().say("ok").call("send", to("slow")));
    let source = session(&world, &model);
    assert!(matches!(source.fork("f", None).await, Err(StoreError::NotFound(_))));
    source.run("One").await.unwrap();
    for (id, turns, why) in [("f", 2, "go up to 1"), ("s", 1, "already exists"), ("", 1, "id")] {
        assert_has(&source.fork(id, Some(turns)).await.unwrap_err().to_string(), why);
    }
    tokio::spawn(source.run("Two").outcome());
    world.entered().await;
    assert!(matches!(source.fork("f", None).await, Err(StoreError::Conflict(_))));

    assert_eq!(world.store.list(&Default::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_notice_is_short_and_outlasts_an_input_that_is_too_large() {
    let world = World::new();
    let many = (0..30).map(|number| ("send", to(&format!("{number}{}", "信".repeat(200)))));
    let source = session(&world, &agreeable().then(ModelResponse::calls(many)));
    source.run("One").await.unwrap();
    let _fork = source.fork("f", Some(0)).await.unwrap();
    let model = agreeable();
    let fork = Small::new(&model, 2_000).agent(&world).build().unwrap().session("f");

    fork.run("7".repeat(9_000)).await.unwrap_err();
    fork.run("Hello").await.unwrap();

    let notice = texts(&model).pop().unwrap();
    assert_has(&notice, "earlier calls, and then:");
    assert_has(&notice, r#"send {"to":"29信"#);
    fork.run("Again").await.unwrap();
    assert_eq!(texts(&model).pop().unwrap(), "Again");
}
