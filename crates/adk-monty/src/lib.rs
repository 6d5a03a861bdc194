//! Embedded Python executors on the Monty interpreter.
