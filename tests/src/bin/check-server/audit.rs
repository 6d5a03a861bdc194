//! Compares what clients were told, what the logs hold and what the mail server did.

use std::collections::HashSet;

use serde_json::Value;

use crate::{Checked, ensure};

#[derive(Default)]
pub(crate) struct Audit {
    sent: HashSet<String>,
    repeated: usize,
    lost_turns: usize,
    uncertain: usize,
    /// Mails whose receipts contradict the outbox.
    misreported: usize,
    snippets: usize,
    /// Snippets that found an earlier turn missing from Python's state, or in it twice.
    wrong_state: usize,
}

/// Returns the addresses in the mail server's outbox, and how many of its lines repeat one.
pub(crate) fn read_outbox(outbox: &str) -> (HashSet<String>, usize) {
    let sent: HashSet<String> = outbox.lines().map(Into::into).collect();
    let repeated = outbox.lines().count() - sent.len();
    (sent, repeated)
}

impl Audit {
    pub(crate) fn new(outbox: &str) -> Self {
        let (sent, repeated) = read_outbox(outbox);
        Self { sent, repeated, ..Self::default() }
    }

    pub(crate) fn session(&mut self, acknowledged: &[Vec<Value>], log: &[Value]) {
        let turns: Vec<_> = log.chunk_by(|_, next| next["type"] != "input").collect();
        // A turn must be in the log once, exactly as its client was told.
        let kept = turns.iter().zip(acknowledged).filter(|(logged, told)| logged == told).count();
        self.lost_turns += acknowledged.len().max(turns.len()) - kept;

        let mut noted = Vec::new();
        for turn in turns {
            let input = &turn[0]["key"];
            let of = |tool| turn.iter().filter(move |event| event["result"]["name"] == tool);
            let returned = of("mail_send").any(|receipt| receipt["status"] == "returned");
            let uncertain = of("mail_send").any(|receipt| receipt["uncertain"] == true);
            let sent = input.as_str().is_some_and(|to| self.sent.contains(to));
            self.uncertain += usize::from(uncertain);
            self.misreported += usize::from(returned != sent && !uncertain);

            for list in
                of("execute_code").filter_map(|it| it["result"]["content"]["result"].as_array())
            {
                noted.push(input);
                let once = |turn: &&Value| list.iter().filter(|it| it == turn).count() == 1;
                self.snippets += 1;
                self.wrong_state += usize::from(!noted.iter().all(once));
            }
        }
    }

    pub(crate) fn report(self) -> Checked {
        let Self { sent, repeated, lost_turns, uncertain, misreported, snippets, wrong_state } =
            self;
        println!("effects: {} happened, {uncertain} reported as uncertain", sent.len());
        println!("effects repeated: {repeated}; misreported: {misreported}");
        println!("acknowledged turns lost or changed: {lost_turns}");
        println!("Python snippets that returned: {snippets}; with wrong state: {wrong_state}");
        ensure(!sent.is_empty() && snippets > 0, "the tools never ran")?;
        ensure(repeated + misreported + lost_turns + wrong_state == 0, "the audit failed")
    }
}
