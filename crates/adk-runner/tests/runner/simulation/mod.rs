//! Strikes generated runs with every fault at every write and dispatch, and checks the promises.

mod agent;
mod machine;

use std::{collections::HashSet, sync::Arc};

use self::{
    agent::Plan,
    machine::{Fault, Machine},
};
use crate::fixture::*;

const SEEDS: std::ops::Range<u64> = 0..8;

#[derive(Default)]
struct Simulation {
    machine: Machine,
    plan: Plan,
    requests: Vec<ModelRequest>,
    /// The events that a caller was shown, and that must therefore stay.
    acknowledged: Vec<Arc<Event>>,
}

impl Simulation {
    /// Runs one process until its run ends or it dies.
    fn process(
        &mut self,
        start: impl FnOnce(&adk_runner::Session) -> adk_runner::Run,
    ) -> Option<Outcome> {
        let (agent, models) = agent::build(&self.machine, &self.plan);
        let (mut seen, mut outcome) = (Vec::new(), None);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let agent = agent.store(self.machine.boot().await).build().unwrap();
            let mut run = start(&agent.session("s")).take_until(Box::pin(self.machine.died()));
            self.machine.state().run = Some(run.get_ref().handle());
            while let Some(event) = run.next().await {
                match event {
                    Ok(RunEvent::Event(event)) => seen.push(event),
                    Ok(_) | Err(RunError::Store(_)) => {}
                    Err(error) => panic!("{error}"),
                }
            }
            outcome = seen.last().and_then(|last| RunEvent::Event(last.clone()).outcome().cloned());
        });
        drop(runtime);
        self.requests.extend(models.iter().flat_map(ScriptedModel::requests));

        let mut state = self.machine.state();
        if state.struck == Some(Fault::PowerLoss) {
            let synced = state.synced;
            state.disk.truncate(synced);
            seen.retain(|event| {
                matches!(event.kind, EventKind::Ended(_)) && event.branch.is_none()
            });
        }
        self.acknowledged.extend(seen);
        outcome
    }

    /// Plays a turn to its end. After a fault the turn is resumed, or else given up.
    fn turn(&mut self, number: usize, resumes: bool) {
        let input = || Input::new(format!("Turn {number}")).key(number.to_string());
        let mut outcome = self.process(|session| session.run(input()));
        for _ in 0..40 {
            let struck = self.machine.state().struck.take().is_some();
            outcome = match outcome {
                _ if struck && !resumes => return,
                _ if struck => {
                    let interrupted = !self.waits();
                    self.ask_again(|name| {
                        interrupted
                            && name.trim_start_matches('$').starts_with(&format!("{number}-"))
                    });
                    self.process(|session| session.run(input()))
                }
                Some(waiting) if waiting.status == Status::Waiting => {
                    let repeats =
                        waiting.waiting.iter().filter(|request| request.repeats.is_some());
                    let decisions =
                        repeats.fold(Resume::new().approve_all(), |all, r| all.deny(&r.call.id));
                    self.process(|session| session.resume(decisions))
                }
                Some(ended) if matches!(ended.status, Status::Completed | Status::Uncertain) => {
                    return;
                }
                other => panic!("the turn ended as {other:?}"),
            };
        }
        panic!("the turn never ends");
    }

    /// Tells whether the run had ended to wait for a person, so that the fault interrupted nothing.
    fn waits(&self) -> bool {
        let last = self.machine.state().disk.last().cloned();
        last.is_some_and(
            |last| matches!(&last.kind, EventKind::Ended(e) if e.status == Status::Waiting),
        )
    }

    /// Makes the model ask next for mutations that have already happened.
    fn ask_again(&self, wanted: impl Fn(&str) -> bool) {
        let state = self.machine.state();
        let done = state.effects.iter().filter(|(tool, name)| tool != "put" && wanted(name));
        let again: Vec<_> = done.map(|(tool, name)| (&**tool, &**name)).collect();
        if !again.is_empty() {
            self.plan.lock().unwrap().push_front(calls(&again));
        }
    }

    /// Returns the names of the effects that were started, and have no receipt that settles them.
    fn unsettled(&self) -> Vec<String> {
        let disk = self.machine.state().disk.clone();
        let known = |id: &str| receipts(&disk).iter().any(|r| r.result.call == id && !r.uncertain);
        let started = disk.iter().filter_map(|event| match &event.kind {
            EventKind::Started(s) if !known(&s.call.id) && s.call.name != "file" => {
                Some(s.call.arguments.clone())
            }
            _ => None,
        });
        started.collect()
    }

    /// Returns how many points there were.
    fn play(seed: u64, fault: Option<(Fault, usize)>) -> usize {
        let (mut random, mut simulation) = (fastrand::Rng::with_seed(seed), Self::default());
        simulation.machine.state().fault = fault;
        let resumes = fault.is_none_or(|(_, point)| !(point + seed as usize).is_multiple_of(3));
        *simulation.plan.lock().unwrap() = agent::generate(&mut random, 0);
        simulation.turn(0, resumes);
        let points = simulation.machine.state().points;

        // A later turn may repeat a finished call, but never an uncertain one.
        simulation.plan.lock().unwrap().clear();
        let unsettled = simulation.unsettled();
        simulation.ask_again(|name| unsettled.contains(&to(name).to_string()));
        simulation.turn(1, true);
        simulation.check(fault.is_none());
        points
    }

    fn check(&self, faultless: bool) {
        let state = self.machine.state();
        let (log, receipts) = (&state.disk, receipts(&state.disk));
        let distinct: HashSet<_> = state.effects.iter().collect();
        assert_eq!(
            distinct.len(),
            state.effects.len(),
            "an effect was repeated: {:?}",
            state.effects
        );
        for event in &self.acknowledged {
            assert_eq!(
                log.get(event.seq as usize - 1),
                Some(event),
                "an acknowledged event was lost"
            );
        }
        for request in &self.requests {
            assert_eq!(request.check(), Ok(()));
        }

        let mut calls = HashSet::new();
        let (mut started, mut approved, mut doubts) = (Vec::new(), HashSet::new(), HashSet::new());
        for event in log {
            match &event.kind {
                EventKind::Input(_) if event.branch.is_none() => doubts.clear(),
                EventKind::Reply(reply) => calls.extend(reply.message.calls().map(|call| &call.id)),
                EventKind::Decided(decision) if decision.approved => {
                    approved.insert(&decision.call);
                }
                EventKind::Started(note) => {
                    assert!(
                        note.call.name != "pay" || approved.contains(&note.call.id),
                        "no approval"
                    );
                    calls.insert(&note.call.id);
                    started.push(&note.call);
                }
                EventKind::Receipt(receipt) if receipt.in_doubt() => {
                    doubts.insert(&receipt.result.call);
                }
                EventKind::Settled(settlement) => {
                    doubts.remove(&settlement.call);
                }
                EventKind::Ended(ended)
                    if event.branch.is_none() && ended.status == Status::Completed =>
                {
                    assert!(doubts.is_empty(), "completed with {doubts:?} in doubt");
                }
                _ => {}
            }
        }
        for id in calls {
            assert_eq!(
                receipts.iter().filter(|r| r.result.call == *id).count(),
                1,
                "receipts of {id}"
            );
        }
        let last = self
            .requests
            .iter()
            .rfind(|request| request.messages[0].text().starts_with("Turn"))
            .unwrap();
        let told: String =
            last.messages.iter().flat_map(|m| m.results()).map(|r| r.text()).collect();
        for call in &started {
            let receipt = receipts.iter().find(|receipt| receipt.result.call == call.id).unwrap();
            let name =
                call.parsed_arguments().unwrap()["to"].as_str().unwrap_or_default().to_owned();
            let happened = state.effects.contains(&(call.name.clone(), name));
            assert!(
                !happened || !receipt.result.is_error || receipt.uncertain,
                "{call:?} is denied"
            );
            assert!(
                !receipt.uncertain || told.contains("uncertain"),
                "the model was not told of {call:?}"
            );
            assert!(!faultless || !receipt.result.is_error, "{call:?} failed without a fault");
        }
        for (tool, name) in &state.effects {
            let arguments = to(name).to_string();
            let noted =
                started.iter().any(|call| call.name == *tool && call.arguments == arguments);
            assert!(noted, "{tool} {name} happened, and the log does not know");
        }
    }
}

fn strike_everywhere(fault: Fault) {
    for seed in SEEDS {
        let points = Simulation::play(seed, None);
        assert!(points > 10, "seed {seed} has only {points} points");
        for point in 1..=points {
            let played = std::panic::catch_unwind(|| Simulation::play(seed, Some((fault, point))));
            assert!(played.is_ok(), "{fault:?} at point {point} of seed {seed}");
        }
    }
}

#[test]
fn the_promises_survive_a_kill_at_every_point() {
    strike_everywhere(Fault::Kill);
}

#[test]
fn the_promises_survive_a_power_loss_at_every_point() {
    strike_everywhere(Fault::PowerLoss);
}

#[test]
fn the_promises_survive_a_cancellation_at_every_point() {
    strike_everywhere(Fault::Cancel);
}

#[test]
fn the_promises_survive_a_hard_stop_at_every_point() {
    strike_everywhere(Fault::Stop);
}

#[test]
fn the_promises_survive_a_failing_store_at_every_point() {
    strike_everywhere(Fault::StoreError);
}

#[test]
fn only_the_start_of_an_effect_and_the_ending_are_synced() {
    for (tool, syncs) in [("look", 1), ("send", 2)] {
        let mut simulation = Simulation::default();
        simulation.plan.lock().unwrap().push_back(calls(&[(tool, "a")]));
        simulation.turn(0, true);
        assert_eq!(simulation.machine.state().syncs, syncs);
    }
}
