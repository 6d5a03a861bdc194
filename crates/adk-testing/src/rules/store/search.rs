//! Searching the text of sessions.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use adk_core::{
    Event, EventKind, File, MemoryStore, Message, Part, Role, SessionKey,
    event::{Clarification, Input, Reply},
    model::Finish,
    store::{Commit, Hit, Search},
};
use serde_json::json;

use super::{
    Store,
    samples::{self, assert_says, key, refused, set, write},
};

/// No two have the same time, so a store can tell by its listing which session is the earlier.
fn said(seq: u64, text: &str) -> Arc<Event> {
    static CLOCK: AtomicU64 = AtomicU64::new(1);
    let mut event = samples::said(seq, text);
    Arc::make_mut(&mut event).time_ms = CLOCK.fetch_add(1, Relaxed);
    event
}

/// Makes an event that says nothing, and only dates its session.
fn later(seq: u64) -> Arc<Event> {
    let mut event = Event::new(seq, EventKind::State);
    event.time_ms = said(seq, "").time_ms;
    Arc::new(event)
}

fn replied(seq: u64, text: &str) -> Arc<Event> {
    let reply = Reply::new(Message::assistant(text), Finish::Stop);
    Arc::new(Event::new(seq, EventKind::Reply(reply)))
}

/// Makes a session of each text.
async fn each_alone(store: Store<'_>, texts: &[&str]) {
    for (number, text) in texts.iter().enumerate() {
        write(store, &key(&number.to_string()), &[said(1, text)]).await;
    }
}

async fn texts(store: Store<'_>, search: Search) -> Vec<String> {
    store.search(&search).await.unwrap().into_iter().map(|hit| hit.text).collect()
}

async fn found(store: Store<'_>, query: &str) -> Vec<String> {
    texts(store, Search::new(query)).await
}

pub async fn a_message_is_found_as_soon_as_it_is_stored(a: Store<'_>, b: Store<'_>) {
    let writer = a.open(&key("s")).await.unwrap();
    let reply = replied(2, "The ferry leaves at noon.");
    writer.append(&[set(1, json!({"k": "ferry"})), reply.clone()], Commit::Written).await.unwrap();
    refused!(writer.append(&[said(9, "A ferry that is refused.")], Commit::Written).await, Invalid);

    let mut hits = json!(b.search(&Search::new("ferry")).await.unwrap());
    assert!(hits[0].as_object_mut().unwrap().remove("score").unwrap().as_f64().unwrap() > 0.0);
    let hit = json!({
        "app": "app", "user": "ann", "session": "s", "seq": 2, "time_ms": reply.time_ms,
        "role": "assistant", "text": "The ferry leaves at noon.",
    });
    assert_eq!(hits, json!([hit]));
}

pub async fn a_search_stays_within_its_app_user_and_session(a: Store<'_>, b: Store<'_>) {
    let names = ["ann", "Ann", "ann ", "änn", "ann bo", "%", "' OR '1'='1", &"ü".repeat(128)];
    for name in names {
        for (app, user, id) in [(name, "-", "-"), ("-", name, "-"), ("-", "-", name)] {
            let events = [said(1, &format!("secret <{app}|{user}|{id}>"))];
            write(a, &SessionKey::new(app, user, id), &events).await;
        }
    }
    let secret = || Search::new("secret");
    for name in names {
        assert_eq!(texts(b, secret().app(name)).await, [format!("secret <{name}|-|->")]);
        assert_eq!(texts(b, secret().user(name)).await, [format!("secret <-|{name}|->")]);
        assert_eq!(texts(b, secret().session(name)).await, [format!("secret <-|-|{name}>")]);
        assert!(texts(b, secret().app(name).user(name)).await.is_empty());
    }
    for nobody in ["", "an", "ann\0", &"x".repeat(100_000)] {
        assert!(texts(b, secret().user(nobody)).await.is_empty());
    }
    assert_eq!(texts(b, secret().limit(1000)).await.len(), names.len() * 3);
}

pub async fn other_users_change_neither_hits_nor_scores(a: Store<'_>, b: Store<'_>) {
    each_alone(a, &["A red kite.", "A red door, and a long hall behind it."]).await;
    let search = Search::new("red kite").app("app").user("ann");
    let before = b.search(&search).await.unwrap();
    let many: Vec<_> = (1..=600).map(|seq| said(seq, "kite kite red")).collect();
    write(a, &SessionKey::new("app", "bo", "s"), &many).await;
    assert_eq!((before.len(), &before), (2, &b.search(&search).await.unwrap()));
}

pub async fn any_query_is_plain_text(a: Store<'_>, b: Store<'_>) {
    let cases: [(&str, &[&str]); 14] = [
        (
            "She said \"quince\" twice.",
            &["\"quince", "quince\"*", "-quince", "(quince:* & !x) | '"],
        ),
        ("NEAR AND NOT OR", &["NEAR(", "AND", "NOT", "OR OR", "terms:near", "{near}^"]),
        ("Zoë's CAFÉ in Łódź", &["zoe", "Cafe\u{301}", "lodz", "ＣＡＦＥ"]),
        ("Die Straße nach Tromsø", &["STRASSE", "tromso"]),
        ("我下个月要去北京出差。", &["北京", "出差", "京", "我什么时候去北京？"]),
        ("家里养了一只猫", &["猫", "我的猫", "猫の名前", "我的猫叫什么名字"]),
        ("東京でラーメンを食べた", &["ラーメン", "ﾗｰﾒﾝ"]),
        ("서울에서 만나요", &["서울"]),
        ("ฉันชอบกาแฟมาก", &["กาแฟ"]),
        ("Привет, мир! नमस्ते दुनिया", &["ПРИВЕТ", "दुनिया"]),
        ("nul\0byte \\back 'tick' 100%", &["nul\0", "\\back\\", "'tick", "100%"]),
        (
            "We bought bicycles for the children, and a ferry.",
            &["buy", "bicycle", "a child's", "ferries"],
        ),
        ("Mail jo@example.org re INV-20417 🎉", &["jo@example.org", "inv-20417", "20417", "🎉"]),
        (&"long".repeat(100), &[&"long".repeat(100)]),
    ];
    each_alone(a, &cases.map(|(text, _)| text)).await;
    // These push the cases out of any list of recent passages, and into the index proper.
    for filler in [0, 600] {
        let events: Vec<_> = (1..=filler).map(|seq| said(seq, "filler")).collect();
        write(a, &key("filler"), &events).await;
        for (text, queries) in cases {
            for query in queries {
                assert_eq!(found(b, query).await.first().map(|s| &**s), Some(text), "{query}");
            }
        }
    }
    for nothing in ["", " ", "\0", "\"", "*", "%", "\\", "§", "南京", "';DROP TABLE events;--"] {
        assert_eq!(found(b, nothing).await, [""; 0], "{nothing:?}");
    }
    let huge: String = (0..200_000).map(|number| format!("é{number}x ")).collect();
    assert_eq!(found(b, &format!("{huge} quince")).await, [cases[0].0]);
    assert_says(refused!(b.search(&Search::new("x").limit(1001)).await, Invalid), "1000");
    assert!(texts(b, Search::new("quince").limit(0)).await.is_empty());
}

pub async fn rare_words_count_most_and_stop_words_not_at_all(a: Store<'_>, b: Store<'_>) {
    let all =
        ["A heron.", "A garden.", "The garden gate.", "A heron in the garden.", "What was it?"];
    each_alone(a, &all).await;
    let hits = found(b, "What was the heron in the garden?").await;
    assert_eq!(hits, [all[3], all[0], all[1], all[2]]);
    assert_eq!(found(b, "what was it").await, [all[4]]);
}

pub async fn an_answer_is_found_by_the_words_of_its_question(a: Store<'_>, b: Store<'_>) {
    write(a, &key("before"), &[said(1, "Unrelated.")]).await;
    write(a, &key("s"), &[replied(1, "When is your birthday?")]).await;
    write(a, &key("after"), &[said(1, "Unrelated.")]).await;
    write(a, &key("s"), &[set(2, json!({"k": 1})), said(3, "The third of March.")]).await;
    write(a, &key("s"), &[replied(4, "Noted.")]).await;
    assert_eq!(found(b, "birthday").await, ["When is your birthday?", "The third of March."]);
}

pub async fn a_long_message_is_one_hit_on_its_best_passage(a: Store<'_>, b: Store<'_>) {
    let rows = "row,één,otter\n".repeat(2_000);
    write(a, &key("s"), &[said(1, &format!("{rows}last,otter,walrus\n{rows}"))]).await;
    let hits = found(b, "otter walrus").await;
    assert!(hits.len() == 1 && hits[0].len() <= 2_000, "{hits:?}");
    assert_says(&hits[0], "last,otter,walrus");
}

pub async fn neither_a_long_message_nor_skipped_ones_hide_an_older_one(a: Store<'_>, b: Store<'_>) {
    let note = "The timeout came from the proxy.";
    write(a, &key("note"), &[said(1, note)]).await;
    let line = format!("timeout{}\n", " ".repeat(1_500));
    write(a, &key("log"), &[said(1, &line.repeat(600))]).await;
    assert_eq!(found(b, "timeout").await, ["timeout", note]);

    let many: Vec<_> = (1..=600).map(|seq| said(seq, "proxy")).collect();
    write(a, &key("current"), &many).await;
    assert_eq!(texts(b, Search::new("proxy").skip(key("current"), 1)).await, [note]);
}

pub async fn only_the_conversation_is_searchable(a: Store<'_>, b: Store<'_>) {
    let mut withheld = Input::new(Message::user("marker withheld"));
    withheld.withheld = true;
    let mut recalling = Input::new(Message::user("?"));
    recalling.recalled.push("marker recalled".into());
    let mut rejected = Reply::new(Message::assistant("marker rejected"), Finish::Stop);
    rejected.rejected = Some("marker feedback".into());
    let mut delegated = Event::new(5, EventKind::Input(Input::new(Message::user("marker task"))));
    delegated.branch = Some("call".into());
    let events = [
        Event::new(1, EventKind::Input(withheld)),
        Event::new(2, EventKind::Input(recalling)),
        Event::new(3, EventKind::Reply(rejected)),
        Event::new(4, EventKind::Steered(Clarification::new("marker steered"))),
        delegated,
    ];
    write(a, &key("s"), &events.map(Arc::new)).await;
    assert_eq!(found(b, "marker").await, ["marker steered"]);
}

pub async fn an_attachment_is_found_by_its_name(a: Store<'_>, b: Store<'_>) {
    let file = File::new("Tax_return-2025.csv", "a,b").unwrap();
    let message = Message::new(Role::User, [Part::Text("Check this.".into()), Part::File(file)]);
    write(a, &key("s"), &[Event::new(1, EventKind::Input(Input::new(message))).into()]).await;
    assert_eq!(found(b, "tax returns").await, ["Check this.\nTax_return-2025.csv"]);
}

pub async fn copies_of_a_message_are_found_once(a: Store<'_>, b: Store<'_>) {
    let sessions = async |search: Search| -> Vec<String> {
        b.search(&search).await.unwrap().into_iter().map(|hit| hit.session).collect()
    };
    write(a, &key("earlier"), &[said(1, "Plant the tulips.")]).await;
    let shared = said(1, "Plant the tulips.");
    let forks = (0..15).map(|fork| key(&format!("fork {fork}")));
    for key in
        [key("original")].into_iter().chain(forks).chain([SessionKey::new("app", "bo", "bo's")])
    {
        write(a, &key, &[shared.clone(), later(2)]).await;
    }
    let tulips = || Search::new("tulips");

    assert_eq!(sessions(tulips()).await, ["bo's", "original", "earlier"]);
    assert_eq!(sessions(tulips().session("fork 7")).await, ["fork 7"]);
    assert_eq!(sessions(tulips().user("ann").skip(key("fork 7"), 1)).await, ["earlier"]);
    a.delete(&key("original")).await.unwrap();
    assert_eq!(sessions(tulips().user("ann")).await, ["fork 0", "earlier"]);
}

pub async fn deleting_a_session_deletes_its_entries(a: Store<'_>, b: Store<'_>) {
    each_alone(a, &["A lantern that stays."]).await;
    let before = b.search(&Search::new("lantern")).await.unwrap();
    let many: Vec<_> = (1..=600).map(|seq| said(seq, "lantern")).collect();
    write(a, &key("s"), &many).await;
    write(a, &key("s"), &[said(601, "One more lantern.")]).await;
    assert_eq!(found(b, "lantern").await.len(), 10);

    a.delete(&key("s")).await.unwrap();
    assert_eq!(b.search(&Search::new("lantern")).await.unwrap(), before);
    write(a, &key("s"), &[said(1, "A new start.")]).await;
    assert_eq!(found(b, "lantern").await, ["A lantern that stays."]);
}

pub async fn an_old_message_of_common_words_is_found(a: Store<'_>, b: Store<'_>) {
    write(a, &key("old"), &[said(1, "The blue folder.")]).await;
    for word in ["blue", "folder", "shelf"] {
        let many: Vec<_> = (1..=700).map(|seq| said(seq, &format!("{word} {seq}"))).collect();
        write(a, &key(word), &many).await;
    }
    assert_eq!(found(b, "Which shelf has the blue folder?").await[0], "The blue folder.");
}

pub async fn the_hits_are_those_of_the_memory_store(a: Store<'_>, b: Store<'_>) {
    let (mut random, memory) = (fastrand::Rng::with_seed(7), MemoryStore::new());
    let mut words = |most: usize| {
        let count = random.usize(1..most);
        let words = (0..count).map(|_| format!("w{}", 300f64.powf(random.f64()) as u32));
        words.collect::<Vec<_>>().join(" ")
    };
    for session in 0..30 {
        let events: Vec<_> = (1..=50).map(|seq| said(seq, &words(20))).collect();
        write(a, &key(&session.to_string()), &events).await;
        write(&memory, &key(&session.to_string()), &events).await;
    }
    let expected: Store<'_> = &memory;
    for _ in 0..20 {
        let search = Search::new(words(7)).user("ann");
        let hits: Vec<Hit> = b.search(&search).await.unwrap();
        assert!(!hits.is_empty() && hits == expected.search(&search).await.unwrap(), "{search:?}");
    }
}
