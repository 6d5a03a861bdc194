//! The ways in which a plan is played: alone, among summaries, across a fork, under review, with
//! jobs, by a team, or by a workflow.

use super::{
    Simulation, checks,
    plan::{self, Plan, Wish},
    workflow,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Story {
    /// The model sees everything.
    #[default]
    Whole,
    /// Each turn is summarised as soon as the next one begins.
    SummarisedTurns,
    /// The turn outgrows the model, so that its own first calls are summarised.
    LongTurn,
    /// The session is forked after the plan's turn, with that turn or without it.
    Forked,
    /// The turn is kept while the user asks for news, and is approved in advance.
    Reviewed,
    /// Some effects start jobs, whose results are waited for.
    Jobs,
    /// Two agents hand the turn to each other, and their Tasks run in parallel.
    Team,
    /// A workflow runs tools and Tasks in parallel, with no model above it.
    Workflow,
}

pub(super) const STORIES: [Story; 8] = [
    Story::Whole,
    Story::SummarisedTurns,
    Story::LongTurn,
    Story::Forked,
    Story::Reviewed,
    Story::Jobs,
    Story::Team,
    Story::Workflow,
];

impl Story {
    pub(super) fn plan(self, random: &mut fastrand::Rng) -> Plan {
        match self {
            Self::LongTurn => plan::generate_long(random),
            Self::Reviewed => {
                let mut plan = plan::generate(random);
                plan.push(vec![Wish::new("reviewed", "script", "$first second $third $fourth")]);
                plan
            }
            Self::Jobs => {
                let mut plan = plan::generate(random);
                for wish in plan.iter_mut().flatten().filter(|wish| wish.tool == "send") {
                    wish.tool = "render".into();
                }
                plan.push(vec![Wish::new("job", "render", "film")]);
                plan
            }
            Self::Team => {
                let mut plan = plan::generate(random);
                // A response that needs a witness is made on its own.
                if plan[0][0].tool == "close" {
                    plan.insert(0, Vec::new());
                }
                plan[0].insert(0, Wish::new("there", plan::TRANSFER, "deputy"));
                plan.push(
                    ["n0 $n1", "n2", "$n3"]
                        .map(|to| Wish::new(to.replace(' ', ""), "clerk", to))
                        .into(),
                );
                plan.push(vec![Wish::new("back", plan::TRANSFER, "assistant")]);
                plan
            }
            Self::Workflow => Plan::new(),
            _ => plan::generate(random),
        }
    }
}

impl Simulation {
    /// Plays the plan. If its turn is given up, the next one asks for whatever is uncertain.
    pub(super) fn play(&mut self, resumes: bool) {
        let story = self.machine.state().story;
        if story == Story::Reviewed {
            self.reviewed_turn(1);
            return checks::all(self);
        }
        if story == Story::Workflow {
            if self.turn(1, resumes) {
                workflow::no_step_is_lost(&self.machine.state());
            }
            self.chat(2);
            return checks::all(self);
        }
        if !matches!(story, Story::Whole | Story::Jobs) {
            self.chat(0);
        }
        let completed = self.turn(1, resumes);
        let undoes = story == Story::Forked && (completed || self.machine.state().random.bool());
        if story == Story::Forked {
            self.fork(undoes.then_some(1));
        }
        if undoes {
            self.ask_for_everything_again();
        } else if !completed {
            self.ask_for_the_uncertain();
        }
        if story == Story::SummarisedTurns {
            self.chat(3);
            checks::what_left_the_window_is_told(self);
        }
        checks::all(self);
    }

    /// Plays a turn without calls.
    fn chat(&mut self, number: usize) {
        let plan = std::mem::take(&mut self.machine.state().plan);
        self.turn(number, true);
        self.machine.state().plan = plan;
    }

    fn ask_for_the_uncertain(&mut self) {
        let world = self.machine.state();
        let again = world.unsettled().into_iter().map(|call| {
            let to = call.parsed_arguments().unwrap()["to"].as_str().unwrap().to_owned();
            // The mark says that the model knows this to be a retry.
            Wish::new(world.wish_of(&call.id) + "?", &call.name, to)
        });
        let mut again: Vec<Wish> = again.collect();
        again.sort_by(|a, b| a.label.cmp(&b.label));
        again.dedup_by(|a, b| a.label == b.label);
        drop(world);
        self.ask_for(vec![again]);
    }

    /// The model pays no heed to what it is told of the undone turn, and makes each of its calls.
    fn ask_for_everything_again(&mut self) {
        let world = self.machine.state();
        let wishes = world.plan.iter().flatten();
        let calls = wishes.flat_map(|w| if w.has_parts() { w.parts() } else { vec![w.clone()] });
        let mut again: Vec<Wish> = Vec::new();
        for mut wish in calls {
            // Once a person has let a call be made again, it is this conversation's own.
            if again.iter().any(|other| (&other.tool, &other.to) == (&wish.tool, &wish.to)) {
                continue;
            }
            if world.effects.iter().any(|effect| effect.wish == wish.label) {
                wish.label += "?";
            }
            again.push(wish);
        }
        drop(world);
        self.ask_for(again.into_iter().map(|wish| vec![wish]).collect());
    }

    fn ask_for(&mut self, plan: Plan) {
        let mut world = self.machine.state();
        (world.plan, world.effects_before_interruption) = (plan, 0);
        drop(world);
        self.turn(2, true);
    }
}
