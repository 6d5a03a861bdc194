//! Files that come with an input or from a tool: when they are committed, and what the model gets.

use adk_core::{
    File, Image, ModelError, Part, Tool, ToolContext, ToolOutput, ToolSpec, file::SessionFiles,
    model::Refused,
};

use crate::fixture::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const PNG_BASE64: &str = "iVBORw0KGgo=";

fn file(name: &str, content: impl AsRef<[u8]>) -> File {
    File::new(name, content.as_ref().to_vec()).unwrap()
}

/// Returns each file of the session as `name@version=content`.
async fn stored(world: &World) -> Vec<String> {
    let mut all = Vec::new();
    for file in SessionFiles::read(&world.store, &key()).await.unwrap().list() {
        let bytes = file.blob().read(&world.store, &key()).await.unwrap();
        all.push(format!("{}@{}={}", file.name(), file.version.unwrap(), bytes.escape_ascii()));
    }
    all
}

/// Does each word of `to`: `+name` writes, `-name` removes, `?name` reads, `>word` has `inner` do
/// that word, and any other is for `send`.
fn worker(name: &str) -> FnTool<To> {
    let run = |To { to: words }, context: ToolContext| async move {
        let (files, mut read) = (context.files(), Vec::new());
        for (index, word) in words.split(' ').enumerate() {
            let key = index.to_string();
            match word.split_at(1) {
                ("+", name) if name.ends_with(".png") => drop(files.write(name, PNG).await?),
                ("+", name) => drop(files.write(name, words.clone()).await?),
                ("-", name) => drop(files.remove(name).await?),
                ("?", name) => read.push(json!(files.read(name).await?.map(|b| b.len()))),
                (">", word) => read.push(context.call_tool(&key, "inner", to(word)).await?.content),
                ("!", _) => context.journal().append_with_receipt(json!(words), Vec::new()).await?,
                _ => drop(context.call_tool(&key, "send", to(word)).await?),
            }
        }
        Ok(read)
    };
    let calls = if name == "inner" { vec![] } else { vec!["send", "inner"] };
    FnTool::new(name, "Works on files.", run).read_only().calls(calls)
}

fn working(world: &World, model: &ScriptedModel) -> AgentBuilder {
    world.agent(model).tool(worker("work")).tool(worker("inner")).tool(world.send())
}

async fn records(world: &World) -> usize {
    world.events().await.iter().filter(|event| event.is_private()).count()
}

#[tokio::test]
async fn an_attached_text_is_described_and_its_bytes_stay_out_of_the_log() {
    let (world, model) = (World::new(), ScriptedModel::new().say("Seen.").say("Again."));
    let rows: String = (0..1000).map(|row| format!("row{row},1\r\n")).collect();
    let input = Input::new("Sum it.").file(file("sales.csv", &rows)).key("k");
    for _ in 0..2 {
        assert_eq!(turn(world.agent(&model), input.clone()).await.text, "Seen.");
    }
    let told = texts(&model).remove(0);
    assert_has(
        &told,
        "Sum it.\n\n[Attached file: \"sales.csv\" (text/csv, 9890 bytes). It begins:]",
    );
    assert!(told.ends_with("row8,1\nrow9,1\n"), "{told}");
    assert!(!json!(world.events().await).to_string().contains("row10"));

    let session = world.agent(&model).build().unwrap().session("s");
    let other = Input::new("Sum it.").file(file("sales.csv", "new"));
    assert!(matches!(session.run(other.clone().key("k")).await, Err(RunError::Input(_))));
    session.run(other).await.unwrap();
    assert_eq!(texts(&model)[0], told);
    assert_eq!(stored(&world).await, ["sales.csv@1=new"]);
    let files = session.files().await.unwrap();
    assert_eq!(session.read_file(&files.versions("sales.csv")[0]).await.unwrap(), rows);
}

#[tokio::test]
async fn the_model_is_told_how_a_text_is_encoded_and_sees_nothing_of_other_bytes() {
    let utf16: Vec<u8> = "\u{feff}é,1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let late = [&[b'a'; 70_000][..], b"\x80"].concat();
    for (content, ending) in [
        (&utf16[..], "[It is UTF-16.]\né,1\n"),
        (b"\xef\xbb\xbfa\rb", "byte order mark.]\na\nb\n"),
        (b"caf\xe9", "another encoding.]\ncaf\u{fffd}\n"),
        (&late, &format!("another encoding.]\n{}…\n", "a".repeat(400))),
        (b"PK\x03\x04\0\0", "6 bytes).]\n"),
        (b"", "0 bytes).]\n"),
    ] {
        let model = ScriptedModel::new().say("Seen.");
        turn(World::new().agent(&model), Input::new("").file(file("a.csv", content))).await;
        assert!(texts(&model)[0].ends_with(ending), "{:?}", texts(&model));
    }
}

#[tokio::test]
async fn files_that_cannot_stand_together_refuse_the_input() {
    let (world, model) = (World::new(), ScriptedModel::new());
    for (names, why) in [(["a", "a"], "two files are named"), (["a", "a/b"], "folder")] {
        let input = Input::from_parts(names.map(|name| Part::File(file(name, "x"))));
        let refused = world.agent(&model).build().unwrap().session("s").run(input).await;
        assert_has(&refused.unwrap_err().to_string(), why);
    }
    assert!(world.events().await.is_empty());
}

#[tokio::test]
async fn what_a_call_writes_is_kept_only_if_it_succeeds() {
    let steps = ["+a +b !", "+a -b +c ! refused", "-b +b/c ?a ?b"];
    let model = steps.iter().fold(ScriptedModel::new(), |m, words| m.call("work", to(words)));
    let world = World::new();
    turn(working(&world, &model.clone().say("Done.")), "Go.").await;
    assert_eq!(stored(&world).await, ["a@0=+a +b !", "b/c@0=-b +b/c ?a ?b"]);
    assert_eq!(records(&world).await, 1);
    let listed = json!([{"name": "b/c", "type": "application/octet-stream", "bytes": 13}]);
    assert_eq!(results(&model)[2], json!({"saved_files": listed, "result": [7, null]}).to_string());
}

#[tokio::test]
async fn a_crash_undoes_the_files_of_a_call_and_resuming_saves_them_once() {
    let world = World::new();
    let model = ScriptedModel::new().call("work", to("+a ! slow")).say("Done.");
    let agent = || {
        world
            .agent(&model)
            .tool(worker("work"))
            .tool(worker("inner"))
            .tool(world.send().idempotent())
    };
    world.crash(agent(), Input::new("Go.").file(file("in", "x")));
    assert_eq!((stored(&world).await, records(&world).await), (vec!["in@0=x".into()], 0));
    world.release(1);
    assert_eq!(resume(agent(), Resume::new()).await.status, Status::Completed);
    assert_eq!(stored(&world).await, ["a@0=+a ! slow", "in@0=x"]);
    assert_eq!(records(&world).await, 1);
}

#[tokio::test]
async fn a_call_and_its_inner_calls_see_each_others_files() {
    let world = World::new();
    let model = ScriptedModel::new().call("work", to("+a >?a >+b.png ?b.png")).say("Done.");
    turn(working(&world, &model), "Go.").await;
    assert_has(&results(&model)[0], r#""result":[[21],[],8]"#);
    let request = model.requests().pop().unwrap();
    let result = request.messages.last().unwrap().results().next().unwrap();
    assert_eq!(result.content["saved_files"][1]["name"], "b.png");
    assert_eq!(result.images, [Image::new("image/png", PNG_BASE64)]);
    assert_eq!(stored(&world).await.len(), 2);
}

#[tokio::test]
async fn a_request_carries_the_newest_pictures_that_fit_and_names_the_rest() {
    let (world, model) = (World::new(), ScriptedModel::from_fn(|_| Ok(ModelResponse::text("Ok."))));
    let large = [PNG, &vec![0; 11 << 20]].concat();
    turn(world.agent(&model), Input::new("One.").file(file("1.png", &large))).await;
    let second = Input::new("Two.").file(file("2.png", &large)).file(file("a.pdf", "%PDF-"));
    turn(world.agent(&model), second).await;
    let request = model.requests().pop().unwrap();
    let pictures = |index: usize| {
        request.messages[index].parts().iter().filter(|p| matches!(p, Part::Image(_))).count()
    };
    assert_eq!((pictures(0), pictures(2)), (0, 1));
    assert_has(&texts(&model)[0], "It is not shown: the request has no room for it.");
    assert_has(&texts(&model)[2], "5 bytes). It is not shown: this model does not take its type.");
}

#[tokio::test]
async fn a_picture_that_the_server_refuses_is_named_instead_and_stays_a_file() {
    let model = ScriptedModel::from_fn(|request| {
        let mut parts = request.messages.iter().flat_map(|message| message.parts());
        let has_picture = parts.any(|part| match part {
            Part::Result(result) => !result.images.is_empty(),
            part => matches!(part, Part::Image(_)),
        });
        match request.messages.len() {
            _ if has_picture => Err(ModelError::refusal(400, "no images", Refused::Pictures)),
            1 => Ok(calls(&[("work", "+out.png")])),
            _ => Ok(ModelResponse::text("Done.")),
        }
    });
    let world = World::new();
    let outcome = turn(working(&world, &model), Input::new("Go.").file(file("in.png", PNG))).await;
    assert_eq!(outcome.status, Status::Completed);
    assert_has(&texts(&model)[0], "\"in.png\" (image/png, 8 bytes) is not shown");
    assert_has(&results(&model)[0], "out.png");
    assert_eq!(stored(&world).await.len(), 2);
}

/// Returns a picture both inline and as a file, as an MCP tool does, and a text.
struct Camera(ToolSpec);

#[async_trait]
impl Tool for Camera {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let mut output = ToolOutput::new("Taken.");
        output.images = vec![Image::new("image/png", PNG_BASE64)];
        output.files = vec![file("shot.png", PNG), file("notes.txt", "cloudy")];
        Ok(output)
    }
}

struct NoPictures;

#[async_trait]
impl Plugin for NoPictures {
    async fn after_tool(
        &self,
        _: &RunContext,
        _: &CallContext<'_>,
        result: &mut adk_core::ToolResult,
    ) {
        result.images.clear();
    }
}

#[tokio::test]
async fn a_returned_picture_is_shown_once_unless_a_plugin_takes_it_out() {
    for is_guarded in [false, true] {
        let (world, model) =
            (World::new(), ScriptedModel::new().call("camera", json!({})).say("."));
        let camera = Camera(ToolSpec::new("camera", "Looks.", json!({"type": "object"})));
        let agent = world.agent(&model).tool(camera);
        turn(if is_guarded { agent.plugin(NoPictures) } else { agent }, "Look.").await;
        let request = model.requests().pop().unwrap();
        let result = request.messages.last().unwrap().results().next().unwrap();
        assert_eq!(result.images.len(), usize::from(!is_guarded));
        assert_eq!(result.content["saved_files"][0]["begins"], "cloudy");
        assert_eq!(stored(&world).await.len(), 1 + usize::from(!is_guarded));
        assert!(!json!(world.events().await).to_string().contains(PNG_BASE64));
    }
}

#[tokio::test]
async fn the_model_is_told_why_a_picture_is_not_shown() {
    let model = ScriptedModel::new().say("Ok.");
    let input = Input::new("Look.")
        .file(file("scan.tiff", b"II*\0"))
        .file(file("large.png", [PNG, &vec![0; 20 << 20]].concat()))
        .file(file("logo.svg", "<svg/>"));
    turn(World::new().agent(&model), input).await;
    let told = texts(&model).remove(0);
    assert_has(&told, "(image/tiff, 4 bytes). It is not shown: this model does not take its type.");
    assert_has(&told, "It is not shown: it is over 20 MiB.");
    assert_has(&told, "It begins:]\n<svg/>");
}
