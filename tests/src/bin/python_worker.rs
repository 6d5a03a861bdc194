//! The Python worker of this package's tests, which have no `main` of their own to serve as one.

fn main() {
    adk_monty::run_worker_if_requested();
}
