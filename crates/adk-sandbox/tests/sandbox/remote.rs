//! The remote executor against a faulty service, and against the example service.

#[path = "../../examples/service/routes.rs"]
mod routes;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use adk_core::code::{
    BackendCapabilities, CodeExecutor, CodeFile, ExecutionContext, ExecutionError,
    ExecutionLanguage, ExecutionRequest, ExecutionResult, ExecutionStatus, Isolation,
};
use adk_sandbox::{BubblewrapExecutor, RemoteExecutor, RemoteExecutorBuilder, RemoteService};
use axum::{Router, http::StatusCode, routing::post};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpListener};

const TOKEN: &str = "a-token-for-the-tests";

async fn listen() -> (TcpListener, RemoteExecutorBuilder) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/execute", listener.local_addr().unwrap());
    (listener, RemoteExecutor::builder(url).bearer_token(TOKEN))
}

async fn serve(router: Router) -> RemoteExecutorBuilder {
    let (listener, builder) = listen().await;
    tokio::spawn(async { axum::serve(listener, router).await });
    builder
}

/// Answers with `status` and `body`, in which `$id` stands for the request's id, and counts.
async fn answering(status: u16, body: Value) -> (RemoteExecutorBuilder, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&count);
    let answer = move |request: String| async move {
        counter.fetch_add(1, SeqCst);
        let request: Value = serde_json::from_str(&request).unwrap();
        let body = body.to_string().replace("$id", request["id"].as_str().unwrap());
        (StatusCode::from_u16(status).unwrap(), [("location", "/v1/execute")], body)
    };
    (serve(Router::new().route("/v1/execute", post(answer))).await, count)
}

fn request() -> ExecutionRequest {
    ExecutionRequest::new("python".into(), "print(1)")
}

#[tokio::test]
async fn a_failure_says_whether_the_code_may_have_run_and_is_never_retried() {
    let file = json!([{"name": "../escape", "base64": ""}]);
    for (status, body, may_have_run) in [
        (200, json!("nonsense"), true),
        (200, json!({"id": "another", "status": "success"}), true),
        (200, json!({"id": "$id", "status": "success", "files": file}), true),
        (200, json!({"id": "$id", "status": "success", "stdout": "x".repeat(5000)}), true),
        (500, json!({"error": "lost", "message": "\u{1b}[2J"}), true),
        (503, json!("a proxy's page"), true),
        (504, json!(""), true),
        (503, json!({"error": "unavailable", "message": "busy"}), false),
        (401, json!({"error": "denied", "message": TOKEN}), false),
        (307, json!(""), false),
    ] {
        let (builder, count) = answering(status, body).await;
        let remote = builder.max_reply_bytes(4096).build().unwrap();
        let error = remote.execute(request()).await.unwrap_err();
        assert_eq!((error.may_have_run(), count.load(SeqCst)), (may_have_run, 1), "{error}");
        assert!(!error.to_string().contains(TOKEN) && !error.to_string().contains('\u{1b}'));
    }
}

#[tokio::test]
async fn a_broken_connection_is_a_lost_reply_and_a_refused_one_is_not() {
    let (listener, builder) = listen().await;
    let remote = builder.build().unwrap();
    let hang_up = async { listener.accept().await.unwrap().0.read_u8().await.unwrap() };
    let (result, _) = tokio::join!(remote.execute(request()), hang_up);
    assert!(matches!(result, Err(ExecutionError::Lost(_))), "{result:?}");
    assert!(listener.into_std().unwrap().accept().is_err(), "there was a second attempt");

    // A socket that is bound and does not listen refuses, and keeps the port from other tests.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/?key=canary", closed.local_addr().unwrap());
    let result = RemoteExecutor::builder(url).build().unwrap().execute(request()).await;
    assert!(matches!(result, Err(ExecutionError::Unavailable(m)) if !m.contains("canary")));
}

#[tokio::test]
async fn a_silent_service_is_given_up_at_the_deadline() {
    let (_listener, builder) = listen().await;
    let mut request = request();
    request.sandbox.timeout = Duration::from_millis(100);
    let remote = builder.overhead(Duration::from_millis(100)).build().unwrap();
    let result = remote.execute(request).await;
    assert!(matches!(result, Err(ExecutionError::Lost(m)) if m.contains("within 200ms")));
}

#[tokio::test]
async fn output_is_cut_even_if_the_service_does_not_cut_it() {
    let (builder, _) =
        answering(200, json!({"id": "$id", "status": "failed", "stdout": "ééé"})).await;
    let mut request = request();
    request.sandbox.max_stdout_bytes = 3;
    let result = builder.build().unwrap().execute(request).await.unwrap();
    assert_eq!((&*result.stdout, result.stdout_truncated), ("é", true));
}

/// Counts what a service lets through to its executor.
struct Counting(Arc<AtomicUsize>);

#[adk_core::async_trait]
impl CodeExecutor for Counting {
    fn name(&self) -> &str {
        "counting"
    }

    fn capabilities(&self) -> BackendCapabilities {
        let mut able = BackendCapabilities::new(Isolation::Container);
        able.enforces_timeout = true;
        able
    }

    fn supports_language(&self, _: &ExecutionLanguage) -> bool {
        true
    }

    async fn execute(&self, _: ExecutionRequest) -> Result<ExecutionResult, ExecutionError> {
        self.0.fetch_add(1, SeqCst);
        Ok(ExecutionResult::new(ExecutionStatus::Success))
    }
}

#[tokio::test]
async fn the_service_runs_nothing_for_a_stranger_or_with_a_limit_that_it_does_not_know() {
    let count = Arc::<AtomicUsize>::default();
    assert!(RemoteService::new(Counting(Arc::clone(&count)), "short").is_err());
    let service = RemoteService::new(Counting(Arc::clone(&count)), TOKEN).unwrap();
    let right = format!("Bearer {TOKEN}");
    for (authorization, (key, value), status) in [
        ("", ("timeout_ms", 1), 401),
        ("Bearer a-token-for-the-test", ("timeout_ms", 1), 401),
        (&right, ("gpu_ms", 1), 400),
        (&right, ("timeout_ms", u64::MAX), 403),
        (&right, ("stdout_bytes", 1 << 30), 403),
        (&right, ("timeout_ms", 1), 200),
    ] {
        let mut limits = json!({"timeout_ms": 1, "stdout_bytes": 1, "stderr_bytes": 1});
        limits[key] = json!(value);
        let body = json!({"id": "1", "language": "python", "code": "", "limits": limits});
        let (answered, reply) = service.handle(authorization, body.to_string().as_bytes()).await;
        assert_eq!((answered, count.load(SeqCst)), (status, usize::from(status == 200)), "{reply}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_example_service_runs_code_in_bubblewrap() {
    let sandbox = BubblewrapExecutor::builder().languages(["shell"]).build().unwrap();
    let router = routes::router(RemoteService::new(sandbox, TOKEN).unwrap());
    let builder = serve(router).await.languages(["shell", "python"]);
    let remote = builder.clone().build().unwrap();

    let mut context = ExecutionContext::default();
    context.files.push(CodeFile::new("in", [0, 255]).unwrap());
    let mut copy = ExecutionRequest::new("shell".into(), r#"cat in - >"$1"; echo copied"#);
    (copy.stdin, copy.argv) = (Some(vec![254]), vec!["out".into()]);
    let result = remote.execute_with(copy.clone(), context).await.unwrap();
    assert_eq!((&*result.stdout, result.exit_code), ("copied\n", Some(0)));
    assert_eq!(result.files, [CodeFile::new("out", [0, 255, 254]).unwrap()]);

    assert!(matches!(remote.execute(request()).await, Err(ExecutionError::Unsupported(_))));
    let stranger = builder.bearer_token("wrong").build().unwrap();
    assert!(matches!(stranger.execute(copy).await, Err(ExecutionError::Denied(_))));
}
