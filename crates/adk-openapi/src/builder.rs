//! Describes an API, and loads its file.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use adk_core::Tool;
use adk_http::Secrets;

use crate::{
    OpenApiError, OpenApiErrorKind, OpenApiToolset,
    document::{self, Document},
    offer::{Api, OperationTool},
    operation,
    rules::Rules,
    service::{Service, Settings},
};

const LONGEST_NAME: usize = 32;
/// With more operations than this, models choose badly and each request is dear.
const MOST_LISTED: usize = 30;

enum Source {
    File(PathBuf),
    Url(String),
    Text(String),
}

/// Builds an [`OpenApiToolset`]. Lists name operations by their `operationId`, and a name that the
/// file does not have is an error.
#[must_use]
pub struct OpenApiToolsetBuilder {
    name: String,
    source: Source,
    settings: Settings,
    rules: Rules,
    deferred: Option<bool>,
}

impl OpenApiToolset {
    /// Configures the API that a JSON or YAML file describes.
    pub fn file(name: impl Into<String>, path: impl Into<PathBuf>) -> OpenApiToolsetBuilder {
        OpenApiToolsetBuilder::new(name.into(), Source::File(path.into()))
    }

    /// Configures an API whose file is fetched once, when it is loaded.
    pub fn url(name: impl Into<String>, url: impl Into<String>) -> OpenApiToolsetBuilder {
        OpenApiToolsetBuilder::new(name.into(), Source::Url(url.into()))
    }

    /// Configures an API from the text of its file.
    pub fn text(name: impl Into<String>, text: impl Into<String>) -> OpenApiToolsetBuilder {
        OpenApiToolsetBuilder::new(name.into(), Source::Text(text.into()))
    }
}

impl OpenApiToolsetBuilder {
    fn new(name: String, source: Source) -> Self {
        Self {
            name,
            source,
            settings: Settings::default(),
            rules: Rules::default(),
            deferred: None,
        }
    }

    /// Sets where requests go, with any path that comes before the operations' own. It must be set,
    /// because a file is not trusted to say who gets your token.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.settings.base_url = url.into();
        self
    }

    /// Sets the secret, which is sent as the file's security scheme says: as a bearer token, as a
    /// key, or as `user:password`. If the file has no scheme, it is a bearer token.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.settings.token = Some(token.into());
        self
    }

    /// Uses basic authentication, whatever the file says.
    pub fn basic(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.settings.basic = Some((user.into(), password.into()));
        self
    }

    /// Sends a header with every request. The model is not asked for a parameter of that name.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.headers.push((name.into(), value.into()));
        self
    }

    /// Sends a [header](Self::header) whose value is removed from whatever the server answers.
    pub fn secret_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.secret_headers.push((name.into(), value.into()));
        self
    }

    /// Makes each result `{"status", "headers", "body"}`, with these headers of the response.
    pub fn result_headers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.result_headers.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the deadline of one call. The default is two minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Declares operations that change nothing although they are no GET, such as a search.
    pub fn read_only(mut self, operations: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.read_only.extend(operations.into_iter().map(Into::into));
        self
    }

    /// Declares operations that are safe to repeat with one idempotency key. Each is sent ours.
    pub fn idempotent(mut self, operations: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.idempotent.extend(operations.into_iter().map(Into::into));
        self
    }

    /// Declares that the server takes an idempotency key in this header, for every write.
    pub fn idempotency_header(mut self, name: impl Into<String>) -> Self {
        self.rules.idempotency_header = Some(name.into());
        self
    }

    /// Requires a person's approval for each call of these operations.
    pub fn needs_approval(
        mut self,
        operations: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.rules.approve.extend(operations.into_iter().map(Into::into));
        self
    }

    /// Requires approval for every operation that is not read-only.
    pub fn effects_need_approval(mut self) -> Self {
        self.rules.approve_effects = true;
        self
    }

    /// Offers these operations and no others.
    pub fn only(mut self, operations: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.only.get_or_insert_default().extend(operations.into_iter().map(Into::into));
        self
    }

    /// Hides these operations.
    pub fn except(mut self, operations: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.except.extend(operations.into_iter().map(Into::into));
        self
    }

    /// Says whether the model finds the tools with `search_tools`, rather than in each request. By
    /// default it does if there are more than 30.
    pub fn deferred(mut self, deferred: bool) -> Self {
        self.deferred = Some(deferred);
        self
    }

    /// Reads the file, and checks the settings against it. No operation is called.
    pub async fn load(self) -> Result<OpenApiToolset, OpenApiError> {
        let name = self.name.clone();
        let error = |kind, message: String| {
            let message = Secrets::default().quote(&message, 4_000);
            OpenApiError { kind, name: name.clone(), message }
        };
        let wrong = |message| error(OpenApiErrorKind::Configuration, message);
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(wrong(format!("its name must have 1 to {LONGEST_NAME} characters")));
        }
        let service = Service::new(&self.settings).map_err(wrong)?;
        let mut fetched = Vec::new();
        if let Source::Url(url) = &self.source {
            let url = Service::parse_url("the URL of its file", url).map_err(wrong)?;
            let fetch = service.fetch(url, document::MAX_BYTES + 1).await;
            let unavailable = |why| format!("cannot fetch its file: {why}");
            fetched =
                fetch.map_err(|why| error(OpenApiErrorKind::Unavailable, unavailable(why)))?;
        }
        let built = tokio::task::spawn_blocking(move || self.build(service, &fetched)).await;
        built.unwrap_or_else(|error| Err(error.to_string())).map_err(wrong)
    }

    fn build(self, service: Service, fetched: &[u8]) -> Result<OpenApiToolset, String> {
        let document = match &self.source {
            Source::File(path) => Document::read(path).map_err(|why| format!("{path:?}: {why}")),
            Source::Url(_) => Document::parse(fetched).map_err(|why| format!("its file: {why}")),
            Source::Text(text) => Document::parse(text.as_bytes()),
        }?;
        let operations = operation::all(&document, &self.name);
        if operations.is_empty() {
            return Err("its file has no operations under `paths`".into());
        }
        self.rules.check(&operations)?;
        let offered = operations.iter().enumerate().filter(|(_, it)| self.rules.offers(it));
        let offered: Vec<usize> = offered.map(|(place, _)| place).collect();
        let deferred = self.deferred.unwrap_or(offered.len() > MOST_LISTED);
        let instructions = deferred.then(|| {
            let title = document.root()["info"]["title"].as_str().unwrap_or(&self.name);
            let (name, title) = (&self.name, Secrets::default().quote(title, 100));
            format!("search_tools finds the operations of the API {title:?}, named {name}_*.")
        });

        let api = Arc::new(Api { document, operations, service });
        let tools = offered.into_iter().map(|place| {
            let tool = OperationTool::new(api.clone(), place, &self.name, &self.rules, deferred)?;
            Ok(Arc::new(tool) as Arc<dyn Tool>)
        });
        let tools = tools.collect::<Result<_, String>>()?;
        Ok(OpenApiToolset { name: self.name, tools, instructions })
    }
}

impl fmt::Debug for OpenApiToolsetBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenApiToolsetBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
