//! Export, import and pruning, with each of the kit's stores.

mod files;
mod moving;
mod pruning;

use adk_core::MemoryStore;
use adk_session::SqliteStore;

use crate::postgres::Database;

macro_rules! in_every_store {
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

in_every_store! {
    files: [
        an_export_carries_files_and_an_import_checks_them,
        damaged_bytes_are_noticed_and_the_rest_still_moves,
    ]
    moving: [
        values_with_any_keys_are_moved_as_they_are,
        an_unknown_event_is_imported_and_exported_as_it_is_and_stops_its_writer,
        unknown_fields_are_kept_and_stop_nothing,
        imported_calls_keep_their_keys_and_new_calls_share_none,
        an_imported_session_is_searchable,
    ]
    pruning: [pruning_spares_what_is_new_or_still_open]
}
