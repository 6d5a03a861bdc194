//! The routes as a list, so that one check can run on each.

use adk_model::{Route, RouteBuilder};

/// One of the routes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// [`Route::local`].
    Local,
    /// [`Route::litellm`].
    LiteLlm,
    /// [`Route::anthropic`].
    Anthropic,
    /// [`Route::gemini`].
    Gemini,
    /// [`Route::responses`].
    Responses,
}

impl Kind {
    /// Every route.
    pub const ALL: [Self; 5] =
        [Self::Local, Self::LiteLlm, Self::Anthropic, Self::Gemini, Self::Responses];
    /// The routes that speak chat completions.
    pub const CHAT: [Self; 2] = [Self::Local, Self::LiteLlm];

    /// Starts a route to `url`, never to a provider's own address.
    pub fn builder(self, url: &str, model: &str) -> RouteBuilder {
        match self {
            Self::Local => Route::local(url, model),
            Self::LiteLlm => Route::litellm(url, model),
            Self::Responses => Route::responses(url, model),
            Self::Anthropic => Route::anthropic(model).base_url(url),
            Self::Gemini => Route::gemini(model).base_url(url),
        }
    }
}
