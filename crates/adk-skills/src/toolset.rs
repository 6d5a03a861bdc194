//! The skills of an agent.

use std::{fmt, path::Path, sync::Arc};

use adk_core::{Tool, ToolError, Toolset, async_trait, code::Mount};

use crate::{discovery, skill::Skill, tools};

/// Why skills cannot be loaded. The message names the path.
#[derive(Clone, Debug, thiserror::Error)]
#[error("skills: {0}")]
pub struct SkillError(String);

/// Some skills, and the two read-only tools that open them.
#[derive(Clone)]
pub struct SkillToolset {
    skills: Arc<[Skill]>,
    problems: Vec<String>,
    tools: Vec<Arc<dyn Tool>>,
}

impl SkillToolset {
    /// Reads the skills at these paths. Each is a skill's folder, or has skills somewhere below it.
    ///
    /// A path that cannot be read is an error. A skill that cannot be read is left out, with a
    /// warning and a [problem](Self::problems).
    pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, SkillError> {
        let mut found = discovery::Found::default();
        for path in paths {
            found.search(path.as_ref()).map_err(SkillError)?;
        }
        found.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        let skills: Arc<[Skill]> = found.skills.into();
        Ok(Self { tools: tools::all(&skills, false), skills, problems: found.problems })
    }

    /// Returns the skills' names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.skills.iter().map(|skill| skill.name.as_str())
    }

    /// Says which skills were left out, and why.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Returns a read-only mount at `/skills/<name>` for each skill that has more than its
    /// `SKILL.md`. Give them to the executor of `execute_code`, and call [`mounted`](Self::mounted).
    pub fn mounts(&self) -> Vec<Mount> {
        let with_files = self.skills.iter().filter(|skill| skill.has_files);
        with_files.map(|skill| Mount::read_only(skill.folder.path(), skill.mount_path())).collect()
    }

    /// Tells the model that its code sees the [mounts](Self::mounts), and so can run scripts.
    #[must_use]
    pub fn mounted(self) -> Self {
        Self { tools: tools::all(&self.skills, true), ..self }
    }

    /// Returns the tools, which are none if there is no skill.
    pub fn list(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.clone()
    }
}

#[async_trait]
impl Toolset for SkillToolset {
    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        Ok(self.list())
    }

    fn instructions(&self) -> Option<String> {
        let mut text =
            String::from("If one of these skills fits the task, first read it with load_skill.");
        text.extend(self.skills.iter().map(|it| format!("\n- {}: {}", it.name, it.description)));
        Some(text)
    }
}

impl fmt::Debug for SkillToolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SkillToolset").field(&self.names().collect::<Vec<_>>()).finish()
    }
}
