//! PDFs and sounds, from a user and from a tool, on each route.

use adk_core::{File, FnTool, MemoryStore, ToolContext};
use adk_model::{Fallback, Retry};
use adk_runner::{Agent, Input};

use crate::*;

const PDF: &str = "JVBERi0=";
const WAV: &str = "UklGRg==";

/// Attaches a PDF and a sound, has a tool make two more, and returns the last request.
async fn converse(model: impl Model + 'static, server: &Server) -> Value {
    server.push(Reply::call("make", json!({})));
    server.push(Reply::text("Done."));
    let make = |(), context: ToolContext| async move {
        context.files().write("made.pdf", "%PDF-").await?;
        context.files().write("made.wav", "RIFF").await?;
        Ok("made")
    };
    let agent = Agent::builder(model).tool(FnTool::new("make", "Makes files.", make));
    let files = [("a.pdf", "%PDF-"), ("a.wav", "RIFF")]
        .map(|(name, bytes)| File::new(name, bytes).unwrap());
    let input = files.into_iter().fold(Input::new("Read."), Input::file);
    assert_eq!(agent.build().unwrap().session("s").run(input).await.unwrap().text, "Done.");
    server.requests().pop().unwrap().body
}

#[tokio::test]
async fn each_route_sends_what_it_takes_and_names_the_rest() {
    let url = format!("data:application/pdf;base64,{PDF}");
    let sound = json!({"type": "input_audio", "input_audio": {"data": WAV, "format": "wav"}});
    let inline = |kind, data| json!({"inlineData": {"mimeType": kind, "data": data}});
    let source = json!({"type": "base64", "media_type": "application/pdf", "data": PDF});
    for (kind, parts, pdfs, sounds) in [
        (Kind::Local, vec![sound.clone()], 0, 2),
        (
            Kind::LiteLlm,
            vec![sound, json!({"type": "file", "file": {"filename": "a.pdf", "file_data": url}})],
            2,
            2,
        ),
        (
            Kind::Responses,
            vec![json!({"type": "input_file", "filename": "made.pdf", "file_data": url})],
            2,
            0,
        ),
        (Kind::Anthropic, vec![json!({"type": "document", "source": source})], 2, 0),
        (Kind::Gemini, vec![inline("application/pdf", PDF), inline("audio/wav", WAV)], 2, 2),
    ] {
        let server = Server::start([]);
        let body = converse(Retry::new(route(kind, &server), 1), &server).await.to_string();
        assert!(parts.iter().all(|part| body.contains(&part.to_string())), "{body}");
        let counts = [PDF, WAV, "does not take its type"].map(|text| body.matches(text).count());
        assert_eq!(counts, [pdfs, sounds, 4 - pdfs - sounds], "{body}");
    }
}

#[tokio::test]
async fn a_fallback_that_does_not_take_a_file_is_told_so() {
    let (down, server) = (Server::answering(|_| Reply::error(503, "down")), Server::start([]));
    let model = Fallback::new(route(Kind::Gemini, &down)).or(route(Kind::Anthropic, &server));
    let body = converse(model, &server).await.to_string();
    assert_eq!([PDF, WAV, "cannot be shown"].map(|text| body.matches(text).count()), [2, 0, 2]);
}

#[tokio::test]
async fn a_server_that_does_not_hear_costs_no_turn() {
    let server =
        Server::answering(|request| match request.body.to_string().contains("input_audio") {
            true => Reply::error(500, "audio input is not supported"),
            false => Reply::text("Done."),
        });
    let agent = Agent::builder(route(Kind::Local, &server)).build().unwrap();
    let input = Input::new("Listen.").file(File::new("a.wav", "RIFF").unwrap());
    assert_eq!(agent.session("s").run(input).await.unwrap().text, "Done.");
    assert!(
        server.requests()[1].last_text().contains("\"a.wav\" (audio/wav, 4 bytes) is not shown")
    );
}

#[tokio::test]
async fn a_pdf_that_is_longer_than_the_context_is_named_and_costs_no_history() {
    let server = Server::answering(|request| match request.body.to_string().contains(PDF) {
        true => Reply::error(400, "prompt is too long: 260000 tokens > 200000 maximum"),
        false => Reply::text("Done."),
    });
    let agent = Agent::builder(route(Kind::Anthropic, &server)).store(MemoryStore::new());
    let session = agent.build().unwrap().session("s");
    session.run("My name is Ada.").await.unwrap();
    let input = Input::new("Read.").file(File::new("book.pdf", "%PDF-").unwrap());
    assert_eq!(session.run(input).await.unwrap().text, "Done.");
    session.run("Go on.").await.unwrap();
    let last = server.requests().pop().unwrap().body.to_string();
    assert!(last.contains("My name is Ada.") && last.contains("5 bytes) is not shown"), "{last}");
    assert_eq!(server.requests().len(), 4);
}
