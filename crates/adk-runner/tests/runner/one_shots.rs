//! The sessions that `Agent::run` makes.

use adk_core::store::SessionFilter;

use crate::fixture::*;

async fn count_after(agent: &Agent, runs: usize) -> usize {
    for _ in 0..runs {
        agent.run("Hi").await.unwrap();
    }
    agent.store().unwrap().list(&SessionFilter::default()).await.unwrap().len()
}

#[tokio::test]
async fn an_agent_without_a_store_keeps_the_latest_and_those_in_use() {
    let model = agreeable().call("pay", to("a"));
    let agent =
        Agent::builder(model).tool(World::new().tool("pay").needs_approval()).build().unwrap();
    let mut sessions = Vec::new();
    for _ in 0..4 {
        let run = agent.run("Hi");
        sessions.push(run.session().clone());
        run.await.unwrap();
    }
    let [waits, held, continued, forgotten] = [0, 1, 2, 3].map(|i| sessions[i].key().clone());
    let _held = sessions.swap_remove(1);
    drop(sessions);
    agent.session(&*continued.id).run("More.").await.unwrap();

    assert_eq!(count_after(&agent, 1_100).await, 1_002);
    for (key, is_kept) in [(waits, true), (held, true), (continued, true), (forgotten, false)] {
        assert_eq!(agent.store().unwrap().read(&key, Query::all()).await.is_ok(), is_kept);
    }
}

#[tokio::test]
async fn a_store_that_was_given_keeps_everything() {
    let agent = World::new().agent(&agreeable()).build().unwrap();
    assert_eq!(count_after(&agent, 1_010).await, 1_010);
}
