//! Builds the toolset of skills.

use adk_core::code::Mount;
use adk_skills::SkillToolset;

use super::Setup;
use crate::{config::Executor, failure::Failure};

impl Setup {
    /// Returns the skills, and the mounts through which code sees their files.
    pub(crate) fn skills(&self) -> Result<(SkillToolset, Vec<Mount>), Failure> {
        let paths = self.config.skills.paths.iter().map(|path| self.path(path));
        let skills = SkillToolset::load(paths).map_err(Failure::usage)?;
        if matches!(self.config.code.executor, Executor::Remote | Executor::None) {
            return Ok((skills, Vec::new()));
        }
        let mounts = skills.mounts();
        Ok((skills.mounted(), mounts))
    }
}
