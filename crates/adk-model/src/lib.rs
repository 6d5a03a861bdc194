//! Model routes over HTTP.
