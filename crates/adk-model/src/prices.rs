//! What a model's tokens cost.

use adk_core::model::{Cost, Usage};

/// A model's prices, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Prices {
    input: f64,
    output: f64,
    cached: f64,
    cache_write: f64,
}

impl Prices {
    /// Sets the prices of input and of output, which includes reasoning.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cached: input, cache_write: input }
    }

    /// Sets the price of input that is read from the cache. The default is that of other input.
    pub fn cached(self, price: f64) -> Self {
        Self { cached: price, ..self }
    }

    /// Sets the price of input that is written to the cache. The default is that of other input.
    pub fn cache_write(self, price: f64) -> Self {
        Self { cache_write: price, ..self }
    }

    pub(crate) fn are_valid(&self) -> bool {
        let all = [self.input, self.output, self.cached, self.cache_write];
        all.iter().all(|price| price.is_finite() && *price >= 0.0)
    }

    pub(crate) fn cost(&self, usage: &Usage) -> Cost {
        let through_cache = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        let millionths = usage.input_tokens.saturating_sub(through_cache) as f64 * self.input
            + usage.cached_tokens as f64 * self.cached
            + usage.cache_write_tokens as f64 * self.cache_write
            + usage.output_tokens as f64 * self.output;
        Cost::from_dollars(millionths / 1e6)
    }
}
