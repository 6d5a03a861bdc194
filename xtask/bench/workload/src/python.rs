//! Snippets for a Python REPL, timed by the clock on the wall.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::ms;

/// The interpreter's dump of these variables is 9 MB.
pub const LARGE_STATE: &str =
    "x = 41\nrows = [{'id': i, 'name': 'customer-' + str(i)} for i in range(150000)]";

/// A case stops early once it has taken this long.
const PATIENCE: Duration = Duration::from_secs(1);
const REPEATS: usize = 1_000;

/// Prints the time of one case. `execute` returns a snippet's value, and `call` is the expression
/// that calls the host's `double(i)`.
pub async fn run(
    case: &str,
    call: &str,
    mut execute: impl AsyncFnMut(&str) -> Result<Option<Value>>,
) -> Result<()> {
    let calls = format!("total = 0\nfor i in range(10):\n    total += {call}\ntotal");
    let make = format!("{LARGE_STATE}\nx + 1");
    let (state, code, value) = match case {
        "cold" => (None, "41 + 1", 42),
        "make" => (None, &*make, 42),
        "empty" => (Some("x = 41"), "x + 1", 42),
        "large" => (Some(LARGE_STATE), "x + 1", 42),
        "calls" => (Some(LARGE_STATE), &*calls, 90),
        _ => bail!("there is no case {case:?}"),
    };
    if let Some(state) = state {
        execute(state).await?;
    }
    let (began, mut count) = (Instant::now(), 0);
    while count < state.map_or(1, |_| REPEATS) && began.elapsed() < PATIENCE {
        let output = execute(code).await?;
        ensure!(output == Some(value.into()), "{code:?} gave {output:?}");
        count += 1;
    }
    // A mean, unlike a median, includes the work that is done only now and then.
    println!("{}", json!({"time": ms(began.elapsed()) / count as f64}));
    Ok(())
}
