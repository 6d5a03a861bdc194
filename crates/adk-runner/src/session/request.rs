//! Makes the request of an earlier step again, for a person who wants to see it.

use std::sync::Arc;

use adk_core::{
    Event, EventKind, Message, ModelRequest, Scope, event::Reply, plugin::RunContext, store::Query,
};

use super::Session;
use crate::{
    error::RunError,
    log::View,
    step::{consult, project},
    turn::Definition,
};

const PAGE: usize = 512;

impl Session {
    /// Returns the request that the reply at position `seq` answered, or nothing if no reply is there.
    ///
    /// Its messages follow from the log. The instruction and the tools are the agent's present ones,
    /// with the state that the log had by then. Files are only named, and what a plugin changed is
    /// missing.
    #[doc(hidden)]
    pub async fn request_of(&self, seq: u64) -> Result<Option<ModelRequest>, RunError> {
        let (store, mut view) = (self.store()?, View::new(self.agent.prompt.folding()));
        let mut state = store.state(&self.key).await?;
        state.retain(|key, _| Scope::of(key) != Scope::Session);
        let event = 'found: loop {
            let page = store.read(&self.key, Query::public().after(view.seq).limit(PAGE)).await?;
            if page.is_empty() {
                return Ok(None);
            }
            for event in page {
                if event.seq >= seq {
                    break 'found event;
                }
                view.apply(&event);
                state.extend(event.state().clone());
            }
        };
        let reply = match &event.kind {
            EventKind::Reply(reply) if event.seq == seq => reply,
            _ => return Ok(None),
        };

        // What a server refused is logged with the reply, and was already missing from its request.
        let mut omissions = Reply::new(Message::assistant(""), reply.finish);
        omissions.left_out.clone_from(&reply.left_out);
        let mut before = Event::new(seq, EventKind::Reply(omissions));
        before.branch.clone_from(&event.branch);
        view.apply(&before);

        let branch = event.branch.as_deref();
        let agent = agent_of(&self.agent, &view, &event).ok_or_else(|| {
            RunError::Input("this step is of an agent that the configuration no longer has".into())
        })?;
        let catalog = agent.tools.catalog().await.map_err(RunError::Tools)?;
        let thread = view.thread(branch);
        let mut request = project(&agent.prompt, &catalog, &thread.transcript, self.priority);
        if let Some((_, input)) = &thread.turn.input {
            let dependencies = agent.dependencies.iter().chain(&self.agent.dependencies).cloned();
            let mut run = RunContext::new(self.key.clone(), input.message.clone())
                .within(dependencies.collect(), Arc::default());
            (run.agent, run.state) = (agent.name.clone(), Arc::new(state));
            let (instructor, model) = (agent.instructor.as_slice(), &agent.prompt.model);
            (request, _) = consult(instructor, &run, request, &mut Arc::default(), model).await;
        }
        if let Some(offered) = &reply.offered {
            Arc::make_mut(&mut request.tools).retain(|spec| offered.contains(&spec.name));
        }
        Ok(Some(request))
    }
}

fn agent_of<'a>(first: &'a Definition, view: &View, reply: &Event) -> Option<&'a Definition> {
    let calls: Vec<_> = reply.branch.iter().flat_map(|id| view.ledger.lineage(id)).collect();
    let in_charge = calls.last().map_or(&reply.agent, |outermost| &outermost.agent);
    let mut team = first.team.iter().map(AsRef::as_ref);
    let mut agent = match in_charge {
        Some(name) if *name != first.name => team.find(|member| member.name == *name)?,
        _ => first,
    };
    let delegations = calls.iter().rev().filter(|call| {
        let id = Some(&call.call.id);
        reply.branch.as_ref() == id || calls.iter().any(|inner| inner.branch.as_ref() == id)
    });
    for delegation in delegations {
        agent = agent.specialists.iter().find(|it| it.name == delegation.call.name)?;
    }
    Some(agent)
}
