//! The promises, checked against the world and the disk once a play is over.

use std::{collections::HashSet, sync::Arc};

use super::{Simulation, machine::Hardware, scribe::turns_in, story::Story};
use crate::fixture::*;

pub(super) fn all(simulation: &Simulation) {
    let world = simulation.machine.state();
    no_effect_is_repeated(&world);
    no_new_wish_is_taken_for_a_retry(&world);
    every_call_has_one_receipt(&world);
    approvals_and_witnesses_were_given(&world);
    no_turn_completes_in_doubt(&world);
    receipts_tell_the_truth(&world, simulation);
    acknowledged_events_stay(&world, &simulation.acknowledged);
    for request in &simulation.requests {
        assert_eq!(request.check(), Ok(()));
        the_agent_in_charge_is_asked(request);
    }
}

/// Each agent of the team has its name as its instruction.
fn the_agent_in_charge_is_asked(request: &ModelRequest) {
    if !request.instruction.is_empty() {
        let results = request.messages.iter().flat_map(|message| message.results());
        let targets: Vec<_> = results.filter_map(|it| it.content["agent_name"].as_str()).collect();
        assert_eq!(&*request.instruction, *targets.last().unwrap_or(&"assistant"));
    }
}

pub(super) fn acknowledged_events_stay(world: &Hardware, acknowledged: &[Arc<Event>]) {
    for event in acknowledged {
        let stored = world.disk.get(event.seq as usize - 1);
        assert_eq!(stored, Some(event), "an acknowledged event was lost");
    }
}

/// Called after a play without faults.
pub(super) fn the_story_took_place(world: &Hardware) {
    let count = |is: fn(&EventKind) -> bool| world.disk.iter().filter(|e| is(&e.kind)).count();
    let failed = receipts(&world.disk).into_iter().find(|receipt| receipt.result.is_error);
    assert_eq!(failed, None, "a call failed without a fault");
    match world.story {
        Story::Whole => {}
        Story::Team => assert_eq!(count(|kind| matches!(kind, EventKind::Handoff(_))), 2),
        Story::Workflow => assert_eq!(world.effects.len(), 12),
        Story::SummarisedTurns | Story::LongTurn => {
            assert!(count(|kind| matches!(kind, EventKind::Summarised(_))) >= 2);
        }
        Story::Forked => assert!(count(|kind| matches!(kind, EventKind::Carried(_))) > 0),
        Story::Jobs => {
            assert!(
                count(|kind| matches!(kind, EventKind::Decided(it) if it.answer.is_some())) > 0
            );
        }
        Story::Reviewed => {
            assert!(
                count(|kind| matches!(kind, EventKind::Input(it) if it.takes_up.is_some())) > 0
            );
            assert!(
                count(|kind| matches!(kind, EventKind::Started(it) if it.approved_by.is_some()))
                    > 0
            );
        }
    }
}

/// Called after a turn whose model has seen no other.
pub(super) fn what_left_the_window_is_told(simulation: &Simulation) {
    let world = simulation.machine.state();
    let told = simulation.requests.last().unwrap().messages[0].text();
    let doubts = told.split_once("It is not known whether").map_or("", |(_, doubts)| doubts);
    for effect in &world.effects {
        let is_told = told.contains(&format!("{} took effect", effect.line()));
        assert!(is_told || doubts.contains(&effect.call), "{} is not in {told}", effect.wish);
    }
    // Only a summary that failed may lose a turn. One that was cut off is made again.
    let mut turns = Vec::new();
    for event in world.disk.iter().filter(|event| event.branch.is_none()) {
        match &event.kind {
            EventKind::Summarised(summary) if summary.error.is_some() => return,
            EventKind::Input(input) => turns.push(input.message.text()),
            _ => {}
        }
    }
    assert_eq!(turns_in(&told), turns);
}

/// Called when a turn says `completed`.
pub(super) fn no_effect_is_lost(world: &Hardware) {
    for wish in world.plan.iter().flatten().flat_map(|wish| wish.effects()) {
        let wish = wish.trim_end_matches('?');
        let happened = world.effects.iter().any(|effect| effect.wish == wish);
        assert!(happened, "a completed turn lost the effect {wish}");
    }
}

/// The person approves no repeat of an effect that has happened, so there may be none.
pub(super) fn no_effect_is_repeated(world: &Hardware) {
    let mut seen = HashSet::new();
    for effect in &world.effects {
        assert!(seen.insert(&effect.wish), "the effect {} was repeated", effect.wish);
    }
}

/// A new wish looks exactly like a retry if the model makes the call itself, and the world has seen
/// it once, with nothing after it that the response does not ask for too. Only then may the log
/// answer it, and the model must be told.
fn no_new_wish_is_taken_for_a_retry(world: &Hardware) {
    for event in &world.disk {
        let EventKind::Receipt(Receipt { replay_of: Some(_), result, .. }) = &event.kind else {
            continue;
        };
        let before: Vec<_> = world.effects.iter().filter(|e| e.logged < event.seq).collect();
        let wish = world.wish_of(&result.call);
        if before.iter().any(|effect| effect.wish == wish) {
            continue;
        }
        let told = result.content.get("replayed").is_some();
        assert!(told, "the new wish {wish} was answered from the log in silence");
        let (_, response) = world.response_of(&result.call).unwrap();
        let call = response.calls().find(|call| call.id == result.call).unwrap();
        let same: Vec<_> = (0..before.len()).filter(|i| before[*i].is_like(call)).collect();
        let plain = same.len() == 1
            && before[same[0]..].iter().all(|e| response.calls().any(|call| e.is_like(call)));
        assert!(plain, "the kit guessed that the new wish {wish} was a retry");
    }
}

fn every_call_has_one_receipt(world: &Hardware) {
    let (receipts, mut calls) = (receipts(&world.disk), HashSet::new());
    for event in &world.disk {
        match &event.kind {
            EventKind::Reply(reply) => calls.extend(reply.message.calls().map(|call| &call.id)),
            EventKind::Started(started) => drop(calls.insert(&started.call.id)),
            _ => {}
        }
    }
    for id in calls {
        assert_eq!(receipts.iter().filter(|r| r.result.call == *id).count(), 1, "receipts of {id}");
    }
}

fn approvals_and_witnesses_were_given(world: &Hardware) {
    let (mut approved, mut observed) = (HashSet::new(), HashSet::new());
    for event in &world.disk {
        match &event.kind {
            EventKind::Decided(decision) if decision.approved => {
                approved.insert(&decision.call);
            }
            EventKind::Receipt(Receipt { witness: Some(witness), .. }) => {
                observed.insert(to(&witness.target).to_string());
            }
            EventKind::Started(started) => match &*started.call.name {
                "pay" if started.approved_by.is_some() => {
                    let approval = &world.disk[started.approved_by.unwrap() as usize - 1];
                    assert!(match &approval.kind {
                        EventKind::Allowed(allowance) => allowance.tool == "pay",
                        EventKind::Decided(list) => list.approved && list.call.contains(".~"),
                        _ => false,
                    });
                }
                "pay" => assert!(approved.contains(&started.call.id), "no approval"),
                "close" => assert!(observed.remove(&started.call.arguments), "no witness"),
                _ => {}
            },
            _ => {}
        }
    }
}

fn no_turn_completes_in_doubt(world: &Hardware) {
    let mut doubts = HashSet::new();
    for event in &world.disk {
        match &event.kind {
            EventKind::Input(_) if event.branch.is_none() => doubts.clear(),
            EventKind::Receipt(receipt) if receipt.in_doubt() => {
                doubts.insert(&receipt.result.call);
            }
            EventKind::Settled(settlement) => drop(doubts.remove(&settlement.call)),
            EventKind::Ended(ended)
                if event.branch.is_none() && ended.status == Status::Completed =>
            {
                assert!(doubts.is_empty(), "completed with {doubts:?} in doubt");
            }
            _ => {}
        }
    }
}

fn receipts_tell_the_truth(world: &Hardware, simulation: &Simulation) {
    let receipts = receipts(&world.disk);
    let carried = world.disk.iter().filter_map(|event| match &event.kind {
        EventKind::Carried(receipt) => Some(receipt),
        _ => None,
    });
    for effect in &world.effects {
        let receipt = receipts.iter().find(|receipt| receipt.result.call == effect.call);
        // Of the attempts at one effect, a fork needs only the one that stands.
        let receipt = receipt
            .or_else(|| carried.clone().find(|r| world.wish_of(&r.result.call) == effect.wish));
        let receipt = receipt.expect("an effect happened, and the log does not know");
        let is_carried = carried.clone().any(|it| it == receipt);
        assert!(
            !receipt.result.is_error || receipt.uncertain || is_carried,
            "{} is denied",
            effect.call
        );
    }
    let last = simulation.requests.iter().rfind(|r| r.messages[0].text().contains("Turn "));
    let told = last.unwrap().messages.iter().flat_map(|m| m.results());
    let told: Vec<_> = told.filter(|result| result.content.get("pending").is_none()).collect();
    for receipt in receipts.iter().filter(|receipt| receipt.uncertain) {
        let result = told.iter().find(|result| result.call == receipt.result.call);
        assert!(result.is_none_or(|result| result.text().contains("not known whether")));
    }
}
