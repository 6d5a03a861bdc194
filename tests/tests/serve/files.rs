//! Uploads, downloads, and the same files as Google ADK's artifacts.

use adk_core::{FnTool, Part, ScriptedModel, ToolContext};
use adk_runner::{Agent, AgentBuilder};
use adk_server::Tokens;
use adk_tests::serving::Client;
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE},
};
use serde_json::{Value, json};

use crate::fixture::{Calls, Effects, SESSION, Served, go, run, server, until};

/// One red pixel.
pub(crate) const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

pub(crate) fn drawing(model: &ScriptedModel) -> AgentBuilder {
    let draw = |(), context: ToolContext| async move {
        context.files().write("out/chart.png", STANDARD.decode(PNG)?).await?;
        Ok("drawn")
    };
    Agent::builder(model.clone()).tool(FnTool::new("draw", "Draws.", draw))
}

async fn put(client: &Client, name: &str, bytes: &[u8]) -> (u16, Value) {
    let response =
        client.send_bytes("PUT", &format!("{SESSION}/files/{name}"), bytes).await.unwrap();
    (response.status, response.json().await.unwrap())
}

async fn get(client: &Client, route: &str) -> (u16, Value) {
    client.call("GET", &format!("{SESSION}/{route}"), Value::Null).await
}

#[tokio::test]
async fn an_upload_may_exceed_a_body_and_is_attached_by_its_name() {
    let model = ScriptedModel::new().say("Seen.");
    let served =
        Served::start(server(drawing(&model)).max_body_bytes(1000).max_upload_bytes(3 << 20)).await;
    let (client, rows) = (&served.client, "€,1\n".repeat(400_000));
    assert_eq!(put(client, "sales.csv", &vec![0; (3 << 20) + 1]).await.0, 413);
    let (_, file) = put(client, "sales.csv", rows.as_bytes()).await;
    assert_eq!((&file["version"], &file["size"]), (&json!(0), &json!(2_400_000)));

    let files = json!([{"name": "sales.csv"}, {"name": "note", "base64": "aGk", "media_type": "text/plain"}]);
    for _ in 0..2 {
        let (path, keyed) = (format!("{SESSION}/turns"), client.with("idempotency-key", "k"));
        keyed.ok("POST", &path, json!({"text": "Sum.", "files": files})).await;
    }
    let told = model.requests()[0].messages[0].text();
    assert!(
        told.contains("It begins:]\n€,1\n")
            && told.ends_with("(text/plain, 2 bytes). It begins:]\nhi\n"),
        "{told}"
    );
    assert_eq!(client.list("files").await[1], file);
    assert_eq!(client.post("turns", json!({"text": "?", "files": [{"name": "no"}]})).await.0, 422);

    put(client, "sales.csv", b"new").await;
    for (query, expected) in [("", "new"), ("?version=0", &rows)] {
        let path = format!("{SESSION}/files/sales.csv{query}");
        assert!(
            client.send("GET", &path, &Value::Null).await.unwrap().text().await.unwrap()
                == expected
        );
    }
    let (_, part) = get(client, "artifacts/sales.csv/versions/0").await;
    assert!(part["inlineData"]["data"] == STANDARD.encode(&rows));
    for (copies, status) in [(1, 200), (2, 413)] {
        let saved = json!({"filename": "a", "artifact": {"text": rows.repeat(copies)}});
        assert_eq!(client.post("artifacts", saved).await.0, status);
    }
    client.ok("DELETE", &format!("{SESSION}/files/sales.csv"), Value::Null).await;
    assert_eq!(get(client, "files/sales.csv?version=0").await.0, 404);
}

#[tokio::test]
async fn no_download_is_something_that_a_browser_runs() {
    let served = Served::agent(drawing(&ScriptedModel::new())).await;
    for (name, declared, served_as, saved_as) in [
        ("a.html", "", "application/octet-stream", "a.html"),
        ("d/a.svg", "", "application/octet-stream", "a.svg"),
        ("a.js", "", "application/octet-stream", "a.js"),
        ("a.txt", "text/html", "application/octet-stream", "a.txt"),
        ("a.wav", "audio/x+xml", "application/octet-stream", "a.wav"),
        ("%22;%C3%A9.csv", "application/x-www-form-urlencoded", "text/csv", "%22%3B%C3%A9.csv"),
    ] {
        assert_eq!(
            put(&served.client.with("content-type", declared), name, b"<script>").await.0,
            200
        );
        let got = served
            .client
            .send("GET", &format!("{SESSION}/files/{name}"), &Value::Null)
            .await
            .unwrap();
        assert_eq!(got.header("content-type"), Some(served_as));
        assert_eq!(
            got.header("content-disposition").unwrap(),
            format!("attachment; filename*=UTF-8''{saved_as}")
        );
        assert_eq!(got.header("x-content-type-options"), Some("nosniff"));
        assert!(got.header("content-security-policy").unwrap().starts_with("sandbox;"));
    }
    for name in ["..%2Fa", "%2Fetc", "a%0Ab", "a.html/b"] {
        assert_eq!(put(&served.client, name, b"x").await.0, 422, "{name}");
    }
}

#[tokio::test]
async fn files_are_their_users_own_and_wait_for_a_running_turn() {
    let (effects, model) =
        (Effects::default(), ScriptedModel::new().call("send", json!({})).say("."));
    let tokens =
        Tokens::new().user("token-of-the-owner", "u").unwrap().user("token-of-another-one", "v");
    let served = Served::start(server(effects.agent(model)).tokens(tokens.unwrap())).await;
    let [owner, other] = ["Bearer token-of-the-owner", "Bearer token-of-another-one"]
        .map(|token| served.client.with("authorization", token));
    assert_eq!(put(&owner, "a", b"x").await.0, 200);
    for (client, status) in [(&other, 403), (&served.client, 401)] {
        for route in [
            "GET files",
            "GET files/a",
            "PUT files/a",
            "DELETE files/a",
            "GET artifacts",
            "POST artifacts",
            "GET artifacts/a",
            "DELETE artifacts/a",
        ] {
            let (method, route) = route.split_once(' ').unwrap();
            assert_eq!(
                client.call(method, &format!("{SESSION}/{route}"), Value::Null).await.0,
                status
            );
        }
    }
    effects.hold(true);
    let _run = owner.stream("POST", "turns", go()).await;
    until(async || !effects.done().is_empty()).await;
    assert_eq!((put(&owner, "b", b"x").await.0, owner.list("files").await.len()), (409, 1));
    effects.hold(false);
}

#[tokio::test]
async fn artifacts_are_saved_versioned_loaded_and_deleted_as_in_adk() {
    let served = Served::agent(drawing(&ScriptedModel::new())).await;
    let client = &served.client;
    let text = json!({"filename": "d/a.md", "artifact": {"text": "é"}, "customMetadata": {"k": 1}});
    assert_eq!(client.post("artifacts", text.clone()).await.0, 404);
    client.ok("POST", SESSION, Value::Null).await;
    let (_, first) = client.post("artifacts", text.clone()).await;
    assert_eq!(
        (&first["version"], &first["customMetadata"], first.get("mimeType")),
        (&json!(0), &json!({"k": 1}), None)
    );
    let part = |data| json!({"inlineData": {"mimeType": "image/png", "data": data}});
    let binary = json!({"filename": "d/a.md", "artifact": part(URL_SAFE.encode([255, 254]))});
    let (_, second) = client.post("artifacts", binary).await;
    for (route, expected) in [
        ("", json!(["d/a.md"])),
        ("/d/a.md", part("//4=".into())),
        ("/d/a.md?version=0", json!({"text": "é"})),
        ("/d/a.md/versions", json!([0, 1])),
        ("/d/a.md/versions/latest", part("//4=".into())),
        ("/d/a.md/versions/metadata", json!([first, second])),
        ("/d/a.md/versions/0/metadata", first.clone()),
        ("/none/versions", json!([])),
    ] {
        assert_eq!(get(client, &format!("artifacts{route}")).await, (200, expected), "{route}");
    }
    for (route, status) in [("none", 404), ("d/a.md/versions/2", 404), ("d/a.md/versions/x", 422)] {
        assert_eq!(get(client, &format!("artifacts/{route}")).await.0, status, "{route}");
    }
    for name in ["../a", "user:a"] {
        assert_eq!(
            client.post("artifacts", json!({"filename": name, "artifact": {"text": ""}})).await.0,
            400
        );
    }
    client.ok("DELETE", &format!("{SESSION}/artifacts/d/a.md"), Value::Null).await;
    assert_eq!(client.list("artifacts").await.len(), 0);
    client.post("artifacts", text).await;
    assert_eq!(client.list("artifacts/d/a.md/versions").await, [2]);
}

#[tokio::test]
async fn inline_data_is_attached_and_a_tools_file_is_in_the_artifact_delta() {
    let model = ScriptedModel::new().call("draw", json!({})).say("Done.");
    let served = Served::agent(drawing(&model)).await;
    served.client.ok("POST", SESSION, Value::Null).await;
    let picture =
        json!({"inlineData": {"mimeType": "image/png", "data": PNG, "displayName": "logo.png"}});
    let table =
        json!({"inlineData": {"mimeType": "text/csv", "data": "YSxi", "displayName": "../s.csv"}});
    let events =
        served.client.ok("POST", "/run", run(json!([{"text": "Chart."}, table, picture]))).await;
    let deltas = |events: &Value| -> Value {
        events.as_array().unwrap().iter().map(|it| it["actions"]["artifactDelta"].clone()).collect()
    };
    assert_eq!(deltas(&events), json!([{}, {"out/chart.png": 0}, {}]));
    let asked = model.requests().remove(0).messages[0].clone();
    assert!(asked.text().contains("a,b") && matches!(asked.parts().last(), Some(Part::Image(_))));

    let session = served.client.ok("GET", SESSION, Value::Null).await;
    assert_eq!(
        deltas(&session["events"]),
        json!([{}, {"s.csv": 0, "logo.png": 0}, {}, {"out/chart.png": 0}, {}])
    );
    let parts = json!([{"text": "Chart."}, {"text": "[Uploaded Artifact: \"s.csv\"]"}, picture]);
    assert_eq!(session["events"][0]["content"]["parts"], parts);
}

#[tokio::test]
async fn pasted_pictures_of_one_name_are_all_attached() {
    let model = ScriptedModel::new().say("Seen.");
    let served = Served::agent(drawing(&model)).await;
    served.client.ok("POST", SESSION, Value::Null).await;
    let picture =
        json!({"inlineData": {"mimeType": "image/png", "data": PNG, "displayName": "image.png"}});
    served.client.ok("POST", "/run", run(json!([picture, picture, picture]))).await;
    let names = get(&served.client, "artifacts").await.1;
    assert_eq!(names, json!(["image-2.png", "image-3.png", "image.png"]));
    let asked = model.requests().remove(0).messages[0].clone();
    assert_eq!(asked.parts().iter().filter(|part| matches!(part, Part::Image(_))).count(), 3);
}

#[tokio::test]
async fn a_partial_or_compressed_upload_does_not_replace_the_file() {
    let served = Served::agent(drawing(&ScriptedModel::new())).await;
    let (_, whole) = put(&served.client, "a.csv", b"whole").await;
    for (name, value) in [("Content-Range", "bytes 3-4/5"), ("Content-Encoding", "gzip")] {
        let (status, refusal) = put(&served.client.with(name, value), "a.csv", b"le").await;
        assert!(status == 422 && refusal.to_string().contains(name), "{refusal}");
    }
    assert_eq!(get(&served.client, "files").await.1, json!([whole]));
}
