//! What the user wants of a turn. Each wanted effect has a label, so that two identical calls can
//! be told apart from one call that is made twice.

use crate::fixture::*;

pub(super) const TRANSFER: &str = "transfer_to_agent";

/// One call that the model wants to make.
#[derive(Clone, Debug)]
pub(super) struct Wish {
    pub(super) label: String,
    pub(super) tool: String,
    /// The argument. A script or a Task sends to each word, and pays those that start with `$`.
    pub(super) to: String,
}

/// The responses that would do the job if nothing went wrong.
pub(super) type Plan = Vec<Vec<Wish>>;

impl Wish {
    pub(super) fn new(label: impl Into<String>, tool: &str, to: impl Into<String>) -> Self {
        Self { label: label.into(), tool: tool.into(), to: to.into() }
    }

    pub(super) fn has_parts(&self) -> bool {
        matches!(&*self.tool, "script" | "gather" | "clerk")
    }

    /// Returns the calls that a script or a Task makes for this wish.
    pub(super) fn parts(&self) -> Vec<Wish> {
        let part = |(index, to): (usize, &str)| {
            Wish::new(format!("{}/{index}", self.label), tool_for(to), to)
        };
        self.to.split(' ').enumerate().map(part).collect()
    }

    /// Returns the labels of the effects that this wish stands for.
    pub(super) fn effects(&self) -> Vec<String> {
        match &*self.tool {
            "look" | "inspect" | TRANSFER => Vec::new(),
            _ if self.has_parts() => self.parts().into_iter().map(|part| part.label).collect(),
            _ => vec![self.label.clone()],
        }
    }

    /// A script or a request says which wish it is for, and `wording` makes it another text.
    pub(super) fn arguments(&self, wording: usize) -> Value {
        let text = format!("{}:{wording}:{}", self.label, self.to);
        match &*self.tool {
            TRANSFER => json!({ "agent_name": self.to }),
            "clerk" => json!({ "request": text }),
            _ if self.has_parts() => to(&text),
            _ => to(&self.to),
        }
    }

    /// Reads the text of a script or a request.
    pub(super) fn from_text(text: &str) -> Self {
        let fields: Vec<&str> = text.lines().next().unwrap().split(':').collect();
        Self::new(fields[0], "script", fields[2])
    }
}

fn tool_for(to: &str) -> &'static str {
    if to.starts_with('$') { "pay" } else { "send" }
}

pub(super) fn generate(random: &mut fastrand::Rng) -> Plan {
    // With few names, many calls are identical. With many, few are.
    let names = [2, 4, 50][random.usize(..3)];
    let name = |random: &mut fastrand::Rng| format!("n{}", random.usize(..names));
    let mut plan = Plan::new();
    for step in 0..random.usize(2..=3) {
        if random.usize(..8) == 0 {
            plan.push(vec![Wish::new(format!("w{step}"), "close", name(random))]);
            continue;
        }
        let calls = random.usize(1..=3);
        let wish = |index: usize| {
            let tools =
                ["script", "gather", "clerk", "look", "send", "send", "post", "pay", "put", "file"];
            let mut wish =
                Wish::new(format!("w{step}{index}"), tools[random.usize(..10)], name(random));
            if wish.has_parts() {
                for _ in 0..random.usize(1..=2) {
                    wish.to += if random.usize(..4) == 0 { " $" } else { " " };
                    wish.to += &name(random);
                }
            }
            wish
        };
        plan.push((0..calls).map(wish).collect());
    }
    plan
}

/// Makes many steps whose calls all differ, so that a list of effects says which of them are done.
pub(super) fn generate_long(random: &mut fastrand::Rng) -> Plan {
    let step = |step: usize| {
        let tool = ["send", "post", "pay", "put", "file"][random.usize(..5)];
        vec![Wish::new(format!("w{step}"), tool, format!("n{step}"))]
    };
    (0..8).map(step).collect()
}
