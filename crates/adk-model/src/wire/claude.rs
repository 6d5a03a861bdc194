//! What a Claude model's name says of it, on any route. A name that says nothing is taken for a
//! recent model that accepts everything, and its server's refusals correct that.

/// A model's generation, such as `(4, 6)`.
pub(super) fn version(model: &str) -> Option<(u8, u8)> {
    let (_, rest) = model.split_once("claude-")?;
    // A date is too long to be taken for a version.
    let mut numbers = rest.split(['-', '.', '@', ':']).filter_map(|word| word.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}

/// Tells whether the model is older than efforts, and thinks within a budget of tokens.
pub(super) fn needs_budget(model: &str) -> bool {
    version(model).is_some_and(|version| version < (4, 6))
}

/// Tells whether the model thinks unless it is told not to.
pub(super) fn thinks_unasked(model: &str) -> bool {
    version(model) >= Some((5, 0))
}
