//! The loop between a model and its tools, with the gate that makes it safe to interrupt.
//!
//! An [`Agent`] is a model, some tools and a store. A turn is a [`Run`]: await it for the outcome,
//! or read it as a stream of events.
//!
//! ```
//! use adk_core::{FnTool, ScriptedModel, Status};
//! use adk_runner::Agent;
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct City {
//!     name: String,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let weather = FnTool::new("weather", "Reports the weather.", |city: City, _| async move {
//!     Ok(format!("It is raining in {}.", city.name))
//! });
//! let model = ScriptedModel::new().call("weather", json!({"name": "Bergen"})).say("Rain.");
//! let agent = Agent::builder(model).tool(weather.read_only()).build()?;
//!
//! let outcome = agent.session("demo").run("What is the weather in Bergen?").await?;
//! assert_eq!((outcome.status, outcome.text.as_str()), (Status::Completed, "Rain."));
//! # Ok(())
//! # }
//! ```

mod agent;
mod call;
mod catalog;
mod control;
mod error;
mod gate;
mod hooks;
mod log;
pub mod policy;
mod session;
mod spans;
mod step;
mod text;
pub mod trial;
mod turn;
mod worker;

pub use crate::{
    agent::{Agent, AgentBuilder, Delivery, DeliveryError, Flow, Workflow, session_of_job},
    control::RunHandle,
    error::{BuildError, RunError, SteerError},
    log::RunEvent,
    session::{Input, OutputError, QueuedMessage, Resume, Run, Session, fork},
    step::Window,
    turn::{Budget, Task},
    worker::Worker,
};
