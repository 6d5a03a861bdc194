//! The source of parsers that no public API reaches, or only by way of a connection or an
//! interpreter. It is compiled here once more, so that nothing has to be exported for the fuzzer.

#[path = "../../../crates/adk-cli/src/config/mod.rs"]
pub(crate) mod config;

#[path = "../../../crates/adk-mcp/src/wire/mod.rs"]
pub(crate) mod wire;

/// Stands in for the command's error, which knows of every crate.
pub(crate) mod failure {
    pub(crate) struct Failure {
        pub(crate) message: String,
    }

    impl Failure {
        pub(crate) fn usage(message: impl Into<String>) -> Self {
            Self { message: message.into() }
        }
    }
}

#[path = "../../../crates/adk-cli/src/show"]
pub(crate) mod show {
    mod columns;
    pub(crate) mod line;
    pub(crate) mod markdown;
    pub(crate) mod style;
}

#[path = "../../../crates/adk-session/src/postgres/address"]
pub(crate) mod address {
    use adk_core::StoreError;

    mod files;
    mod keywords;
    mod parameters;
    mod url;

    fn invalid(why: impl ToString) -> StoreError {
        StoreError::Invalid(why.to_string())
    }

    /// Returns the parameters of either form. It reads no file and no variable.
    pub(crate) fn parse(text: &str) -> Result<Vec<(String, String)>, StoreError> {
        if keywords::is_this_form(text) { keywords::parse(text) } else { url::parse(text) }
    }
}

#[path = "../../../crates/adk-monty/src/worker/compat"]
pub(crate) mod python {
    mod edits;
    mod expressions;
    mod imports;
    mod kinds;
    mod library;
    mod native;
    mod rewriter;
    mod statements;

    /// Returns a snippet as Monty would get it, unless it has a syntax error.
    pub(crate) fn rewrite(code: &str) -> Option<String> {
        let parsed = ruff_python_parser::parse_module(code).ok()?;
        Some(rewriter::rewrite(code, parsed.suite()).code)
    }
}
