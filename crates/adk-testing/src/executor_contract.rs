//! Makes a test of each rule for executors.

/// Makes a module with a test for each rule of [`CodeExecutor`](adk_core::code::CodeExecutor), for
/// an executor that runs Python.
///
/// ```
/// # fn my_executor() -> std::sync::Arc<dyn adk_core::code::CodeExecutor> { unreachable!() }
/// adk_testing::executor_contract!(mine, &*my_executor());
/// # fn main() {}
/// ```
///
/// The second argument refers to a new executor that was granted no network, mount or variable.
/// It is evaluated for each test, and may use `.await`. An attribute before the name, such as
/// `#[ignore]`, goes on each test.
///
/// What an executor cannot do, it leaves out of its
/// [capabilities](adk_core::code::BackendCapabilities). The tests then check that it refuses that.
#[macro_export]
macro_rules! executor_contract {
    ($(#[$attribute:meta])* $name:ident, $executor:expr $(,)?) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            $crate::__executor_rules! { [$(#[$attribute])*] $executor;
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
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __executor_rules {
    (@one [$($attribute:tt)*] $executor:expr; $rule:ident) => {
        #[test]
        $($attribute)*
        fn $rule() {
            $crate::rules::block_on(async {
                $crate::rules::judge(
                    "CodeExecutor",
                    stringify!($rule),
                    $crate::rules::executor::$rule($executor),
                )
                .await;
            });
        }
    };
    ($attributes:tt $executor:expr; $($rule:ident)*) => {
        $($crate::__executor_rules!(@one $attributes $executor; $rule);)*
    };
}
