use adk_core::ToolContext;

use crate::fixture::*;

const KEYS: [&str; 4] = ["plain", "user:name", "app:motto", "temp:scratch"];

#[tokio::test]
async fn each_scope_reaches_as_far_as_it_says() {
    let world = World::new();
    let set = FnTool::new("set", "", |(): (), context: ToolContext| async move {
        KEYS.iter().for_each(|key| context.set_state(*key, format!("{key}!")));
        Ok(())
    });
    let get = FnTool::new("get", "", |(): (), context: ToolContext| async move {
        Ok(KEYS.map(|key| u8::from(context.state(key).is_some())))
    });
    let model =
        ScriptedModel::from_fn(|request| match request.messages.last().unwrap().results().next() {
            Some(result) => Ok(ModelResponse::text(result.text())),
            None => Ok(ModelResponse::calls([("get", json!({}))])),
        });
    let model = model.call("set", json!({})).call("get", json!({}));
    let agent = world.agent(&model).tool(set).tool(get).build().unwrap();

    for (session, sees) in [
        (agent.session("s"), "[1,1,1,1]"),
        (agent.session("s"), "[1,1,1,0]"),
        (agent.session("other"), "[0,1,1,0]"),
        (agent.session("s").user("guest"), "[0,0,1,0]"),
        (agent.session("s").app("elsewhere"), "[0,0,0,0]"),
    ] {
        assert_eq!(session.run("Go").await.unwrap().text, sees, "{session:?}");
    }
    let input = Input::new("Go").state("plain", 1).state("temp:scratch", 2);
    assert_eq!(agent.session("new").run(input).await.unwrap().text, "[1,1,1,1]");
    assert!(!serde_json::to_string(&world.events().await).unwrap().contains("temp:"));
}
