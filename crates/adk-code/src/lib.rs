//! Validation of code requests, and the execute_code tool.
