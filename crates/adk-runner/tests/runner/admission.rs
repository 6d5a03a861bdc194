use adk_core::{
    Model, ModelError,
    model::{Admission, Counting, ModelEvent, ModelStream},
};

use crate::fixture::*;

const LIMIT: u64 = 1_000;

/// A model with one token to a character, which enforces its limit as a server would.
#[derive(Clone)]
struct Limited {
    inner: ScriptedModel,
    admission: Admission,
    acknowledges: bool,
}

fn size(request: &ModelRequest) -> u64 {
    let message =
        |m: &adk_core::Message| m.text().len() + m.results().map(|r| r.text().len()).sum::<usize>();
    request.messages.iter().map(message).sum::<usize>() as u64
}

#[async_trait]
impl Model for Limited {
    fn name(&self) -> &str {
        "limited"
    }

    fn stream(&self, request: ModelRequest) -> ModelStream {
        let tokens = size(&request);
        if tokens > LIMIT {
            assert!(
                self.admission.counting == Counting::Acknowledged || self.admission.limit.is_none()
            );
            let error = ModelError::ContextOverflow { tokens: Some(tokens), limit: Some(LIMIT) };
            return futures_util::stream::iter([Err(error)]).boxed();
        }
        let acknowledged = request.input_token_limit.filter(|_| self.acknowledges).map(|_| tokens);
        let stamp = move |mut event| {
            if let Ok(ModelEvent::Done(response)) = &mut event {
                response.acknowledged_tokens = acknowledged;
            }
            event
        };
        self.inner.stream(request).map(stamp).boxed()
    }

    async fn admission(&self) -> Result<Admission, ModelError> {
        Ok(self.admission)
    }

    async fn count_tokens(&self, request: &ModelRequest) -> Result<u64, ModelError> {
        Ok(size(request))
    }
}

/// Every way of knowing the limit, the last being only the server's refusal.
fn admissions() -> [Admission; 4] {
    [
        Admission::new(Counting::Acknowledged, Some(LIMIT)),
        Admission::new(Counting::Counted, Some(LIMIT)),
        Admission::new(Counting::Estimated, Some(LIMIT)),
        Admission::new(Counting::Estimated, None),
    ]
}

fn agent(world: &World, inner: &ScriptedModel, admission: Admission) -> AgentBuilder {
    Agent::builder(Limited { inner: inner.clone(), admission, acknowledges: true })
        .store(world.store.clone())
}

#[tokio::test]
async fn a_step_over_the_limit_shrinks_the_window_and_records_its_count() {
    for admission in admissions() {
        let (world, model) =
            (World::new(), ScriptedModel::from_fn(|_| Ok(ModelResponse::text("ok"))));
        let session = agent(&world, &model, admission).build().unwrap().session("s");
        for _ in 0..12 {
            session.run("7".repeat(150)).await.unwrap();
        }

        assert_has(&texts(&model)[0], "Earlier messages");
        let counts = world.events().await.into_iter().filter_map(|event| match &event.kind {
            EventKind::Reply(reply) => reply.admitted,
            _ => None,
        });
        let counts: Vec<_> = counts.collect();
        assert_eq!(counts.len(), 12);
        for (count, request) in counts.iter().zip(model.requests()) {
            let exact = admission.counting != Counting::Estimated;
            assert_eq!(count.counting, admission.counting);
            assert_eq!(
                count.tokens,
                if exact { size(&request) } else { request.estimated_tokens() }
            );
        }
    }
}

#[tokio::test]
async fn a_result_that_cannot_fit_is_shown_as_its_head_and_tail() {
    for admission in admissions() {
        let world = World::new();
        let model = ScriptedModel::new().say("Hi.").call("big", json!({})).say("Seen.");
        let whole = format!("start{}end", "7".repeat(50_000));
        let big = FnTool::new("big", "", move |(): (), _| std::future::ready(Ok(whole.clone())));
        let window = adk_runner::Window::default().tokens(100_000, 50_000);
        let session =
            agent(&world, &model, admission).tool(big).window(window).build().unwrap().session("s");
        session.run("Hello").await.unwrap();

        assert_eq!(session.run("Fetch").await.unwrap().text, "Seen.");

        let shown = results(&model).remove(0);
        assert!(shown.starts_with("start7") && shown.ends_with("7end"), "{shown}");
        assert_has(&shown, "characters are not shown");
        assert_eq!(texts(&model)[0], "Hello", "history is not given up for it");
        assert_eq!(world.receipts().await[0].result.text().len(), 50_008);
    }
}

#[tokio::test]
async fn an_input_that_cannot_fit_fails_with_the_counts_and_the_session_goes_on() {
    let (world, model) = (World::new(), ScriptedModel::new().say("Hi.").say("Better."));
    let session = agent(&world, &model, admissions()[1]).build().unwrap().session("s");
    session.run("Hello").await.unwrap();

    let error = session.run("7".repeat(5_000)).await.unwrap_err();

    assert!(matches!(
        error,
        RunError::Model(ModelError::ContextOverflow { tokens: Some(5_000..), limit: Some(LIMIT) })
    ));
    assert_eq!(session.run("Short").await.unwrap().text, "Better.");
}

#[tokio::test]
async fn an_unacknowledged_limit_fails_closed() {
    let world = World::new();
    let inner = ScriptedModel::new().call("send", to("a"));
    let model = Limited { inner, admission: admissions()[0], acknowledges: false };

    let result = Agent::builder(model).tool(world.send()).build().unwrap().run("Go").await;

    assert!(matches!(result, Err(RunError::Model(ModelError::Admission(_)))), "{result:?}");
    assert_eq!(world.effects.all().len(), 0);
}
