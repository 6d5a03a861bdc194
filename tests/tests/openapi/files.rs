use adk_openapi::OpenApiErrorKind;

use crate::*;

async fn load(bytes: impl AsRef<[u8]>) -> Result<OpenApiToolset, String> {
    let (server, file) = (Server::start([]), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, bytes).unwrap();
    let api = OpenApiToolset::file("api", file.path()).base_url(server.origin());
    api.load().await.map_err(|error| error.to_string())
}

fn names(api: &OpenApiToolset) -> Vec<String> {
    api.list().iter().map(|tool| tool.spec().name.clone()).collect()
}

#[tokio::test]
async fn a_file_works_however_it_was_saved() {
    let yaml = "openapi: 3.1\nx-a: &a {summary: Café}\npaths:\n  /a:\n    get:\n      <<: *a\n      \
                responses: {200: {description: .inf}, 200: {example: .nan}}\n";
    let json = r#"{"openapi": "3.0.0", "paths": {"/a": {"get": {"summary": "Café"}}}}"#;
    for text in [yaml, json, &json.replace("}}}", "},}}")] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), marked.into_bytes(), utf16] as [Vec<u8>; 3] {
            assert_eq!(load(bytes).await.unwrap().list()[0].spec().description, "Café\nGET /a");
        }
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_used_gets_an_error_that_names_the_cause() {
    for (bytes, why) in [
        (&b"swagger: '2.0'"[..], "Swagger 2.0; convert it"),
        (b"openapi: 4.0.0", "the version 4.0.0"),
        (b"", "no `openapi` field"),
        (b"<!doctype html>", "a web page"),
        (b"openapi: 3.0.0\npaths: {}", "no operations"),
        (b"openapi: 3.0.0\na: b\n c: d", "line 3"),
        (b"{\"openapi\":\n\"3.0.0\"", "not valid JSON: EOF while parsing an object at line 2"),
        (b"openapi: caf\xe9", "not UTF-8"),
    ] {
        assert_has(&load(bytes).await.unwrap_err(), why);
    }
    assert_has(&refusal(OpenApiToolset::text("api", "")).await, "it needs `base_url`");
}

#[tokio::test]
async fn every_operation_that_can_be_read_gets_a_name_of_its_own() {
    let long = "x".repeat(70);
    let api = load(format!(
        "
openapi: 3.1.0
paths:
  x-note: {{get: {{}}}}
  /users/{{id}}: {{get: {{}}, summary: Users, trace: {{}}}}
  /a: {{get: {{operationId: repos/list-all}}, put: {{operationId: repos/list-all}}}}
  /b: {{$ref: '#/components/pathItems/b'}}
  /c: {{get: {{parameters: [{{$ref: 'other.yaml#/p'}}]}}, put: {{operationId: 查询}}}}
components:
  pathItems:
    b: {{get: {{operationId: {long}1}}, put: {{operationId: {long}2}}}}"
    ));
    let api = api.await.unwrap();
    let names = names(&api);

    assert_eq!(names[..2], ["api_get_users_id", "api_repos_list-all"]);
    assert!(names[2].starts_with("api_repos_list-all_put_"), "{names:?}");
    assert!(names[3].len() == 64 && names[4].len() == 64 && names[3] != names[4], "{names:?}");
    assert_eq!(names[5..], ["api_put_c"]);
    assert_eq!(api.list()[5].spec().description, "查询\nPUT /c");
}

#[tokio::test]
async fn over_thirty_operations_are_deferred_unless_the_user_says() {
    let of = |count| {
        api(&(0..count)
            .fold("paths:".into(), |all: String, n| format!("{all}\n  /{n}: {{get: {{}}}}")))
    };
    for (api, deferred) in [
        (of(30).1, false),
        (of(31).1, true),
        (of(31).1.except(["get_0"]), false),
        (of(31).1.deferred(false), false),
    ] {
        assert_eq!(tool(api, "get_1").await.spec().deferred, deferred);
    }
}

#[tokio::test]
async fn a_file_is_fetched_with_the_token_only_from_the_apis_own_origin() {
    let (own, other) = (Server::start([]), Server::start([]));
    let from = |server: &Server, path: &str| {
        let api = OpenApiToolset::url("api", format!("{}{path}", server.origin()));
        api.base_url(own.origin()).token("sesame").load()
    };
    for (server, token) in [(&own, Some("Bearer sesame")), (&other, None)] {
        let file = json!({"openapi": "3.1.0", "paths": {"/a": {"get": {}}}});
        server.on("/openapi.json", Reply::json(200, file));
        assert_eq!(names(&from(server, "/openapi.json").await.unwrap()), ["api_get_a"]);
        assert_eq!(server.probes()[0].header("authorization"), token);
    }
    assert_eq!(from(&own, "/none").await.unwrap_err().kind(), OpenApiErrorKind::Unavailable);
}
