use std::{num::NonZeroUsize, time::Duration};

use adk_core::{Model, model::ModelStream};
use adk_runner::policy::Leased;

use crate::fixture::*;

/// Takes ten seconds to answer, and notes when it starts on each prompt and when it is dropped.
struct Slow(Notes, tokio::time::Instant);

impl Model for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        self.0.add(format!("{}@{}", request.messages[0].text(), self.1.elapsed().as_secs()));
        let answer = async move {
            tokio::time::sleep(Duration::from_secs(10)).await;
            ScriptedModel::new().say("ok").stream(request)
        };
        futures_util::stream::once(answer).flatten().boxed()
    }
}

/// Starts one run a second. A name in lower case is a background run.
async fn starts(slots: usize, names: &[&'static str]) -> Vec<String> {
    let notes = Notes::default();
    let model = Leased::new(
        Slow(notes.clone(), tokio::time::Instant::now()),
        NonZeroUsize::new(slots).unwrap(),
    );
    let agent = Agent::builder(model).build().unwrap();
    let mut runs = Vec::new();
    for name in names {
        let session = agent.session(*name);
        let session =
            if name.starts_with(char::is_lowercase) { session.background() } else { session };
        runs.push(tokio::spawn(session.run(*name).outcome()));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    for run in runs {
        assert_eq!(run.await.unwrap().unwrap().status, Status::Completed);
    }
    notes.all()
}

#[tokio::test(start_paused = true)]
async fn runs_share_the_slots() {
    assert_eq!(starts(2, &["A", "B", "C", "D"]).await, ["A@0", "B@1", "C@10", "D@11"]);
}

#[tokio::test(start_paused = true)]
async fn a_foreground_run_goes_first() {
    assert_eq!(starts(1, &["A", "b", "C"]).await, ["A@0", "C@10", "b@20"]);
}

#[tokio::test(start_paused = true)]
async fn a_foreground_run_cancels_background_inference_which_starts_again_later() {
    assert_eq!(starts(1, &["a", "B"]).await, ["a@0", "B@1", "a@11"]);
    assert_eq!(starts(2, &["a", "b", "C"]).await, ["a@0", "b@1", "C@2", "b@10"]);
}

#[tokio::test(start_paused = true)]
async fn delegation_on_one_slot_does_not_deadlock() {
    let script = ScriptedModel::new()
        .call("helper", json!({"request": "Help"}))
        .then(complete("Helped."))
        .say("Done.");
    let model = Leased::new(script, NonZeroUsize::MIN);
    let helper = Agent::builder(model.clone()).name("helper").task(Task::new()).build().unwrap();
    let run = Agent::builder(model).delegate(helper).build().unwrap().run("Go");

    let outcome = tokio::time::timeout(Duration::from_secs(60), run).await.unwrap().unwrap();

    assert_eq!(outcome.text, "Done.");
}
