//! What every store promises. Each case gets two handles on one new database, which share nothing
//! else if the store can be shared between processes.

mod due;
mod events;
mod files;
mod forks;
mod moving;
mod pages;
mod search;
mod state;
mod writers;

use adk_core::{MemoryStore, SessionStore};
use adk_session::SqliteStore;

use crate::postgres::Database;

type Store<'a> = &'a dyn SessionStore;

macro_rules! contract {
    ($($module:ident: [$($case:ident),* $(,)?])*) => {
        mod memory {
            use super::*;
            $($(
                #[tokio::test]
                async fn $case() {
                    let store = MemoryStore::new();
                    $module::$case(&store, &store.clone()).await;
                }
            )*)*
        }

        mod sqlite {
            use super::*;
            $($(
                #[tokio::test]
                async fn $case() {
                    let folder = tempfile::tempdir().unwrap();
                    let open = async || SqliteStore::open(folder.path().join("db")).await.unwrap();
                    $module::$case(&open().await, &open().await).await;
                }
            )*)*
        }

        mod postgres {
            use super::*;
            $($(
                #[tokio::test]
                #[ignore = "needs PostgreSQL"]
                async fn $case() {
                    let database = Database::new().await;
                    $module::$case(&database.store().await, &database.store().await).await;
                }
            )*)*
        }
    };
}

contract! {
    due: [
        what_is_due_follows_from_the_log,
        due_sessions_come_oldest_first_and_only_for_their_app,
        a_session_is_not_due_while_it_has_a_writer,
        racing_workers_get_each_session_once,
        a_queue_keeps_its_order_and_outlives_writers,
        a_queue_waits_for_a_turn_that_is_to_go_on,
        a_queue_is_bounded,
    ]
    events: [
        events_read_back_as_they_were_written,
        any_text_survives_wherever_it_is_put,
        queries_select_page_and_reverse,
        an_append_that_breaks_the_sequence_stores_nothing,
        what_could_not_be_read_back_is_not_stored,
        a_large_event_survives,
        a_missing_session_is_not_found_and_not_made,
        unusable_names_are_refused,
        sessions_are_listed_newest_first_and_filtered,
        checkpoints_are_replaced_and_belong_to_one_session,
    ]
    files: [
        bytes_belong_to_one_session_and_go_with_it,
        bytes_that_were_cut_off_are_stored_again,
        an_export_carries_files_and_an_import_checks_them,
        damaged_bytes_are_noticed_and_the_rest_still_moves,
    ]
    forks: [a_fork_keeps_its_files_doubts_and_keys_when_its_source_is_gone]
    moving: [
        no_key_of_a_value_has_a_special_meaning,
        an_unknown_event_is_imported_and_exported_as_it_is_and_stops_its_writer,
        unknown_fields_are_kept_and_stop_nothing,
        imported_calls_keep_their_keys_and_new_calls_share_none,
    ]
    pages: [
        pages_add_up_to_the_listing,
        a_page_selects_by_standing_and_by_name,
        only_what_has_not_changed_since_it_was_listed_is_deleted,
        pruning_spares_what_is_new_or_still_open,
    ]
    search: [
        a_message_is_found_as_soon_as_it_is_stored,
        a_search_stays_within_its_app_user_and_session,
        other_users_change_neither_hits_nor_scores,
        any_query_is_plain_text,
        rare_words_count_most_and_stop_words_not_at_all,
        an_answer_is_found_by_the_words_of_its_question,
        a_long_message_is_one_hit_on_its_best_passage,
        neither_a_long_message_nor_skipped_ones_hide_an_older_one,
        only_the_conversation_is_searchable,
        an_attachment_is_found_by_its_name,
        copies_of_a_message_are_found_once,
        deleting_a_session_deletes_its_entries,
        an_imported_session_is_searchable,
        an_old_message_of_common_words_is_found,
        every_store_gives_the_same_hits,
    ]
    state: [
        state_is_shared_by_its_scope,
        the_last_write_of_a_key_wins,
        deleting_removes_the_session_and_keeps_shared_state,
        writers_of_shared_keys_do_not_block_each_other,
    ]
    writers: [
        a_second_writer_is_refused_and_harms_nothing,
        a_closed_writer_frees_the_session_for_all,
        a_dropped_writer_frees_the_session,
        an_abandoned_open_frees_the_session,
        one_of_many_racing_writers_wins,
        signals_arrive_once_and_in_order,
        signals_need_a_writer_and_do_not_outlive_it,
        an_inbox_is_bounded_and_loses_nothing_that_it_took,
    ]
}
