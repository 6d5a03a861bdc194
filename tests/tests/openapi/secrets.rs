use crate::*;

/// An API whose one operation has `security`, and parameters that may carry a key.
fn guarded(security: &str) -> (Server, OpenApiToolsetBuilder) {
    api(&format!(
        "
paths:
  /p:
    get:
      operationId: o
      {security}
      parameters: [{{name: x-key, in: header}}, {{name: key, in: query}}, {{name: all, in: query}}]
components:
  securitySchemes:
    oauth: {{type: oauth2}}
    basic: {{type: http, scheme: Basic}}
    header: {{type: apiKey, in: header, name: X-Key}}
    query: {{type: apiKey, in: query, name: key}}
    cookie: {{type: apiKey, in: cookie, name: sid}}"
    ))
}

#[tokio::test]
async fn the_token_goes_where_the_file_says_and_nowhere_else() {
    for (security, token, carried) in [
        ("", "se/same\n", "authorization: Bearer se/same"),
        ("security: [{basic: []}]", "ann:sesame", "authorization: Basic YW5uOnNlc2FtZQ=="),
        ("security: [{basic: []}, {oauth: []}]", "sesame", "authorization: Bearer sesame"),
        ("security: [{}, {header: []}]", "sesame", "x-key: sesame"),
        ("security: [{query: []}]", "se/same", "key=se%2Fsame"),
        ("security: [{cookie: []}]", "sesame", "cookie: sid=sesame"),
        ("security: []", "sesame", ""),
    ] {
        let (server, api) = guarded(security);
        let request = sent(&server, &tool(api.token(token), "o").await, json!({})).await;
        let usual = ["accept", "host", "user-agent"];
        let own = request.headers.iter().filter(|(name, _)| !usual.contains(&name.as_str()));
        let own: String = own.map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(own + &request.query, carried);
    }
}

#[tokio::test]
async fn the_model_is_not_asked_for_a_secret_and_cannot_replace_one() {
    let (_server, api) = guarded("security: [{query: []}]");
    let tool = tool(api.token("sesame").secret_header("X-Key", "second"), "o").await;
    assert_eq!(arguments(&tool), ["all"]);
    let error = call(&tool, json!({"all": {"KEY": "mine"}})).await.unwrap_err();
    assert_has(error.message(), "must not have the key");
}

#[tokio::test]
async fn a_server_that_repeats_a_secret_does_not_show_it_to_the_model() {
    for status in [200, 401, 500] {
        let (server, api) = guarded("");
        server.on_each("/p", move |request| {
            let [basic, key] = ["authorization", "x-key"].map(|it| request.header(it).unwrap());
            let body = format!(r#"{{"{key}": ["{basic}", "se\/same"]}}"#);
            Reply::page(status, "application/json", body)
        });
        let tool = tool(api.basic("ann", "se/same").secret_header("X-Key", "second"), "o").await;
        let said = match call(&tool, json!({})).await {
            Ok(output) => output.content.to_string(),
            Err(error) => error.to_string(),
        };
        assert!(said.ends_with(r#"{"[hidden]":["Basic [hidden]","[hidden]"]}"#), "{said}");
    }
}

#[tokio::test]
async fn a_secret_that_cannot_be_used_is_an_error_that_does_not_quote_it() {
    let basic = || guarded("security: [{basic: []}]").1;
    for (api, why) in [
        (basic().token("sesame"), "takes basic authentication"),
        (basic().token("ses\name"), "control character"),
        (basic().token("sesame").basic("a", "sesame"), "not both"),
        (basic().secret_header("X-Key", "sesame\0"), "printable ASCII"),
        (basic().base_url("http://ann:sesame@127.0.0.1"), "must not have a user or a password"),
    ] {
        let said = refusal(api).await;
        assert!(said.contains(why) && !said.contains("ses"), "{said}");
    }
}
