use adk_core::tool::ToolErrorKind;

use crate::*;

const ITEMS: &str = "
servers: [{url: 'http://127.0.0.1:1/elsewhere'}]
paths:
  /items/{id}:
    parameters: [{name: id, in: path, schema: {type: string}}]
    get:
      operationId: get
      parameters:
        - {name: q, in: query, schema: {type: string}}
        - {name: filter, in: query, schema: {type: object}}
        - {name: X-Note, in: header, schema: {type: string}}
        - {name: seen, in: cookie, schema: {type: string}}
        - {name: Host, in: header, schema: {type: string}}
  /items/export: {get: {operationId: export}}
  /items/{id}/secrets: {get: {operationId: secrets}}
";

#[tokio::test]
async fn each_argument_stays_in_its_own_place() {
    let (server, api) = api(ITEMS);
    let get = tool(api.base_url(format!("{}/v2/?version=7", server.origin())), "get").await;
    let odd = "a/b?c=d#e f%2F@é";

    let given =
        json!({"id": odd, "q": "1&admin=true +#", "X-Note": "a; b=%", "seen": "a; admin=1"});
    let request = sent(&server, &get, given).await;

    assert_eq!(request.path, "/v2/items/a%2Fb%3Fc%3Dd%23e%20f%252F%40%C3%A9");
    assert_eq!(request.query, "version=7&q=1%26admin%3Dtrue%20%2B%23");
    assert_eq!(request.header("x-note"), Some("a; b=%"));
    assert_eq!(request.header("cookie"), Some("seen=a%3B%20admin%3D1"));
    assert_eq!(arguments(&get), ["id", "q", "filter", "X-Note", "seen"]);
}

#[tokio::test]
async fn a_value_that_would_change_the_request_is_refused_before_anything_is_sent() {
    let (server, api) = api(ITEMS);
    let get = tool(api.except(["export", "secrets"]), "get").await;
    for (given, why) in [
        (json!({"id": ""}), "must not be empty"),
        (json!({"id": "/"}), "only slashes"),
        (json!({"id": "."}), "`..`"),
        (json!({"id": ".."}), "`..`"),
        (json!({"id": "../admin"}), "`..`"),
        (json!({"id": "..\\admin"}), "`..`"),
        (json!({"id": "..;x"}), "`..`"),
        (json!({"id": "7/secrets"}), "that of \"secrets\""),
        (json!({"id": "export"}), "that of \"export\""),
        (json!({"id": "7/secrets/"}), "that of \"secrets\""),
        (json!({"id": "7//secrets"}), "that of \"secrets\""),
        (json!({"id": "7\\secrets"}), "that of \"secrets\""),
        (json!({"id": "/export"}), "that of \"export\""),
        (json!({"id": "Export"}), "that of \"export\""),
        (json!({"id": "export;x"}), "that of \"export\""),
        (json!({"id": "7", "X-Note": "a\r\nX-Admin: 1"}), "printable ASCII"),
        (json!({"id": "7", "X-Note": "é"}), "printable ASCII"),
        (json!({"id": "7", "filter": {"q": "other"}}), "must not have the key \"q\""),
        (json!({"id": "7", "q": "x".repeat(70_000)}), "longer than"),
    ] {
        let error = call(&get, given).await.unwrap_err();
        assert_eq!(error.kind(), ToolErrorKind::Failed);
        assert_has(error.message(), why);
    }
    assert_eq!(server.connections(), 0);
    assert_eq!(sent(&server, &get, json!({"id": "a..b.c"})).await.path, "/items/a..b.c");
}

#[tokio::test]
async fn lists_and_objects_are_written_in_their_declared_style() {
    let (list, object) = (json!(["a", "b,c"]), json!({"r": 1, "g": "x"}));
    for (declared, value, target) in [
        ("in: query", &list, "/p?v=a&v=b%2Cc"),
        ("in: query", &object, "/p?r=1&g=x"),
        ("in: query", &json!(5.0), "/p?v=5"),
        ("in: query", &json!(false), "/p?v=false"),
        ("in: query", &json!(null), "/p?"),
        ("in: query, explode: false", &list, "/p?v=a,b%2Cc"),
        ("in: query, explode: false", &object, "/p?v=r,1,g,x"),
        ("in: query, style: spaceDelimited", &list, "/p?v=a%20b%2Cc"),
        ("in: query, style: pipeDelimited", &list, "/p?v=a%7Cb%2Cc"),
        ("in: query, style: deepObject", &json!({"a": {"b": [1]}}), "/p?v%5Ba%5D%5Bb%5D%5B0%5D=1"),
        ("in: query, content: {application/json: {}}", &json!([1]), "/p?v=%5B1%5D"),
        ("in: path", &list, "/pa,b%2Cc?"),
        ("in: path, explode: true", &object, "/pr=1,g=x?"),
        ("in: path, style: label, explode: true", &list, "/p.a.b%2Cc?"),
        ("in: path, style: matrix", &list, "/p;v=a,b%2Cc?"),
    ] {
        let path = if declared.starts_with("in: path") { "/p{v}" } else { "/p" };
        let operation = format!("{{operationId: o, parameters: [{{name: v, {declared}}}]}}");
        let (server, api) = api(&format!("paths: {{'{path}': {{get: {operation}}}}}"));
        let request = sent(&server, &tool(api, "o").await, json!({"v": value})).await;
        assert_eq!(format!("{}?{}", request.path, request.query), target, "{declared}");
    }
}

#[tokio::test]
async fn arguments_get_names_that_are_distinct_and_that_providers_take() {
    let (server, api) = api("
paths:
  /a/{id}/{undeclared}:
    post:
      operationId: o
      requestBody: {content: {application/json: {}}}
      parameters:
        - {name: id, in: query}
        - {name: id, in: path}
        - {name: gone, in: path}
        - {name: body, in: query}
        - {name: 'Sent<', in: query}
        - {name: 'Sent>', in: query}
        - {name: 'page[size]', in: query}
        - {name: 名, in: query}
        - {name: 姓, in: query}");
    let tool = tool(api, "o").await;

    let names = "id undeclared id_query body_query Sent_lt Sent_gt page_size _query _query2 body";
    assert_eq!(arguments(&tool).join(" "), names);
    let given = json!({"id": 1, "undeclared": 2, "id_query": 3, "Sent_lt": 4, "page_size": 5});
    let request = sent(&server, &tool, given).await;
    assert_eq!((&*request.path, &*request.query), ("/a/1/2", "id=3&Sent%3C=4&page%5Bsize%5D=5"));
    assert_eq!(request.header("content-length"), Some("0"));
}

#[tokio::test]
async fn no_path_or_redirect_leads_to_another_origin() {
    let other = Server::start([]);
    let host = other.origin().replace("http://", "");
    let (server, api) = api(&format!(
        "paths:\n  //{host}/a: {{get: {{operationId: a}}}}\n  '@{host}': {{get: {{operationId: b}}}}\n  \
         /moved: {{get: {{operationId: c, servers: [{{url: 'http://{host}'}}]}}}}"
    ));
    server.on("/moved", Reply::json(302, json!({})).header("location", "/again"));
    server.on("/again", Reply::json(307, json!({})).header("location", other.origin()));

    let mut last = None;
    for tool in api.token("sesame").load().await.unwrap().list() {
        last = call(&tool, json!({})).await.err();
    }

    assert_has(last.unwrap().message(), "which is not followed");
    assert_eq!((server.probes().len(), other.connections()), (4, 0));
}
