//! Compares each run's log with its plan, with the outbox, and with the times of the kills.

use std::{collections::HashSet, time::Duration};

use serde_json::{Value, json};

use super::{
    LEASE,
    plan::{self, Step},
};
use crate::{Checked, audit::read_outbox, ensure};

#[derive(Default)]
pub(super) struct Verdict {
    sent: HashSet<String>,
    repeated: usize,
    kills: Vec<u64>,
    finished: usize,
    unanswered: usize,
    /// The runs that ended or wait because a kill left an effect in doubt.
    in_doubt: usize,
    /// For each orphan, the time from the kill to its claim.
    pickups: Vec<Duration>,
    /// For each timer, the time from its end to its claim.
    wakings: Vec<Duration>,
    faults: Vec<String>,
}

fn time(event: &Value) -> u64 {
    event["time_ms"].as_u64().unwrap_or_default()
}

impl Verdict {
    pub(super) fn new(outbox: &str, kills: Vec<u64>) -> Self {
        let (sent, repeated) = read_outbox(outbox);
        Self { sent, repeated, kills, ..Self::default() }
    }

    pub(super) fn add(&mut self, run: usize, log: &[Value]) {
        let checked =
            self.check_ending(run, log).and(self.check_mails(run, log)).and(self.time_claims(log));
        if let Err(fault) = checked {
            self.faults.push(format!("run {run}: {fault}: {}", json!(log)));
        }
    }

    fn check_ending(&mut self, run: usize, log: &[Value]) -> Checked {
        let ending = log.last().ok_or("its log is empty")?;
        let has_doubt = log.iter().any(|event| event["uncertain"] == true);
        let steps = plan::steps(run);
        let unsent = steps.iter().flat_map(Step::addresses).filter(|to| !self.sent.contains(*to));
        let unsent = unsent.count();
        match ending["status"].as_str() {
            Some("uncertain" | "waiting") if has_doubt => self.in_doubt += 1,
            Some("completed")
                if ending["text"] == "Finished." && unsent == 0 && plan::is_attended(run) =>
            {
                self.finished += 1;
            }
            Some("waiting") if !plan::is_attended(run) && unsent == 1 => self.unanswered += 1,
            _ => return Err("it did not end as it should".into()),
        }
        ensure(log.iter().filter(|event| event["type"] == "input").count() == 1, "it began twice")
    }

    /// A mail is in the outbox if its receipt says so, and otherwise only if that is uncertain.
    fn check_mails(&self, run: usize, log: &[Value]) -> Checked {
        for to in plan::steps(run).iter().flat_map(Step::addresses) {
            let starts = log.iter().filter(|event| event["type"] == "started");
            let arguments = json!({"to": to}).to_string();
            let calls = starts.filter(|start| start["call"]["arguments"] == arguments);
            let calls: Vec<&Value> = calls.map(|start| &start["call"]["id"]).collect();
            let receipts = || log.iter().filter(|event| calls.contains(&&event["result"]["call"]));
            let returned = receipts().any(|receipt| receipt["status"] == "returned");
            let uncertain = receipts().any(|receipt| receipt["uncertain"] == true);
            ensure(
                uncertain || returned == self.sent.contains(to),
                format!("{to} is misreported"),
            )?;
        }
        Ok(())
    }

    /// Which replica had a run is not known. The first kill after its last event is no later than
    /// the one that made it an orphan.
    fn time_claims(&mut self, log: &[Value]) -> Checked {
        for [before, claim] in log.array_windows().filter(|[_, next]| next["type"] == "claimed") {
            let since = |start: u64| Duration::from_millis(time(claim).saturating_sub(start));
            if let Some(due) = before["due_ms"].as_u64() {
                ensure(time(claim) >= due, "a timer ended early")?;
                self.wakings.push(since(due));
            } else {
                let kill =
                    self.kills.iter().find(|kill| (time(before)..=time(claim)).contains(kill));
                self.pickups.push(since(kill.copied().unwrap_or(time(before))));
            }
        }
        Ok(())
    }

    pub(super) fn report(mut self) -> Checked {
        let Self { finished, unanswered, in_doubt, repeated, .. } = self;
        println!("finished: {finished}; waiting for an answer: {unanswered}; in doubt: {in_doubt}");
        println!("effects: {} happened, {repeated} repeated", self.sent.len());
        let slowest = describe("orphans picked up", &mut self.pickups)?;
        describe("timers woken", &mut self.wakings)?;
        println!("runs with a fault: {}", self.faults.len());
        self.faults.iter().take(3).for_each(|fault| eprintln!("{fault}"));
        ensure(in_doubt > 0, "no kill found an effect in flight, so nothing was shown")?;
        ensure(repeated == 0 && self.faults.is_empty(), "the audit failed")?;
        ensure(slowest <= LEASE * 2, format!("an orphan waited for over two leases of {LEASE:?}"))
    }
}

/// Prints the median and the longest of some delays, and returns the longest.
fn describe(what: &str, delays: &mut [Duration]) -> Checked<Duration> {
    delays.sort();
    let longest = *delays.last().ok_or(format!("there were no {what}"))?;
    let median = delays[delays.len() / 2];
    println!(
        "{what}: {}, after {median:.1?} at the median and {longest:.1?} at most",
        delays.len()
    );
    Ok(longest)
}
