//! The loop, the gate and the policies, through the public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admission;
mod approval;
mod budgets;
mod cancellation;
mod commands;
mod completion;
mod delegation;
mod fast_lanes;
mod files;
mod fixture;
mod hung_hooks;
mod inner_calls;
mod input_checks;
mod lease;
mod orderly_stops;
mod parallel;
mod partial_failures;
mod plugins;
mod projection;
mod recovery;
mod refusals;
mod repairs;
mod repeats;
mod retraction;
mod retries;
mod settling;
mod simulation;
mod slips;
mod state;
mod steering;
mod tasks;
mod trials;
mod uncertainty;
mod validation;
mod witness;
