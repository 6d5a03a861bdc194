use crate::*;

async fn post(content: &str) -> (Server, Arc<dyn Tool>) {
    let (server, api) = api(&format!(
        "paths: {{/p: {{post: {{operationId: o, requestBody: {{content: {{{content}}}}}}}}}}}\n\
         components: {{schemas: {{Upload: {{properties: {{\
           scans: {{anyOf: [{{type: array, items: {{type: string, format: binary}}}}]}}, \
           cover: {{type: string, contentMediaType: application/octet-stream}}}}}}}}}}"
    ));
    (server, tool(api, "o").await)
}

#[tokio::test]
async fn json_is_preferred_and_keeps_its_declared_type() {
    let (server, tool) = post("application/xml: {}, application/merge-patch+json: {}").await;
    let request = sent(&server, &tool, json!({"body": {"a": null, "b": "é"}})).await;
    assert_eq!(request.header("content-type"), Some("application/merge-patch+json"));
    assert_eq!(request.raw, r#"{"a":null,"b":"é"}"#);
}

#[tokio::test]
async fn a_form_repeats_lists_and_follows_its_encoding() {
    let form = "application/x-www-form-urlencoded";
    let (server, tool) = post(&format!("{form}: {{encoding: {{m: {{style: deepObject}}}}}}")).await;

    let body = json!({"to": "+1 2&x=y", "u": ["a", "b"], "m": {"k": 1}, "j": {"k": 1}, "n": null});
    let request = sent(&server, &tool, json!({"body": body})).await;

    assert_eq!(request.header("content-type"), Some(form));
    assert_eq!(request.raw, "to=%2B1%202%26x%3Dy&u=a&u=b&m%5Bk%5D=1&j=%7B%22k%22%3A1%7D");
}

#[tokio::test]
async fn a_multipart_body_carries_the_sessions_files_and_no_others() {
    let (server, tool) =
        post("multipart/form-data: {schema: {$ref: '#/components/schemas/Upload'}}").await;
    let context = ToolContext::detached();
    context.files().write("in/a \"1\".csv", "x,y").await.unwrap();
    context.files().write("b.txt", "bee").await.unwrap();

    let body =
        json!({"scans": ["in/a \"1\".csv"], "cover": "b.txt", "note": "b.txt", "o": {"k": 1}});
    tool.call(json!({"body": body}), context.clone()).await.unwrap_err();
    let missing = tool.call(json!({"body": {"cover": "Cargo.toml"}}), context).await.unwrap_err();

    let [request] = &server.probes()[..] else { panic!("not one request") };
    assert_has(request.header("content-type").unwrap(), "multipart/form-data; boundary=");
    assert_eq!(request.header("content-length"), Some(&*request.raw.len().to_string()));
    for part in [
        "name=\"scans\"; filename=\"a \\\"1\\\".csv\"\r\nContent-Type: text/csv\r\n\r\nx,y\r\n",
        "name=\"cover\"; filename=\"b.txt\"\r\nContent-Type: text/plain\r\n\r\nbee\r\n",
        "name=\"note\"\r\n\r\nb.txt\r\n",
        "name=\"o\"\r\nContent-Type: application/json\r\n\r\n{\"k\":1}\r\n",
    ] {
        assert_has(&request.raw, part);
    }
    assert_has(missing.message(), "the session has no file \"Cargo.toml\"; it has [\"b.txt\"");
    assert_has(&tool.spec().schema.to_string(), "one of the session's files");
}

#[tokio::test]
async fn other_bodies_are_text_or_one_file() {
    let (server, text) = post("application/xml: {schema: {type: object}}").await;
    assert_eq!(sent(&server, &text, json!({"body": "<a/>"})).await.raw, "<a/>");

    let (server, upload) = post("'image/*': {}").await;
    let context = ToolContext::detached();
    context.files().write("a.gif", "GIF89a").await.unwrap();
    upload.call(json!({"body": "a.gif"}), context).await.unwrap_err();
    let request = server.probes().remove(0);
    assert_eq!((request.header("content-type"), &*request.raw), (Some("image/gif"), "GIF89a"));
}
