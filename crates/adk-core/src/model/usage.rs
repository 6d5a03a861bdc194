//! What a response used, and what that cost.

use std::{fmt, ops::AddAssign};

use serde::{Deserialize, Serialize};

/// The tokens that a server reported, and their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All tokens of the request, cached ones included.
    pub input_tokens: u64,
    /// All tokens of the response, reasoning included.
    pub output_tokens: u64,
    /// The input tokens that were read from the provider's cache.
    pub cached_tokens: u64,
    /// The input tokens that were written to the provider's cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The output tokens that were reasoning, where the server counts them apart.
    #[serde(skip_serializing_if = "is_zero")]
    pub reasoning_tokens: u64,
    /// The cost, if it is known. In a sum, this covers the responses whose cost is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

fn is_zero(tokens: &u64) -> bool {
    *tokens == 0
}

impl Usage {
    /// Makes a usage with no cached tokens.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Returns the input and output tokens together.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
        if let Some(more) = other.cost {
            let sum = self.cost.get_or_insert_default();
            sum.billionths = sum.billionths.saturating_add(more.billionths);
        }
    }
}

/// An amount of US dollars, exact to a billionth. In JSON it is a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Dollars", into = "Dollars")]
pub struct Cost {
    billionths: u64,
}

impl Cost {
    /// Makes a cost. A negative amount counts as nothing.
    pub fn from_dollars(dollars: f64) -> Self {
        Self { billionths: (dollars * 1e9).round() as u64 }
    }

    /// Returns the amount in dollars.
    pub fn dollars(self) -> f64 {
        self.billionths as f64 / 1e9
    }
}

/// Shows cents, and as many more places as a small amount needs for three digits.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.billionths.checked_ilog10().map_or(10, |log| log as usize + 1);
        let places = 12usize.saturating_sub(digits).clamp(2, 9);
        let exact = format!("{:.places$}", self.dollars());
        let cents_end = exact.len() - (places - 2);
        write!(f, "${}{}", &exact[..cents_end], exact[cents_end..].trim_end_matches('0'))
    }
}

#[derive(Serialize, Deserialize)]
struct Dollars(f64);

impl From<Dollars> for Cost {
    fn from(dollars: Dollars) -> Self {
        Self::from_dollars(dollars.0)
    }
}

impl From<Cost> for Dollars {
    fn from(cost: Cost) -> Self {
        Self(cost.dollars())
    }
}
