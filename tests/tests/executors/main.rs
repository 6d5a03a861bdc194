//! One contract, run against every executor.
//!
//! To add an executor, give it a function in `subjects` and a line at the end of this file.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod subjects;

use adk_testing::executor_contract;

executor_contract!(monty_repl_in_process, &*subjects::monty_repl_in_process().executor);
executor_contract!(monty_one_shot_in_process, &*subjects::monty_one_shot_in_process().executor);
executor_contract!(monty_repl_in_a_worker, &*subjects::monty_repl_in_a_worker().executor);
executor_contract!(monty_one_shot_in_a_worker, &*subjects::monty_one_shot_in_a_worker().executor);
#[cfg(target_os = "linux")]
executor_contract!(
    #[ignore = "needs bubblewrap and Python"]
    bubblewrap,
    &*subjects::bubblewrap().executor
);
#[cfg(target_os = "linux")]
executor_contract!(
    #[ignore = "needs bubblewrap and Python"]
    cpython_repl,
    &*subjects::cpython_repl().executor
);
#[cfg(target_os = "linux")]
executor_contract!(
    #[ignore = "needs bubblewrap and Python"]
    remote,
    &*subjects::remote().executor
);
