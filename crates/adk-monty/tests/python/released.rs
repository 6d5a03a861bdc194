//! A session that the first release stored, in which a failure skipped a coroutine's `except`.
//!
//! Its first snippet is in the checkpoint, its second only in the journal, and its third waits for
//! the approval of a mail. The files are never made again.

use std::sync::{Arc, Mutex};

use adk_core::{ToolError, ToolOutput, ToolSpec, async_trait, code::ToolCalls, tool::Journal};
use serde_json::json;

use crate::*;

const RECORDS: &str = include_str!("format-1/records.jsonl");
const CHECKPOINT: &[u8] = include_bytes!("format-1/checkpoint");
const WAITING: &str = "await both()\nawait mail_send(' '.join(log))\nlog";

struct Mail([ToolSpec; 2], Mutex<Vec<Value>>);

#[async_trait]
impl ToolCalls for Mail {
    fn specs(&self) -> &[ToolSpec] {
        &self.0
    }

    async fn call(&self, _: u32, _: &str, arguments: Value) -> Result<ToolOutput, ToolError> {
        self.1.lock().unwrap().push(arguments.clone());
        match arguments["query"].is_number() {
            true => Err(ToolError::failed("a query is text")),
            false => Ok(ToolOutput::new("[]")),
        }
    }
}

/// Returns the journal, with each record at its position, and the id of the call that waits.
async fn stored_journal() -> (MemoryJournal, String) {
    let (journal, mut call) = (MemoryJournal::new(), String::new());
    for line in RECORDS.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let gap = json!({"version": 1, "progress": {"exchanges": []}});
        while journal.append(gap.clone()).await.unwrap() + 1 < record["seq"].as_u64().unwrap() {}
        call = record["call"].as_str().unwrap().into();
        journal.for_call(&call).append(record["data"].clone()).await.unwrap();
    }
    (journal, call)
}

#[tokio::test]
async fn stored_snippets_keep_their_path_and_new_ones_catch_their_failures() {
    for has_checkpoint in [false, true] {
        let (journal, waiting) = stored_journal().await;
        if has_checkpoint {
            journal.save_checkpoint(CHECKPOINT.into()).await.unwrap();
        }
        let spec = |name, field: &str| ToolSpec::new(name, "", json!({"properties": {field: {}}}));
        let specs = [spec("mail_send", "to"), spec("mail_search", "query")];
        let mail = Arc::new(Mail(specs, Mutex::default()));
        let enter = async |code, call: &str| {
            let (repl, mut context) = (repl(), context(&journal, call));
            context.tools = Some(mail.clone());
            context.resumed = call == waiting;
            let result = repl.execute_with(request(&repl, code), context).await.unwrap();
            assert!(!format!("{:?}", result.notes).contains("restored"), "{result:?}");
            result.output.unwrap_or_else(|| panic!("{:?}", result.traceback))
        };

        // This is what the first release gives when it resumes the session itself.
        let old = json!(["escaped", "c", "b", "escaped", "escaped", "a"]);
        assert_eq!(enter(WAITING, &waiting).await, old);
        assert_eq!(*mail.1.lock().unwrap(), [json!({"to": "escaped c b escaped escaped"})]);
        assert_eq!(enter("log", "look").await, old);

        let new = "log.clear()\nawait both()\n\
            log + [str(e) for e in await asyncio.gather(later, return_exceptions=True)]";
        let caught = json!(["caught", "a", "mail_search: a query is text"]);
        assert_eq!(enter(new, "new").await, caught);
        assert_eq!(enter("log", "last").await, json!(["caught", "a"]));
        let added = "import statistics\nlog[0], log[1] = log[1], log[0]\n\
            [log[0], statistics.mean([sum(word > 'b' for word in log), 2])]";
        assert_eq!(enter(added, "added").await, json!(["a", 1.5]));
    }
}
