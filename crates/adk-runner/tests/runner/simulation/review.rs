//! A turn whose reviewer takes their time. The user asks for news meanwhile, scripts are rehearsed,
//! and payments are allowed for the rest of the turn.

use adk_core::event::Coverage;

use super::{Simulation, checks, person};
use crate::fixture::*;

pub(super) const ANY_NEWS: &str = "Any news?";

impl Simulation {
    /// Plays a turn to its end, which may lie in a later turn that has taken it up.
    pub(super) fn reviewed_turn(&mut self, number: usize) {
        let input = || Input::new(format!("Turn {number}")).key(number.to_string());
        let mut outcome = self.process(|session| session.run(input()));
        for round in 0..120 {
            let mut world = self.machine.state();
            let has_begun = world.disk.iter().any(|event| {
                matches!(&event.kind, EventKind::Input(it) if it.key == Some(number.to_string()))
            });
            let answer = match outcome {
                Some(ended) if ended.status == Status::Uncertain => person::settle(&world),
                Some(mut ended) if matches!(ended.status, Status::Completed | Status::Waiting) => {
                    let waits_now = ended.status == Status::Waiting;
                    ended.waiting.append(&mut ended.pending);
                    let asks_of = |tool| ended.waiting.iter().any(|it| it.call.name == tool);
                    let in_a_script = ended.waiting.iter().any(|it| it.call.id.contains('.'));
                    match world.random.usize(..5) {
                        _ if ended.due_ms.is_some() => Resume::new(),
                        _ if ended.waiting.is_empty() => return checks::no_effect_is_lost(&world),
                        0 | 1 if waits_now => {
                            drop(world);
                            outcome = self.ask_for_news(round);
                            continue;
                        }
                        0..=3 if in_a_script && !asks_of("adk.rehearsal") => {
                            Resume::new().rehearse()
                        }
                        4 => person::decide(&mut world, &ended).allow("pay", Coverage::Turn),
                        _ => person::decide(&mut world, &ended),
                    }
                }
                Some(ended) if !ended.is_resumable() => panic!("the turn ended as {ended:?}"),
                _ => {
                    world.note_interruption();
                    Resume::new()
                }
            };
            drop(world);
            outcome = self.process(|session| match has_begun {
                true => session.resume(answer),
                false => session.run(input()),
            });
        }
        panic!("the turn never ends");
    }

    fn ask_for_news(&mut self, round: usize) -> Option<Outcome> {
        let input = || Input::new(ANY_NEWS).key(format!("news {round}")).keep_waiting(true);
        let mut endings = (0..10).filter_map(|_| self.process(|session| session.run(input())));
        let answered = endings.find(|ended| ended.status == Status::Completed);
        assert!(
            answered.as_ref().is_some_and(|ended| !ended.pending.is_empty()),
            "nothing was kept"
        );
        answered
    }
}
