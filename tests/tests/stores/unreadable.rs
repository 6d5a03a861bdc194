//! Rows that a newer release wrote, or that are damaged, put into both databases by plain SQL.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, MemoryStore, ScriptedModel, SessionStore, ToolCall, ToolResult,
    event::{CallStatus, Receipt, Topic, Window},
    store::{Query, SessionFilter},
};
use adk_runner::Agent;
use adk_session::SqliteStore;
use adk_testing::rules::store::samples::{UNKNOWN, line};

use crate::{assert_says, exported, key, load, log, postgres::Database, refused, said, write};

enum Place {
    Sqlite(tempfile::TempDir),
    Postgres(Database),
}

impl Place {
    fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    async fn store(&self) -> Arc<dyn SessionStore> {
        match self {
            Self::Sqlite(folder) => {
                Arc::new(SqliteStore::open(folder.path().join("db")).await.unwrap())
            }
            Self::Postgres(database) => Arc::new(database.store().await),
        }
    }

    /// Runs SQL in which `$id` stands for the row of the session `name`.
    async fn run(&self, name: &str, sql: &str) {
        let sql = sql.replace("$id", &format!("(SELECT id FROM sessions WHERE name = '{name}')"));
        match self {
            Self::Sqlite(folder) => {
                let file = rusqlite::Connection::open(folder.path().join("db")).unwrap();
                file.execute_batch(&sql).unwrap();
            }
            Self::Postgres(database) => {
                database.run(&format!("SET search_path = adk; {sql}")).await
            }
        }
    }

    async fn change_first(&self, name: &str, body: &str) {
        self.run(
            name,
            &format!("UPDATE events SET body = '{body}' WHERE session = $id AND seq = 1"),
        )
        .await;
    }
}

macro_rules! in_both_databases {
    ($($case:ident),* $(,)?) => {
        $(mod $case {
            use super::*;

            #[tokio::test]
            async fn sqlite() {
                $case(Place::sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                $case(Place::Postgres(Database::new().await)).await;
            }
        })*
    };
}

in_both_databases![
    an_unknown_event_before_the_window_stops_only_the_runs_of_its_session,
    an_unknown_event_is_found_however_it_got_there,
    a_damaged_row_is_shown_and_exported_and_stops_its_writer,
    a_release_that_can_read_an_imported_event_indexes_it,
];

async fn an_unknown_event_before_the_window_stops_only_the_runs_of_its_session(place: Place) {
    let (store, model) = (place.store().await, ScriptedModel::new().say("Yes."));
    let agent = Agent::builder(model.clone()).name("app").store(store.clone()).build().unwrap();
    let window = Arc::new(Event::new(3, EventKind::Window(Window::new(2, None))));
    for (number, (fields, word)) in UNKNOWN.into_iter().enumerate() {
        let (name, event) = (number.to_string(), line(1, fields));
        write(&store, &key(&name), &[said(1, "Old."), said(2, "New."), window.clone()]).await;
        place.change_first(&name, &event).await;

        let error = agent.session(&name).user("ann").run("Go on.").await.unwrap_err();

        for words in [&key(&name).to_string(), "event 1", word, "newer version"] {
            assert_says(&error, words);
        }
        assert_eq!(log(&store, &key(&name)).await.len(), 3);
        assert_eq!(exported(&store, &key(&name)).await.lines().nth(1), Some(&*event));
    }
    assert!(model.requests().is_empty());
    assert_eq!(agent.session("plain").run("Well?").await.unwrap().text, "Yes.");
    assert_eq!(store.list(&SessionFilter::default()).await.unwrap().len(), UNKNOWN.len() + 1);
}

async fn an_unknown_event_is_found_however_it_got_there(place: Place) {
    let store = place.store().await;
    let row = |seq| {
        format!("INTO events VALUES ($id, {seq}, false, NULL, '{}')", line(seq, UNKNOWN[0].0))
    };
    let added = format!("INSERT {}", row(601));
    let counted = format!("{added}; UPDATE sessions SET events = 601 WHERE id = $id");
    let mut ways = vec![
        format!("DELETE FROM events WHERE session = $id AND seq = 599; INSERT {}", row(599)),
        // This is what a newer release of the same format version leaves.
        format!("{counted}; UPDATE sessions SET checked = 601, checked_by = 'x' WHERE id = $id"),
        counted,
        added,
    ];
    if let Place::Sqlite(_) = place {
        ways.push(format!("REPLACE {}", row(2)));
    }
    let events: Vec<_> = (1..=600).map(|seq| said(seq, "Hello.")).collect();
    for (number, sql) in ways.iter().enumerate() {
        let name = number.to_string();
        write(&store, &key(&name), &events).await;
        place.run(&name, sql).await;
        for _ in 0..2 {
            assert_says(refused!(store.open(&key(&name)).await, Incompatible), "teleported");
        }
    }
}

async fn a_damaged_row_is_shown_and_exported_and_stops_its_writer(place: Place) {
    let store = place.store().await;
    let misplaced = line(9, r#""type":"resumed""#);
    for (number, body) in ["", r#"{"seq":1,"ty"#, "[1]", "a\nb", &misplaced].iter().enumerate() {
        let name = number.to_string();
        let events = [said(1, "Lost."), said(2, "Whole.")];
        write(&store, &key(&name), &events).await;
        place.change_first(&name, body).await;

        let copy = MemoryStore::new();
        assert!(load(&copy, exported(&store, &key(&name)).await).await.unwrap().is_complete());
        for store in [&*store, &copy] {
            let read = log(store, &key(&name)).await;
            let shown =
                serde_json::json!({"seq": 1, "time_ms": 0, "type": "damaged", "text": body});
            assert_eq!((serde_json::json!(read[0]), &read[1]), (shown, &events[1]));
            assert_says(refused!(store.open(&key(&name)).await, Incompatible), "damaged");
        }

        place.change_first(&name, &events[0].to_json().unwrap()).await;
        write(&store, &key(&name), &[said(3, "Mended.")]).await;
    }
}

async fn a_release_that_can_read_an_imported_event_indexes_it(place: Place) {
    let store = place.store().await;
    let result = ToolResult::error(&ToolCall::new("c", "send", "{}"), "lost");
    let mut receipt = Receipt::new(CallStatus::Interrupted, result);
    receipt.uncertain = true;
    let events = [Arc::new(Event::new(1, EventKind::Receipt(receipt)))];
    write(&store, &key("s"), &events).await;
    place.run("s", "UPDATE events SET topic = NULL; UPDATE sessions SET checked_by = 'x'").await;

    let _writer = store.open(&key("s")).await.unwrap();

    assert_eq!(store.read(&key("s"), Query::topic(Topic::doubts())).await.unwrap(), events);
}

#[tokio::test]
async fn bytes_that_are_no_text_fail_no_listing() {
    let place = Place::sqlite();
    let store = place.store().await;
    for name in ["body", "name", "keys"] {
        write(&store, &key(name), &[said(1, "Hello.")]).await;
    }
    place.run("body", "UPDATE events SET body = CAST(x'61ff' AS text) WHERE session = $id").await;
    place.run("name", "UPDATE sessions SET name = CAST(x'ff' AS text) WHERE id = $id").await;
    place.run("keys", "UPDATE sessions SET imported_keys = '{' WHERE id = $id").await;

    assert_eq!(store.list(&SessionFilter::default()).await.unwrap().len(), 2);
    assert_eq!(serde_json::json!(log(&store, &key("body")).await[0])["text"], r"a\xff");
    refused!(store.open(&key("keys")).await, Incompatible);
}
