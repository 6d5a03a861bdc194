//! Agent Skills as a toolset.
//!
//! A skill is a folder with a `SKILL.md`. The model is told each skill's name and description, gets
//! its instructions from `load_skill`, and its other files from `read_skill_file`. This crate runs
//! nothing and grants nothing: a skill's scripts run only where the agent has a sandbox.
//!
//! ```
//! use adk_skills::SkillToolset;
//!
//! let folder = tempfile::tempdir()?;
//! let text = "---\nname: refunds\ndescription: How to refund an order.\n---\nAsk for its number.";
//! std::fs::create_dir(folder.path().join("refunds"))?;
//! std::fs::write(folder.path().join("refunds/SKILL.md"), text)?;
//!
//! let skills = SkillToolset::load([folder.path()])?;
//! assert_eq!(skills.names().collect::<Vec<_>>(), ["refunds"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod discovery;
mod folder;
mod skill;
mod tools;
mod toolset;

pub use crate::toolset::{SkillError, SkillToolset};
