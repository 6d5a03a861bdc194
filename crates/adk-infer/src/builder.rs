//! The model's settings, and their defaults from the environment.

use std::{fmt, path::PathBuf, sync::Arc};

use adk_core::ModelError;

use crate::{EmbeddedModel, Progress, Quantisation, Result, hub::Repository, progress::Callback};

/// The model that runs when no other is named.
pub const DEFAULT_REPOSITORY: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// With the default model, this much context keeps the process under 3 GB.
const DEFAULT_CONTEXT: usize = 4096;
const MIN_CONTEXT: usize = 64;

/// The settings of an [`EmbeddedModel`].
#[derive(Clone, Default)]
#[must_use]
pub struct EmbeddedModelBuilder {
    repository: Option<String>,
    folder: Option<PathBuf>,
    quantisation: Quantisation,
    context: Option<usize>,
    home: Option<PathBuf>,
    endpoint: Option<String>,
    token: Option<String>,
    offline: Option<bool>,
    progress: Option<Callback>,
}

/// Settings that have been checked and completed.
pub(crate) struct Options {
    pub name: String,
    pub source: Source,
    pub quantisation: Quantisation,
    pub context: usize,
    /// The folder for quantised weights.
    pub assets: PathBuf,
    pub progress: Callback,
}

pub(crate) enum Source {
    Repository(Box<Repository>),
    Folder(PathBuf),
}

impl EmbeddedModelBuilder {
    /// Runs a Hugging Face repository, named as `owner/name`, instead of [`DEFAULT_REPOSITORY`].
    pub fn repository(self, name: impl Into<String>) -> Self {
        Self { repository: Some(name.into()), folder: None, ..self }
    }

    /// Runs the `config.json`, `tokenizer.json` and `model.safetensors` of a local folder. Nothing
    /// is downloaded, and nothing is written to the folder.
    pub fn folder(self, path: impl Into<PathBuf>) -> Self {
        Self { folder: Some(path.into()), repository: None, ..self }
    }

    /// Sets how the weights are rounded.
    pub fn quantisation(self, quantisation: Quantisation) -> Self {
        Self { quantisation, ..self }
    }

    /// Sets the most tokens of a request. The default is 3,584, and up to 512 more are kept for the
    /// response. The model's own context applies if it is smaller.
    pub fn input_token_limit(self, tokens: u64) -> Self {
        Self { context: Some(crate::chat::context_for(tokens)), ..self }
    }

    /// Keeps downloads and quantised weights under this folder instead of `HF_HOME`.
    pub fn cache(self, path: impl Into<PathBuf>) -> Self {
        Self { home: Some(path.into()), ..self }
    }

    /// Downloads from this server instead of `HF_ENDPOINT`. It is sent neither `HF_TOKEN` nor
    /// the token of `hf auth login`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets the access token for a private repository, instead of `HF_TOKEN` or the token of
    /// `hf auth login`.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Sets whether a model that is not in the cache is an error, instead of `HF_HUB_OFFLINE`.
    pub fn offline(self, offline: bool) -> Self {
        Self { offline: Some(offline), ..self }
    }

    /// Calls `callback`, on another thread, at each step of getting the model ready.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(callback)), ..self }
    }

    /// Checks the settings. It touches neither the disk nor the network.
    pub fn build(self) -> Result<EmbeddedModel, ModelError> {
        self.resolve(&|name| std::env::var(name).ok()).map(EmbeddedModel::new)
    }

    fn resolve(self, environment: &dyn Fn(&str) -> Option<String>) -> Result<Options> {
        let variable = |name: &str| environment(name).filter(|value| !value.trim().is_empty());
        let path = |name: &str| variable(name).map(expand_home);
        let is_on = |name: &str| {
            matches!(
                &*variable(name).unwrap_or_default().to_lowercase(),
                "1" | "on" | "true" | "yes"
            )
        };
        let context = self.context.unwrap_or(DEFAULT_CONTEXT);
        if context < MIN_CONTEXT {
            return Err(ModelError::Config(format!(
                "a context of {context} tokens is too small; the least is {MIN_CONTEXT}"
            )));
        }
        let cache = |own_variable: &str, name: &str| match &self.home {
            Some(home) => Ok(home.join(name)),
            None => standard_path(&path, own_variable, name),
        };
        let assets = cache("HF_ASSETS_CACHE", "assets")?.join("adk");
        let (name, source) = match self.folder {
            Some(folder) => (folder.display().to_string(), Source::Folder(folder)),
            None => {
                let name = self.repository.unwrap_or_else(|| DEFAULT_REPOSITORY.into());
                let may_find_token = self.endpoint.is_none();
                let token = self.token.or(variable("HF_TOKEN").filter(|_| may_find_token));
                let endpoint = self.endpoint.or_else(|| variable("HF_ENDPOINT"));
                let mut repository = Repository::new(
                    &name,
                    cache("HF_HUB_CACHE", "hub")?,
                    endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT),
                    token.as_deref(),
                    self.offline.unwrap_or(is_on("HF_HUB_OFFLINE")),
                )?;
                if token.is_none() && may_find_token && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
                    repository.token_file = standard_path(&path, "HF_TOKEN_PATH", "token").ok();
                }
                (name, Source::Repository(Box::new(repository)))
            }
        };
        let progress = self.progress.unwrap_or_else(|| Arc::new(drop));
        Ok(Options { name, source, quantisation: self.quantisation, context, assets, progress })
    }
}

/// Finds a cache or the token by the rules that Hugging Face's own clients follow on every system.
fn standard_path(
    variable: &dyn Fn(&str) -> Option<PathBuf>,
    own_variable: &str,
    name: &str,
) -> Result<PathBuf> {
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let home = variable("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
    variable(own_variable).or_else(|| Some(home?.join(name))).ok_or_else(|| {
        ModelError::Config("there is no home directory to keep the model in; set HF_HOME".into())
    })
}

fn expand_home(path: String) -> PathBuf {
    let path = PathBuf::from(path);
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}

impl fmt::Debug for EmbeddedModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddedModelBuilder")
            .field("repository", &self.repository)
            .field("folder", &self.folder)
            .field("quantisation", &self.quantisation)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn resolve(builder: EmbeddedModelBuilder, variables: &[(&str, &str)]) -> (Repository, PathBuf) {
        let find = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
        match builder.resolve(&find).unwrap() {
            Options { source: Source::Repository(repository), assets, .. } => (*repository, assets),
            _ => panic!("the source is a folder"),
        }
    }

    #[test]
    fn the_most_specific_variable_places_the_cache() {
        let all = [("HF_HUB_CACHE", "/a"), ("HF_HOME", "/b"), ("XDG_CACHE_HOME", "/c")];
        let hub = |variables| resolve(EmbeddedModelBuilder::default(), variables).0.cache;
        assert_eq!(hub(&all), Path::new("/a"));
        assert_eq!(hub(&all[1..]), Path::new("/b/hub"));
        assert_eq!(hub(&all[2..]), Path::new("/c/huggingface/hub"));
        let home = std::env::home_dir().unwrap();
        assert_eq!(hub(&[("HF_HOME", "")]), home.join(".cache/huggingface/hub"));
        assert_eq!(hub(&[("HF_HOME", "~/models")]), home.join("models/hub"));
        assert_eq!(resolve(EmbeddedModelBuilder::default(), &all).1, Path::new("/b/assets/adk"));
    }

    #[test]
    fn the_environments_token_goes_only_to_the_environments_endpoint() {
        let variables =
            [("HF_TOKEN", "t"), ("HF_ENDPOINT", "https://a.test/"), ("HF_HUB_OFFLINE", "TRUE")];
        let (ambient, _) = resolve(EmbeddedModelBuilder::default(), &variables);
        assert_eq!(ambient.endpoint.as_str(), "https://a.test/");
        assert!(ambient.authorization.is_some() && ambient.offline);
        let (named, _) =
            resolve(EmbeddedModelBuilder::default().endpoint("https://b.test"), &variables);
        assert!(named.authorization.is_none());
    }

    #[test]
    fn the_token_of_a_login_is_looked_for_only_when_no_other_is_given() {
        let new = EmbeddedModelBuilder::default;
        let file = |builder, more: &[_]| {
            resolve(builder, &[more, &[("HF_HOME", "/b")]].concat()).0.token_file
        };
        assert_eq!(file(new(), &[]), Some("/b/token".into()));
        assert_eq!(file(new().cache("/c"), &[]), Some("/b/token".into()));
        assert_eq!(file(new(), &[("HF_TOKEN_PATH", "/t")]), Some("/t".into()));
        assert_eq!(file(new(), &[("HF_TOKEN", "t")]), None);
        assert_eq!(file(new(), &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]), None);
        assert_eq!(file(new().token("t"), &[]), None);
        assert_eq!(file(new().endpoint("http://127.0.0.1:1"), &[]), None);
    }
}
