//! The scripted server's own issuer of tokens. Each refresh token works once, and only the latest
//! access token works at all.

use std::{collections::HashMap, fs, path::Path};

use reqwest::Url;
use serde_json::{Value, json};

/// A status, one header and a body.
type Response = (&'static str, String, String);

/// Returns the response, unless the request is one for the MCP server with a good token.
pub(crate) fn intercept(
    directory: &Path,
    settings: &Value,
    target: &str,
    headers: &HashMap<String, String>,
    body: &[u8],
) -> Option<Response> {
    let origin = format!("http://{}", headers.get("host")?);
    let body = String::from_utf8_lossy(body);
    let url = Url::parse(&format!("{origin}{target}")).ok()?;
    let form = Url::parse(&format!("{origin}?{body}")).ok()?;
    let given: HashMap<_, _> = url.query_pairs().chain(form.query_pairs()).collect();
    let field = |name: &str| given.get(name).map_or("", |value| value);
    let read = |name: &str| fs::read_to_string(directory.join(name)).unwrap_or_default();
    let issued: u32 = read("issued").parse().unwrap_or(0);
    let json =
        |status, body: Value| (status, "content-type: application/json".into(), body.to_string());

    Some(match url.path() {
        "/.well-known/oauth-protected-resource/mcp" => json(
            "200 OK",
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
        ),
        "/.well-known/oauth-authorization-server" => json(
            "200 OK",
            json!({
                "issuer": origin,
                "authorization_endpoint": settings["page"].as_str().unwrap_or(&format!("{origin}/authorize")),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }),
        ),
        "/register" => json(
            "201 Created",
            json!({"client_id": "client", "client_secret": "canary-client", "redirect_uris": []}),
        ),
        "/authorize" => {
            fs::write(directory.join("scope"), field("scope")).ok()?;
            let outcome =
                if settings["denies"] == true { "error=access_denied" } else { "code=code" };
            let back = format!("{}?{outcome}&state={}", field("redirect_uri"), field("state"));
            ("302 Found", format!("location: {back}"), String::new())
        }
        "/token" => {
            let is_granted = (field("code") == "code" && !field("code_verifier").is_empty())
                || field("refresh_token") == format!("canary-refresh-{issued}");
            if !is_granted || field("client_secret") != "canary-client" {
                return Some(json("400 Bad Request", json!({"error": "invalid_grant"})));
            }
            let next = issued + 1;
            fs::write(directory.join("issued"), next.to_string()).ok()?;
            json(
                "200 OK",
                json!({
                    "access_token": format!("canary-access-{next}"),
                    "refresh_token": format!("canary-refresh-{next}"),
                    "token_type": "Bearer",
                    "expires_in": settings["lifetime"].as_u64().unwrap_or(3600),
                }),
            )
        }
        "/mcp" => {
            let shown = headers.get("authorization").map_or("", String::as_str);
            let challenge = |words: &str| format!("www-authenticate: Bearer {words}");
            if shown != format!("Bearer canary-access-{issued}") || settings["revoked"] == issued {
                ("401 Unauthorized", challenge("scope=\"read\""), format!("{shown} is not known"))
            } else if body.contains("\"write\"") && !read("scope").contains("write") {
                let challenge = challenge("error=\"insufficient_scope\", scope=\"write\"");
                ("403 Forbidden", challenge, String::new())
            } else {
                return None;
            }
        }
        _ => ("404 Not Found", "content-type: text/plain".into(), String::new()),
    })
}
