//! The worker for programs that give its path to `Worker::at`.

use std::process::ExitCode;

fn main() -> ExitCode {
    adk_monty::run_worker_if_requested();
    eprintln!("This program runs Python for a host that starts it. It has no use by itself.");
    ExitCode::from(2)
}
