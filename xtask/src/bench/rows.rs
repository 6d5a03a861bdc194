//! The table: what is measured, the targets, and how a row is written.

use super::contest::{ALL_PEERS, Chat, Runs, USUAL, Who, Work};

pub(super) const HEAD: &str = "\
| Row | Measure | This kit | Floor | rig 0.44 | adk-rust 2.3 | google-adk 2.17 | Target | Result |
|---|---|--:|--:|--:|--:|--:|---|---|
";

pub(super) struct Row {
    pub(super) name: &'static str,
    title: &'static str,
    pub(super) work: Work,
    /// The field of a contestant's output that the row shows.
    figure: &'static str,
    target: Target,
}

#[derive(Clone, Copy)]
enum Target {
    None,
    AtMost(f64),
    TimesFloor(f64),
    /// At least this many times as fast as the best peer.
    Faster(f64),
}

const fn row(
    name: &'static str,
    title: &'static str,
    work: Work,
    figure: &'static str,
    target: Target,
) -> Row {
    Row { name, title, work, figure, target }
}

const LONG: Chat = Chat { turns: 300, ..USUAL };

const fn python(case: &'static str, stored: bool) -> Work {
    Work::Python { case, stored }
}

#[rustfmt::skip]
pub(super) const ROWS: [Row; 24] = {
    use Target::{AtMost, Faster, None, TimesFloor};
    [
        row("memory", "CPU per step, 50 turns of OpenAI's events, in memory", Work::Chat(USUAL), "step", TimesFloor(1.4)),
        row("plain", "The same with short events", Work::Chat(Chat { shape: "plain", ..USUAL }), "step", TimesFloor(1.3)),
        row("paced", "5 turns, at 2 ms a delta", Work::Chat(Chat { turns: 5, pace: "2", ..USUAL }), "step", TimesFloor(1.2)),
        row("whole", "50 turns, each response in one write", Work::Chat(Chat { pace: "whole", ..USUAL }), "step", None),
        row("sqlite", "50 turns, in SQLite", Work::Chat(Chat { stored: true, ..USUAL }), "step", TimesFloor(2.3)),
        row("late", "The last 10 of 300 turns, in memory", Work::Chat(LONG), "last", TimesFloor(1.4)),
        row("peak", "Peak memory, 300 turns", Work::Chat(LONG), "peak", AtMost(15.0)),
        row("start", "Start to first chat request", Work::Chat(USUAL), "start", AtMost(9.0)),
        row("long", "CPU of a turn after 100,000 stored events", Work::LongSession, "time", TimesFloor(1.2)),
        row("tasks", "100 parallel Tasks of 500 ms each, in SQLite", Work::Tasks, "time", AtMost(1000.0)),
        row("search", "A search of 100,000 sessions in SQLite", Work::Search, "everyone", AtMost(50.0)),
        row("own", "The same, within one of their 1,000 users", Work::Search, "own", AtMost(50.0)),
        row("found", "Those of `search` that find their message", Work::Search, "found", None),
        row("indexing", "CPU that the index adds to a step in SQLite", Work::Indexing, "share", AtMost(10.0)),
        row("repl", "Python `x + 1`, empty session", python("empty", false), "time", Faster(1.0)),
        row("state", "`x + 1` with 9 MB of state", python("large", false), "time", Faster(500.0)),
        row("calls", "10 host calls with 9 MB of state", python("calls", false), "time", Faster(500.0)),
        row("cold", "New Python session to first result", python("cold", false), "time", AtMost(10.0)),
        row("kept", "`x + 1`, stored with the session in SQLite", python("empty", true), "time", None),
        row("dump", "Making 9 MB of state and storing it", python("make", true), "time", None),
        row("frame", "CPython's `df.shape`, with 50 MB of numbers, stored", Work::Frame("numbers"), "time", AtMost(50.0)),
        row("table", "The same, with text and dates among them", Work::Frame("mixed"), "time", AtMost(50.0)),
        row("reload", "The first of those in a new interpreter", Work::Frame("mixed"), "reload", None),
        row("crates", "Crates in core, model and runner, no TLS", Work::Crates, "crates", None),
    ]
};

impl Row {
    pub(super) fn line(&self, runs: &Runs) -> String {
        let median = |who| {
            let runs = runs.get(&who)?.iter();
            let mut values: Vec<f64> = runs.filter_map(|run| run[self.figure].as_f64()).collect();
            values.sort_by(f64::total_cmp);
            Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
        };
        let (ours, floor) = (median(Who::Us), median(Who::Floor));
        let unit = match self.figure {
            "peak" => " MB",
            "found" | "share" => "%",
            "crates" => "",
            _ => " ms",
        };
        let cell = |who| match (median(who), floor) {
            (None, _) => "–".into(),
            (Some(count), _) if unit.is_empty() => count.to_string(),
            (Some(value), Some(floor)) if who != Who::Floor => {
                format!("{}{unit} ({}×)", rounded(value), rounded(value / floor))
            }
            (Some(value), _) => format!("{}{unit}", rounded(value)),
        };
        let cells = [Who::Us, Who::Floor].into_iter().chain(ALL_PEERS).map(cell);
        let cells = cells.collect::<Vec<_>>().join(" | ");

        let verdict = |met| if met { "met" } else { "**missed**" }.to_owned();
        let (target, result) = match self.target {
            Target::None => ("–".into(), None),
            Target::AtMost(most) => (format!("≤ {most}{unit}"), ours.map(|us| verdict(us <= most))),
            Target::TimesFloor(most) => {
                let result = ours.zip(floor).map(|(us, floor)| verdict(us <= most * floor));
                (format!("≤ {most}× floor"), result)
            }
            Target::Faster(least) => {
                let best = ALL_PEERS.into_iter().filter_map(median).reduce(f64::min);
                let times = best.zip(ours).map(|(best, us)| best / us);
                let result = times.map(|n| format!("{} ({}×)", verdict(n >= least), rounded(n)));
                (format!("≥ {least}× the peer's speed"), result)
            }
        };
        let result = result.unwrap_or("–".into());
        format!("| `{}` | {} | {cells} | {target} | {result} |\n", self.name, self.title)
    }
}

/// Keeps three significant digits, and every digit before the point.
fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
