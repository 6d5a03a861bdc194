//! `/cost`: what each model has used in this session.

use std::collections::BTreeMap;

use adk_core::{Event, EventKind, model::Usage};
use pulldown_cmark::Alignment;

use super::Chat;
use crate::{
    failure::Failure,
    show::{columns::Table, line::Line, screen, style::Tone, terminal},
    transcript,
};

#[derive(Default)]
struct Spent {
    requests: u64,
    usage: Usage,
    /// Whether the cost of any request is not known.
    lacks_cost: bool,
}

impl Spent {
    fn add(&mut self, usage: Option<Usage>) {
        self.requests += 1;
        self.usage += usage.unwrap_or_default();
        self.lacks_cost |= usage.is_none_or(|usage| usage.cost.is_none());
    }

    fn row(&self, name: &str) -> Vec<Line> {
        let Usage { input_tokens, cached_tokens, output_tokens, cost, .. } = self.usage;
        let cost = match cost {
            None => "unknown".into(),
            Some(cost) if self.lacks_cost => format!("over {cost}"),
            Some(cost) => cost.to_string(),
        };
        let counts = [self.requests, input_tokens, cached_tokens, output_tokens];
        let cells = [name.into()].into_iter().chain(counts.map(|it| it.to_string())).chain([cost]);
        cells.map(|cell: String| Line::new(Tone::Plain, &cell)).collect()
    }
}

impl Chat<'_> {
    pub(super) async fn show_cost(&self) -> Result<(), Failure> {
        let (mut models, mut all) = (BTreeMap::<String, Spent>::new(), Spent::default());
        let mut latest = None;
        let add = |event: &Event| {
            let (model, usage) = match &event.kind {
                EventKind::Reply(reply) => {
                    let Some(model) = &reply.model else { return };
                    if event.branch.is_none() {
                        let admitted = reply.admitted.map(|count| count.tokens);
                        latest = reply.usage.map(|usage| usage.input_tokens).or(admitted);
                    }
                    (model, reply.usage)
                }
                EventKind::Summarised(it) if it.admitted.is_some() => (&it.model, it.usage),
                _ => return,
            };
            models.entry(model.clone()).or_default().add(usage);
            all.add(usage);
        };
        if self.store.has(self.key()).await? {
            transcript::read(&*self.store.sessions, self.key(), add).await?;
        }
        if models.is_empty() {
            terminal::say(Tone::Plain, "No model has answered in this session yet.");
            return Ok(());
        }

        let mut table =
            Table::with_heading(&["Model", "Requests", "Tokens in", "Cached", "Out", "Cost"]);
        table.alignments = [vec![Alignment::Left], vec![Alignment::Right; 5]].concat();
        for (name, spent) in &models {
            table.rows.push(spent.row(if name.is_empty() { "(unnamed)" } else { name }));
        }
        if models.len() > 1 {
            table.rows.push(all.row("In all"));
        }
        terminal::show(&table.lines(screen::width()));
        if let Some(tokens) = latest {
            terminal::say(Tone::Quiet, &format!("The latest step read {tokens} tokens."));
        }
        if all.lacks_cost {
            terminal::say(Tone::Quiet, "Where a server reports no cost, set model.prices.");
        }
        Ok(())
    }
}
