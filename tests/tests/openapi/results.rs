use crate::*;

const GET: &str = "paths: {/p: {get: {operationId: o}, post: {operationId: make}}}";

#[tokio::test]
async fn an_answer_becomes_a_value_a_text_or_its_status() {
    let latin = "text/plain; charset=ISO-8859-1";
    for (reply, content) in [
        (Reply::json(200, json!([{"id": 1}])), json!([{"id": 1}])),
        (Reply::page(200, "application/problem+json", "\u{feff}7"), json!(7)),
        (Reply::page(200, "application/json", "{broken"), json!("{broken")),
        (Reply::page(200, "text/csv", "007"), json!("007")),
        (Reply::page(200, "application/jsonl", "{}\n{}"), json!("{}\n{}")),
        (Reply::page(200, latin, *b"caf\xe9"), json!("café")),
        (Reply::page(202, "text/plain", ""), json!({"status": 202})),
        (
            Reply::page(303, "text/html", "").header("location", "/p/1"),
            json!({"status": 303, "location": "/p/1"}),
        ),
    ] {
        let (server, api) = api(GET);
        server.on("/p", reply);
        assert_eq!(call(&tool(api, "make").await, json!({})).await.unwrap().content, content);
    }
}

#[tokio::test]
async fn a_download_is_a_file_whose_name_stays_in_the_session() {
    let (server, api) = api(GET);
    let named = "attachment; filename=\"../../may.pdf\"";
    server.on(
        "/p",
        Reply::page(200, "application/pdf", "%PDF-1").header("content-disposition", named),
    );

    let output = call(&tool(api, "o").await, json!({})).await.unwrap();

    assert_eq!(output.content, json!({"status": 200, "file": "may.pdf"}));
    assert_eq!(output.files[0].to_string(), "\"may.pdf\" (application/pdf, 6 bytes)");
}

#[tokio::test]
async fn an_answer_that_is_too_large_is_still_a_success() {
    let (server, api) = api(GET);
    server.on("/p", Reply::page(201, "text/plain", "x".repeat((16 << 20) + 1)));
    let content = call(&tool(api, "make").await, json!({})).await.unwrap().content;
    assert_has(content["notice"].as_str().unwrap(), "succeeded, but its answer was over 16 MiB");
}

#[tokio::test]
async fn headers_that_are_asked_for_come_with_the_body() {
    let (server, api) = api(GET);
    server.on("/p", Reply::json(200, json!([])).header("link", "</p?page=2>").header("etag", "1"));
    let output = call(&tool(api.result_headers(["Link", "Age"]), "o").await, json!({})).await;
    let wanted = json!({"status": 200, "headers": {"Link": "</p?page=2>"}, "body": []});
    assert_eq!(output.unwrap().content, wanted);
}
