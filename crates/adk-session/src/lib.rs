//! Durable session stores.
