//! The arguments for a skill's tools on the first line, and then its `SKILL.md`.

use std::fs;

use adk_core::ToolContext;
use adk_skills::SkillToolset;
use anyhow::{Result, ensure};

use crate::turn;

const OUTSIDE: &str = "This file is outside the skill.";

pub(crate) async fn check(input: &[u8]) -> Result<()> {
    let (arguments, file) = turn::split_arguments(input);
    let folder = tempfile::tempdir()?;
    let skill = folder.path().join("a");
    fs::create_dir(&skill)?;
    fs::write(skill.join("SKILL.md"), file)?;
    fs::write(skill.join("in"), "This file is inside.")?;
    fs::write(folder.path().join("out"), OUTSIDE)?;

    let Ok(skills) = SkillToolset::load([skill]) else { return Ok(()) };
    ensure!(skills.names().all(|name| !name.contains(['/', '.'])), "a name is a path: {skills:?}");
    for tool in skills.list() {
        let result = tool.call(arguments.clone(), ToolContext::detached()).await;
        ensure!(!result.is_ok_and(|output| output.content == OUTSIDE), "{arguments} led outside");
    }
    turn::run(turn::agent(arguments).toolset(skills), "Act.").await
}
