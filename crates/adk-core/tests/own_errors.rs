//! Tools whose functions have error types of their own.

#![allow(clippy::unwrap_used)]

use std::error::Error;

use adk_core::{FnTool, Tool, ToolContext, ToolError, tool::OwnError};
use serde_json::json;

#[derive(Debug, thiserror::Error)]
enum Shop {
    #[error("sold out")]
    SoldOut,
    #[error("the line dropped")]
    Dropped,
    #[error(transparent)]
    Transparent(#[from] ToolError),
    #[error("{0}")]
    Plain(#[source] ToolError),
    #[error("paid, but no receipt was sent")]
    Reworded(#[source] ToolError),
}

async fn error_of<E: OwnError<Form> + 'static, Form>(
    make: impl Fn() -> E + Clone + Send + Sync + 'static,
    classify: fn(E) -> ToolError,
) -> ToolError {
    let function = move |(), _| {
        let make = make.clone();
        async move { Err::<(), _>(make()) }
    };
    let tool = FnTool::with_errors("buy", "", function, classify);
    tool.call(json!({}), ToolContext::detached()).await.unwrap_err()
}

fn of_every_kind() -> [ToolError; 5] {
    let kinds = [
        ToolError::failed,
        ToolError::partial,
        ToolError::fatal,
        ToolError::uncertain,
        ToolError::suspend,
    ];
    kinds.map(|make| make("inner"))
}

#[tokio::test]
async fn the_author_says_what_each_error_means() {
    let classify = |error| match error {
        Shop::SoldOut => ToolError::failed(error),
        _ => ToolError::uncertain(error),
    };
    assert_eq!(error_of(|| Shop::SoldOut, classify).await, ToolError::failed("sold out"));
    let dropped = error_of(|| Shop::Dropped, classify).await;
    assert_eq!(dropped, ToolError::uncertain("the line dropped"));

    for error in [
        error_of(|| anyhow::anyhow!("no"), ToolError::fatal).await,
        error_of(|| Box::<dyn Error + Send + Sync>::from("no"), ToolError::fatal).await,
        error_of(|| Box::<dyn Error>::from("no"), ToolError::fatal).await,
        error_of(|| std::io::Error::other("no"), ToolError::fatal).await,
        error_of(|| String::from("no"), ToolError::fatal).await,
    ] {
        assert_eq!(error, ToolError::fatal("no"));
    }
}

#[tokio::test]
async fn a_tool_error_that_is_passed_on_stays_as_it_is() {
    for inner in of_every_kind() {
        macro_rules! through {
            ($wrap:expr) => {{
                let inner = inner.clone();
                error_of(move || $wrap(inner.clone()), |_| ToolError::fatal("classified")).await
            }};
        }
        for error in [
            through!(Shop::from),
            through!(Shop::Plain),
            through!(anyhow::Error::from),
            through!(Box::<dyn Error + Send + Sync>::from),
            through!(Box::<dyn Error>::from),
            through!(|inner: ToolError| anyhow::Error::from(Shop::from(inner))),
        ] {
            assert_eq!((&error, error.is_partial()), (&inner, inner.is_partial()));
        }
    }
}

#[tokio::test]
async fn added_words_can_reclassify_a_failure_but_not_a_pause_or_a_doubt() {
    for (inner, stands) in of_every_kind().into_iter().zip([false, false, false, true, true]) {
        let expected = match stands {
            true => inner.clone(),
            false => ToolError::failed("paid, but no receipt was sent"),
        };
        let reworded = move || Shop::Reworded(inner.clone());
        assert_eq!(error_of(reworded, ToolError::failed).await, expected);
    }
}

#[tokio::test]
async fn a_closure_needs_only_its_error_named() {
    let parse = |(), _| async { anyhow::Ok("42".parse::<u8>()?) };
    let tool = FnTool::with_errors("parse", "", parse, ToolError::failed);
    assert_eq!(tool.call(json!({}), ToolContext::detached()).await.unwrap().content, 42);
}

#[test]
fn a_boxed_tool_error_prints_as_its_message() {
    let boxed = Box::<dyn Error>::from(ToolError::failed("no"));
    assert_eq!(format!("{boxed} {boxed:?}"), r#"no "no""#);
}
