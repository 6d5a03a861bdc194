//! Async Rust functions that Python can call.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;

use crate::{
    record::Answer,
    signature::{Signature, is_builtin},
};

type Body = dyn Fn(Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync;

/// An async Rust function that Python awaits. It passes no gate and gets no receipt: for that, let
/// the code call a tool.
///
/// ```
/// use adk_monty::HostFunction;
/// use serde_json::json;
///
/// let price = HostFunction::new("price", "Returns a price in cents.", &["item"], |args| async move {
///     if args["item"] == "tea" { Ok(json!(250)) } else { Err("not in stock".into()) }
/// })
/// .read_only();
/// ```
#[derive(Clone)]
pub struct HostFunction {
    pub(crate) signature: Signature,
    pub(crate) has_effect: bool,
    body: Arc<Body>,
}

impl HostFunction {
    /// Makes a function that may have an effect.
    ///
    /// `body` gets an object with a field for each of the `parameters`, however Python passed them.
    /// Its error becomes a `RuntimeError`, and its time counts as the snippet's.
    pub fn new<F>(
        name: &str,
        description: &str,
        parameters: &[&str],
        body: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, String>> + Send + 'static,
    {
        Self {
            signature: Signature::of_function(name, description, parameters).avoiding(is_builtin),
            has_effect: true,
            body: Arc::new(move |arguments| body(arguments).boxed()),
        }
    }

    /// Declares that the function changes nothing, so that an interrupted call is not uncertain.
    pub fn read_only(self) -> Self {
        Self { has_effect: false, ..self }
    }

    pub(crate) async fn call(&self, arguments: Value) -> Answer {
        let name = &self.signature.name;
        let why =
            match AssertUnwindSafe(async { (self.body)(arguments).await }).catch_unwind().await {
                Ok(Ok(value)) => return Answer::Value(value),
                Ok(Err(why)) => why,
                Err(_) if self.has_effect => "it crashed, and may have taken effect".into(),
                Err(_) => "it crashed".into(),
            };
        Answer::raise("RuntimeError", format!("{name}: {why}"))
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostFunction").field(&self.signature.name).finish()
    }
}
