//! Makes a team of an agent and all that it can hand off to, directly or through others.

use std::sync::Arc;

use crate::turn::{Definition, handoff};

const MAX_AGENTS: usize = 256;

/// Gives `first` its team, and each agent of it the tool for handing off. A target that is only
/// named may be missing, since `first` may yet join a larger team.
pub(super) fn form(first: &mut Definition, given: &[Arc<Definition>]) -> Result<(), String> {
    if first.targets.is_empty() {
        return Ok(());
    }
    let mut everyone = vec![Definition { stays: true, ..first.clone() }];
    for agent in given.iter().flat_map(|agent| [agent].into_iter().chain(&agent.team)) {
        match everyone.iter().find(|known| known.name == agent.name) {
            Some(known) if known.id == agent.id => {}
            Some(_) => return Err(format!("two agents of the team are named {:?}", agent.name)),
            None => everyone.push(as_member(agent, first)),
        }
    }
    if everyone.len() > MAX_AGENTS {
        return Err(format!("a team may have at most {MAX_AGENTS} agents"));
    }
    first.tools = link(first, &everyone)?.tools;
    for member in everyone.iter().skip(1) {
        first.team.push(Arc::new(link(member, &everyone)?));
    }
    Ok(())
}

/// What belongs to a conversation, rather than to whoever speaks in it, is the first agent's.
fn as_member(agent: &Definition, first: &Definition) -> Definition {
    let mut member = Definition { team: Vec::new(), budget: first.budget, ..agent.clone() };
    member.pause_timeout = member.pause_timeout.or(first.pause_timeout);
    member.store.clone_from(&first.store);
    let (own, first) = (&mut member.prompt, &first.prompt);
    (own.window, own.earlier_result_chars) = (first.window, first.earlier_result_chars);
    own.summariser = own.summariser.take().or_else(|| first.summariser.clone());
    member
}

fn link(agent: &Definition, everyone: &[Definition]) -> Result<Definition, String> {
    if !agent.converses {
        return Err(format!(
            "{:?} is a Task or a workflow, so it takes no part in handoffs",
            agent.name
        ));
    }
    if agent.targets.contains(&agent.name) {
        return Err(format!("the agent {:?} hands off to itself", agent.name));
    }
    let named = |name: &String| everyone.iter().find(|other| other.name == *name);
    let mut targets: Vec<&Definition> = agent.targets.iter().filter_map(named).collect();
    // Otherwise the conversation could never leave this agent.
    if agent.targets.is_empty() && agent.stays {
        targets.extend(everyone.first());
    }
    let transfer = (!targets.is_empty()).then(|| handoff::entry(&targets)).transpose()?;
    Ok(Definition { tools: Arc::new(agent.tools.with_transfer(transfer)?), ..agent.clone() })
}
