//! One contract, run against every executor.
//!
//! To add an executor, give it a function in `subjects` and a line at the end of this file.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod contract;
mod subjects;

macro_rules! suite {
    ($subject:ident $(, #[$attribute:meta])?) => {
        suite!(@each $subject [$(#[$attribute])?]
            output_is_intact
            standard_error_is_kept_apart_and_cut
            an_exception_is_a_result_that_keeps_earlier_output
            a_syntax_error_is_a_result
            output_is_cut_at_its_limit_between_characters
            an_endless_loop_times_out_and_the_executor_goes_on
            a_dropped_request_leaves_the_executor_usable
            memory_is_limited_or_the_request_is_refused
            state_is_kept_exactly_if_claimed_and_a_restart_clears_it
            concurrent_requests_get_their_own_results
            every_part_of_a_request_is_honoured_or_refused
            the_sessions_files_are_the_working_folder_if_that_is_claimed
            more_than_was_granted_is_refused
            the_hosts_files_and_variables_are_out_of_reach
        );
    };
    (@each $subject:ident $attributes:tt $($case:ident)*) => {
        mod $subject {
            $(suite!(@one $subject $attributes $case);)*
        }
    };
    (@one $subject:ident [$($attribute:tt)*] $case:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $case() {
            crate::contract::$case(&*crate::subjects::$subject().executor).await;
        }
    };
}

suite!(monty_repl_in_process);
suite!(monty_one_shot_in_process);
suite!(monty_repl_in_a_worker);
suite!(monty_one_shot_in_a_worker);
#[cfg(target_os = "linux")]
suite!(bubblewrap, #[ignore = "needs bubblewrap and Python"]);
#[cfg(target_os = "linux")]
suite!(cpython_repl, #[ignore = "needs bubblewrap and Python"]);
#[cfg(target_os = "linux")]
suite!(remote, #[ignore = "needs bubblewrap and Python"]);
