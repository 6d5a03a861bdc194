//! Plays generated turns with a model that retries and a person who answers truthfully, strikes
//! them with faults, and checks the promises.

mod agent;
mod checks;
mod disk;
mod machine;
mod model;
mod person;
mod plan;
mod review;
mod scribe;
mod story;
mod workflow;

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc};

use futures_util::future::{Either, select};

use self::{
    machine::{FAULTS, Fault, Machine},
    plan::Wish,
    story::{STORIES, Story},
};
use crate::fixture::*;

/// The plays with random faults that an ordinary run of the tests makes. `cargo xtask soak` sets
/// `ADK_TEST_PLAYS` to make more.
const QUICK_PLAYS: u64 = 600;

/// The plans that are struck at every one of their points. The longer stories take only the first.
const SEEDS: std::ops::Range<u64> = 0..3;

#[derive(Default)]
struct Simulation {
    machine: Machine,
    requests: Vec<ModelRequest>,
    /// The events that a caller was shown, and that must therefore stay.
    acknowledged: Vec<Arc<Event>>,
}

impl Simulation {
    fn new(story: Story, seed: u64) -> Self {
        let (simulation, mut random) = (Self::default(), fastrand::Rng::with_seed(seed));
        simulation.machine.state().story = story;
        simulation.machine.state().plan = story.plan(&mut random);
        simulation.machine.state().random = random;
        simulation
    }

    /// Runs one process until its run ends or it dies.
    fn process(
        &mut self,
        start: impl FnOnce(&adk_runner::Session) -> adk_runner::Run,
    ) -> Option<Outcome> {
        let (agent, models) = agent::build(&self.machine);
        let (mut seen, mut outcome) = (Vec::new(), None);
        block_on(async {
            let agent = agent.store(disk::boot(&self.machine).await).build().unwrap();
            let mut run = start(&agent.session("s")).take_until(Box::pin(self.machine.died()));
            self.machine.state().run = Some(run.get_ref().handle());
            while let Some(event) = run.next().await {
                match event {
                    Ok(RunEvent::Event(event)) => seen.push(event),
                    Ok(_) | Err(RunError::Store(_) | RunError::Model(_)) => {}
                    Err(error) => panic!("{error}"),
                }
            }
            outcome = seen.last().and_then(|last| RunEvent::Event(last.clone()).outcome().cloned());
        });
        self.requests.extend(models.iter().flat_map(ScriptedModel::requests));

        self.acknowledged.extend(seen);
        self.recover();
        outcome
    }

    /// Leaves what a process's end has left.
    fn recover(&mut self) {
        let mut state = self.machine.state();
        if state.struck.take() == Some(Fault::PowerLoss) {
            // Only an ending is promised to outlast this, whichever process showed it.
            let (synced, fork_synced) = (state.synced, state.fork_synced);
            state.disk.truncate(synced);
            state.fork.truncate(fork_synced);
            self.acknowledged.retain(|event| {
                event.seq <= synced as u64 || RunEvent::Event(event.clone()).outcome().is_some()
            });
        }
        checks::no_effect_is_repeated(&state);
    }

    /// Forks the session, in as many processes as that takes, and goes on in the fork.
    fn fork(&mut self, turns: Option<u64>) {
        for _ in 0..10 {
            block_on(async {
                let (store, source) = (Arc::new(disk::boot(&self.machine).await), key());
                let forking = pin!(adk_runner::fork(store, &source, disk::FORK, turns));
                if let Either::Left((Ok(_), _)) = select(forking, pin!(self.machine.died())).await {
                    assert!(self.machine.state().fork_synced > 0, "a fork was not synced");
                }
            });
            self.recover();
            let mut world = self.machine.state();
            if !world.fork.is_empty() {
                checks::acknowledged_events_stay(&world, &std::mem::take(&mut self.acknowledged));
                return world.go_on_in_fork();
            }
        }
        panic!("the fork is never made");
    }

    /// Plays a turn until it completes, or only until its first interruption. Returns whether it
    /// has completed.
    fn turn(&mut self, number: usize, resumes: bool) -> bool {
        let is_workflow = self.machine.state().story == Story::Workflow && number == 1;
        let input = || {
            let input = Input::new(format!("Turn {number}")).key(number.to_string());
            if is_workflow { input.workflow(workflow::NAME) } else { input }
        };
        let mut outcome = self.process(|session| session.run(input()));
        for _ in 0..60 {
            let mut world = self.machine.state();
            let answer = match &outcome {
                Some(ended) if ended.status == Status::Completed => {
                    checks::no_effect_is_lost(&world);
                    return true;
                }
                Some(ended) if ended.status == Status::Uncertain => Some(person::settle(&world)),
                Some(ended) if ended.status == Status::Waiting => {
                    Some(person::decide(&mut world, ended))
                }
                Some(ended) if !ended.is_resumable() => panic!("the turn ended as {ended:?}"),
                _ if !resumes => return false,
                _ => {
                    world.note_interruption();
                    None
                }
            };
            drop(world);
            outcome = self.process(|session| match answer {
                Some(answer) => session.resume(answer),
                None => session.run(input()),
            });
        }
        panic!("the turn never ends");
    }

    /// Plays, and describes a play that fails.
    fn play_or_explain(mut self, name: &str, resumes: bool) -> Self {
        let faults = self.machine.state().faults.clone();
        if std::panic::catch_unwind(AssertUnwindSafe(|| self.play(resumes))).is_err() {
            panic!("{name} failed, with {faults:?}:\n{}", self.machine.state().description());
        }
        self
    }
}

/// Runs a process. Whatever it has spawned ends with it.
fn block_on(process: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(process);
}

fn strike_everywhere(fault: Fault) {
    for story in STORIES {
        let seeds = if story == Story::Whole { SEEDS } else { 0..1 };
        for seed in seeds {
            strike_each_point(story, seed, fault);
        }
    }
}

fn strike_each_point(story: Story, seed: u64, fault: Fault) {
    let calm = Simulation::new(story, seed).play_or_explain("a play without faults", true);
    checks::the_story_took_place(&calm.machine.state());
    let points = calm.machine.state().points;
    assert!(points > 10, "seed {seed} has only {points} points");
    for point in 1..=points {
        let simulation = Simulation::new(story, seed);
        simulation.machine.state().faults = vec![(fault, point)];
        let resumes = !(point + seed as usize).is_multiple_of(3);
        simulation.play_or_explain(&format!("{story:?} with seed {seed}"), resumes);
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

/// Strikes one play with up to four faults. Half of them come while it recovers from the last.
fn play_with_random_faults(seed: u64) -> usize {
    // The plainest story has three times the plays of any other.
    let story = STORIES[(seed as usize % 10).saturating_sub(2)];
    let simulation = Simulation::new(story, seed);
    let mut world = simulation.machine.state();
    let points = match story {
        Story::Whole => 30,
        Story::Team | Story::Workflow => 120,
        _ => 60,
    };
    let mut point = world.random.usize(1..points);
    for _ in 0..world.random.usize(1..=4) {
        let fault = FAULTS[world.random.usize(..FAULTS.len())];
        world.faults.push((fault, point));
        let gap = if world.random.bool() { 6 } else { 30 };
        point += world.random.usize(1..=gap);
    }
    let (planned, resumes) = (world.faults.len(), world.random.usize(..6) > 0);
    drop(world);
    let played = simulation.play_or_explain(&format!("play {seed}"), resumes);
    planned - played.machine.state().faults.len()
}

#[test]
fn the_promises_survive_random_faults_in_a_row() {
    let number = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let (first, plays) = (number("ADK_TEST_FIRST_PLAY", 0), number("ADK_TEST_PLAYS", QUICK_PLAYS));
    let faults: usize = (first..first + plays).map(play_with_random_faults).sum();
    println!("{plays} plays from {first} on kept every promise under {faults} faults");
}

#[test]
fn only_the_start_of_an_effect_and_the_ending_are_synced() {
    for (tool, syncs) in [("look", 1), ("send", 2)] {
        let mut simulation = Simulation::default();
        simulation.machine.state().plan = vec![vec![Wish::new("w", tool, "a")]];
        simulation.turn(0, true);
        assert_eq!(simulation.machine.state().syncs, syncs);
    }
}
