use std::sync::Arc;

use adk_core::{Model, Tool, Toolset, model::Settings};
use adk_runner::policy::RepeatLimit;

use crate::fixture::*;

struct Guide(Arc<dyn Tool>);

/// The kit must leave room for this, which a program may have written for lack of anything better.
#[adk_core::async_trait]
impl Toolset for Box<Guide> {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(vec![self.0.clone()])
    }

    fn instructions(&self) -> Option<String> {
        Some("Look first.".into())
    }
}

#[tokio::test]
async fn every_part_of_an_agent_may_be_boxed() {
    let (world, store) = (World::new(), MemoryStore::new());
    let model = ScriptedModel::new().call("look", to("a")).call("send", to("b")).say("Done.");
    let guide = Box::new(Guide(Arc::new(world.tool("look"))));
    let agent = Agent::builder(Box::new(model.clone()) as Box<dyn Model>)
        .tool(Box::new(world.send()) as Box<dyn Tool>)
        .tool(Box::new(world.tool("other")) as Box<dyn Tool + Send + Sync>)
        .toolset(Box::new(guide) as Box<dyn Toolset>)
        .plugin(Box::new(RepeatLimit::new()) as Box<dyn Plugin>)
        .store(Box::new(store.clone()) as Box<dyn SessionStore>)
        .settings(Settings::new().seed(7).stop(["END"]));

    assert_eq!(agent.build().unwrap().session("s").run("Go.").await.unwrap().text, "Done.");

    assert_eq!(world.effects.all(), ["a", "b"]);
    assert_eq!(store.list(&Default::default()).await.unwrap().len(), 1);
    let request = model.requests().remove(0);
    assert_has(&request.instruction, "Look first.");
    assert_eq!((request.settings.seed, request.settings.stop), (Some(7), vec!["END".into()]));
}
