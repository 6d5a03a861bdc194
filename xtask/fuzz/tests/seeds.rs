//! Replays the seeds, among which are the inputs that once showed a fault.

use std::{fs, process::Command};

#[test]
fn no_seed_shows_a_fault() {
    for target in fs::read_dir("seeds").unwrap().map(Result::unwrap) {
        for seed in fs::read_dir(target.path()).unwrap().map(Result::unwrap) {
            let mut replay = Command::new(env!("CARGO_BIN_EXE_fuzz"));
            let ended =
                replay.env("ADK_FUZZ", target.file_name()).arg(seed.path()).output().unwrap();
            assert!(ended.status.success(), "{seed:?}: {}", String::from_utf8_lossy(&ended.stderr));
        }
    }
}
