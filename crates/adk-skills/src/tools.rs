//! The tools `load_skill` and `read_skill_file`.

use std::{fmt::Write, sync::Arc};

use adk_core::{
    Effect, File, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, file::safe_name,
};
use serde_json::{Value, json};

use crate::{folder, skill::Skill};

const MAX_LISTED_FILES: usize = 200;
const MAX_FILE_MIB: u64 = 16;

/// What a tool does with the skill that a call names.
type Action = fn(&SkillTool, &Skill, &Value) -> Result<ToolOutput, ToolError>;

#[derive(Clone)]
struct SkillTool {
    spec: Arc<ToolSpec>,
    skills: Arc<[Skill]>,
    is_mounted: bool,
    action: Action,
}

pub(crate) fn all(skills: &Arc<[Skill]>, is_mounted: bool) -> Vec<Arc<dyn Tool>> {
    if skills.is_empty() {
        return Vec::new();
    }
    let names: Vec<&str> = skills.iter().map(|skill| skill.name.as_str()).collect();
    let skill = json!({"type": "string", "enum": names});
    let tool = |name: &str, description: &str, properties: Value, action: Action| {
        let required: Vec<&String> =
            properties.as_object().into_iter().flat_map(|it| it.keys()).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        let mut spec = ToolSpec::new(name, description, schema);
        (spec.effect, spec.parallel_safe) = (Effect::ReadOnly, true);
        let (spec, skills) = (Arc::new(spec), skills.clone());
        Arc::new(SkillTool { spec, skills, is_mounted, action }) as Arc<dyn Tool>
    };
    vec![
        tool("load_skill", "Returns a skill's instructions.", json!({"name": skill}), load),
        tool(
            "read_skill_file",
            "Returns a file of a skill, by the path that load_skill lists.",
            json!({"name": {"type": "string"}, "path": {"type": "string"}}),
            read,
        ),
    ]
}

#[async_trait]
impl Tool for SkillTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, arguments: Value, _: ToolContext) -> Result<ToolOutput, ToolError> {
        let tool = self.clone();
        let work = move || match tool.skills.iter().find(|skill| arguments["name"] == *skill.name) {
            Some(skill) => (tool.action)(&tool, skill, &arguments),
            None => Err(ToolError::failed("`name` must be that of a skill, as for load_skill")),
        };
        tokio::task::spawn_blocking(work).await?
    }
}

fn load(tool: &SkillTool, skill: &Skill, _: &Value) -> Result<ToolOutput, ToolError> {
    let mut text = skill.body.clone();
    if let Some(needs) = &skill.compatibility {
        let _ = write!(text, "\n\nThis skill needs: {needs}");
    }
    let mut files = skill.folder.files().filter(|file| *file != skill.main).peekable();
    if files.peek().is_some() {
        text += "\n\nIts files, for read_skill_file:";
        text.extend(files.by_ref().take(MAX_LISTED_FILES).map(|file| format!("\n- {file}")));
        text.extend(files.next().map(|_| "\nIt has more, which are not listed."));
        let _ = match tool.is_mounted && skill.has_files {
            true => write!(
                text,
                "\nexecute_code sees them in {}. Its scripts can run only there.",
                skill.mount_path()
            ),
            false => write!(text, "\nIts scripts can be read, but not run from their folder."),
        };
    }
    Ok(ToolOutput::new(text))
}

fn read(_: &SkillTool, skill: &Skill, arguments: &Value) -> Result<ToolOutput, ToolError> {
    let path = arguments["path"].as_str().unwrap_or_default();
    let path = path.strip_prefix(&format!("{}/", skill.mount_path())).unwrap_or(path);
    let bytes = skill.folder.read(path, MAX_FILE_MIB);
    let bytes =
        bytes.map_err(|why| ToolError::failed(format!("cannot read {path:.200?}: {why}")))?;
    // A PDF may well be valid UTF-8.
    if let Some(text) = folder::text(&bytes).filter(|text| !text.starts_with("%PDF-")) {
        return Ok(ToolOutput::new(text));
    }
    let file = File::new(format!("{}/{}", skill.name, safe_name(path, "")), bytes)?;
    let mut output = ToolOutput::new(format!("It is not UTF-8 text, so it was saved as {file}."));
    output.files.push(file);
    Ok(output)
}
