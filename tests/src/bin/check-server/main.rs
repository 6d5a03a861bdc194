//! Checks of `adk serve` that are too heavy for a test, or need outside material. `cargo xtask`
//! runs them. They use loopback only, and end by themselves.

mod audit;
mod exchanges;
mod files;
mod memory;
mod orphans;
mod paging;
mod replicas;
mod sleepers;
mod streams;

use std::{path::Path, process::ExitCode, time::Duration};

const USAGE: &str = "usage: check-server streams | files | memory | orphans | paging | replicas | \
    sleepers | exchanges DATA_DIR";

/// The longest that any check may take.
const DEADLINE: Duration = Duration::from_secs(1_200);

type Checked<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let check = async {
        match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["streams"] => streams::run().await,
            ["files"] => files::run().await,
            ["memory"] => memory::run().await,
            ["paging"] => paging::run().await,
            ["orphans"] => orphans::run().await,
            ["sleepers"] => sleepers::run().await,
            ["replicas"] => replicas::run().await,
            ["exchanges", data] => exchanges::run(Path::new(data)).await,
            _ => Err(USAGE.into()),
        }
    };
    match tokio::time::timeout(DEADLINE, check).await {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("{error}"),
        Err(_) => eprintln!("the check did not end within {DEADLINE:?}"),
    }
    ExitCode::FAILURE
}

fn ensure(holds: bool, otherwise: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into().into()) }
}
