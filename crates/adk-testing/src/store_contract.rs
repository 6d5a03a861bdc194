//! Makes a test of each rule for stores.

/// Makes a module with a test for each rule of [`SessionStore`](adk_core::SessionStore) and
/// [`SessionWriter`](adk_core::store::SessionWriter).
///
/// ```
/// use adk_core::MemoryStore;
///
/// adk_testing::store_contract!(memory, store: MemoryStore::new());
/// # fn main() {}
/// ```
///
/// Each test evaluates `store` for a new, empty store. If several processes can share yours, give a
/// new, empty `database` instead, which is dropped after the test, and a way to `connect` to it. The
/// rules are then checked across two connections.
///
/// ```
/// # struct MyStore;
/// # impl MyStore { async fn open(_: &std::path::Path) -> adk_core::MemoryStore { unreachable!() } }
/// adk_testing::store_contract!(
///     #[ignore = "is slow"]
///     mine,
///     database: tempfile::tempdir().unwrap(),
///     connect: async |folder| MyStore::open(folder.path()).await,
///     without: [files, due_sessions],
/// );
/// # fn main() {}
/// ```
///
/// These expressions may use `.await`. An attribute before the name goes on each test. `without`
/// leaves out the rules of abilities that the store lacks:
///
/// | Name | Left out | Checked instead |
/// |---|---|---|
/// | `files` | Chunks, and forks of sessions with files | That files are refused |
/// | `due_sessions` | Queues and claims | That both are refused |
/// | `imported_keys` | The idempotency keys of imported calls | That the store says it has none |
/// | `ranking` | How a search matches words and orders its hits, for a search of your own | |
#[macro_export]
macro_rules! store_contract {
    (
        $(#[$attribute:meta])* $name:ident,
        store: $store:expr
        $(, without: [$($ability:ident),* $(,)?])? $(,)?
    ) => {
        $crate::store_contract!(
            $(#[$attribute])* $name,
            database: ::std::sync::Arc::new($store),
            connect: async |store| ::std::sync::Arc::clone(store),
            without: [$($($ability),*)?],
        );
    };
    (
        $(#[$attribute:meta])* $name:ident,
        database: $database:expr,
        connect: $connect:expr
        $(, without: [$($ability:ident),* $(,)?])? $(,)?
    ) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            #[allow(dead_code)]
            async fn __handles() -> $crate::rules::store::Handles {
                $crate::rules::store::Handles::new($database, $connect).await
            }

            $crate::__store_rules!([$(#[$attribute])*] [true true true true] $($($ability)*)?);
        }
    };
}

/// Turns off the flag of each ability that is left out, and then lists the rules by those flags.
#[doc(hidden)]
#[macro_export]
macro_rules! __store_rules {
    ($attributes:tt [$files:tt $due:tt $keys:tt $ranking:tt] files $($rest:ident)*) => {
        $crate::__store_rules!($attributes [false $due $keys $ranking] $($rest)*);
    };
    ($attributes:tt [$files:tt $due:tt $keys:tt $ranking:tt] due_sessions $($rest:ident)*) => {
        $crate::__store_rules!($attributes [$files false $keys $ranking] $($rest)*);
    };
    ($attributes:tt [$files:tt $due:tt $keys:tt $ranking:tt] imported_keys $($rest:ident)*) => {
        $crate::__store_rules!($attributes [$files $due false $ranking] $($rest)*);
    };
    ($attributes:tt [$files:tt $due:tt $keys:tt $ranking:tt] ranking $($rest:ident)*) => {
        $crate::__store_rules!($attributes [$files $due $keys false] $($rest)*);
    };
    ($attributes:tt $flags:tt $unknown:ident $($rest:ident)*) => {
        compile_error!(concat!(
            "a store can be without files, due_sessions, imported_keys or ranking, but not without ",
            stringify!($unknown),
        ));
    };
    ($attributes:tt [$files:tt $due:tt $keys:tt $ranking:tt]) => {
        $crate::__store_tests! { $attributes
            events if (true) [
                events_read_back_as_they_were_written
                any_text_survives_wherever_it_is_put
                queries_select_page_and_reverse
                an_append_that_breaks_the_sequence_stores_nothing
                what_could_not_be_read_back_is_not_stored
                a_large_event_survives
                a_missing_session_is_not_found_and_not_made
                unusable_names_are_refused
                sessions_are_listed_newest_first_and_filtered
                checkpoints_are_replaced_and_belong_to_one_session
            ]
            state if (true) [
                state_is_shared_by_its_scope
                the_last_write_of_a_key_wins
                deleting_removes_the_session_and_keeps_shared_state
                writers_of_shared_keys_do_not_block_each_other
            ]
            writers if (true) [
                a_second_writer_is_refused_and_harms_nothing
                a_closed_writer_frees_the_session_for_all
                a_dropped_writer_frees_the_session
                an_abandoned_open_frees_the_session
                one_of_many_racing_writers_wins
                signals_arrive_once_and_in_order
                signals_need_a_writer_and_do_not_outlive_it
                an_inbox_is_bounded_and_loses_nothing_that_it_took
            ]
            pages if (true) [
                pages_add_up_to_the_listing
                a_page_selects_by_standing_and_by_name
                a_page_has_what_needs_a_person
                only_what_has_not_changed_since_it_was_listed_is_deleted
            ]
            imports if (true) [
                no_key_of_a_value_has_a_special_meaning
                an_unknown_event_is_kept_as_it_is_and_stops_writers
                unknown_fields_of_an_event_are_kept
            ]
            imports if ($keys) [
                imported_keys_are_replaced_and_go_with_their_session
            ]
            imports if (not($keys)) [
                a_store_without_imported_keys_says_so
            ]
            search if (true) [
                a_message_is_found_as_soon_as_it_is_stored
                a_search_stays_within_its_app_user_and_session
                only_the_conversation_is_searchable
                deleting_a_session_deletes_its_entries
            ]
            search if ($ranking) [
                other_users_change_neither_hits_nor_scores
                any_query_is_plain_text
                rare_words_count_most_and_stop_words_not_at_all
                an_answer_is_found_by_the_words_of_its_question
                a_long_message_is_one_hit_on_its_best_passage
                neither_a_long_message_nor_skipped_ones_hide_an_older_one
                an_attachment_is_found_by_its_name
                copies_of_a_message_are_found_once
                an_old_message_of_common_words_is_found
                the_hits_are_those_of_the_memory_store
            ]
            files if ($files) [
                bytes_belong_to_one_session_and_go_with_it
                bytes_that_were_cut_off_are_stored_again
                a_chunk_replaces_the_one_that_is_there
            ]
            files if (not($files)) [
                a_store_without_files_refuses_them
            ]
            forks if ($files) [
                a_fork_keeps_its_files_doubts_and_keys_when_its_source_is_gone
            ]
            due if ($due) [
                what_is_due_follows_from_the_log
                due_sessions_come_oldest_first_and_only_for_their_app
                a_session_is_not_due_while_it_has_a_writer
                racing_workers_get_each_session_once
                a_queue_keeps_its_order_and_outlives_writers
                a_queue_waits_for_a_turn_that_is_to_go_on
                a_queue_is_bounded
                a_session_with_a_queue_does_not_count_as_unchanged
            ]
            due if (not($due)) [
                a_store_without_due_sessions_refuses_to_queue_or_claim
            ]
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __store_tests {
    (@one [$($attribute:tt)*] ($($condition:tt)*) $module:ident $rule:ident) => {
        #[cfg($($condition)*)]
        #[test]
        $($attribute)*
        fn $rule() {
            $crate::rules::block_on(async {
                let handles = __handles().await;
                let check = $crate::rules::store::$module::$rule(&handles.one, &handles.other);
                $crate::rules::judge("SessionStore", stringify!($rule), check).await;
            });
        }
    };
    ($attributes:tt $($module:ident if $condition:tt [$($rule:ident)*])*) => {
        $($($crate::__store_tests!(@one $attributes $condition $module $rule);)*)*
    };
}
