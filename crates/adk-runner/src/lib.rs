//! The loop between a model and its tools, its gate and its policies.
