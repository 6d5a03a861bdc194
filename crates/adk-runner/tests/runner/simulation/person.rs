//! A person who looks at the world and answers truthfully.

use adk_core::event::Wait;

use super::machine::Hardware;
use crate::fixture::*;

/// Answers each question of a turn that waits.
///
/// They approve whatever is not said to be a repeat, without looking. So only the kit stands
/// between a retry and a second effect.
pub(super) fn decide(world: &mut Hardware, waiting: &Outcome) -> Resume {
    // A workflow that a doubt holds asks nothing.
    if waiting.waiting.is_empty() {
        return settle(world);
    }
    let (mut resume, mut doubts) = (Resume::new(), world.doubts());
    for request in &waiting.waiting {
        let call = &request.call.id;
        if request.waits_for == Wait::Job {
            assert!(world.has_acted(call.trim_end_matches(".job")), "a job was never started");
            resume = resume.answer(call, "done");
            continue;
        }
        let Some(earlier) = &request.repeats else {
            resume = resume.approve(call);
            continue;
        };
        let wish = world.wish_of(call);
        let wanted = !world.effects.iter().any(|effect| effect.wish == wish);
        let in_doubt = doubts.contains(earlier);
        if in_doubt && (!wanted || world.random.bool()) {
            doubts.retain(|doubt| doubt != earlier);
            resume = resume.settle(earlier, world.has_acted(earlier));
            // The kit knows what follows for a retry, and for a call of the same response.
            if wish == world.wish_of(earlier) || world.are_of_one_response(call, earlier) {
                continue;
            }
        }
        resume = if wanted { resume.approve(call) } else { resume.deny(call) };
    }
    resume
}

/// Says what became of each call in doubt.
pub(super) fn settle(world: &Hardware) -> Resume {
    let mut resume = Resume::new();
    for call in world.doubts() {
        resume = resume.settle(&call, world.has_acted(&call));
    }
    resume
}
