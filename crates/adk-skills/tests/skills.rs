//! Finding skills, and opening them.
#![allow(clippy::unwrap_used)]

use std::fs;

use adk_core::{Effect, ToolContext, ToolError, ToolOutput, Toolset};
use adk_skills::SkillToolset;
use serde_json::{Value, json};
use tempfile::TempDir;

const PDF: &str =
    "---\nname: pdf\ndescription: Fills forms.\n---\n\n# Forms\nRun scripts/fill.py.\n";

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn catalogue(skills: &SkillToolset) -> Vec<String> {
    skills.instructions().unwrap().lines().skip(1).map(Into::into).collect()
}

async fn call(skills: &SkillToolset, tool: usize, given: Value) -> Result<ToolOutput, ToolError> {
    skills.list()[tool].call(given, ToolContext::detached()).await
}

async fn load(skills: &SkillToolset) -> String {
    call(skills, 0, json!({"name": "pdf"})).await.unwrap().content.as_str().unwrap().into()
}

async fn read(skills: &SkillToolset, path: &str) -> Result<ToolOutput, ToolError> {
    call(skills, 1, json!({"name": "pdf", "path": path})).await
}

#[tokio::test]
async fn a_skill_is_disclosed_in_three_steps() {
    let folder = folder(&[
        ("team/pdf/SKILL.md", PDF.as_bytes()),
        ("team/pdf/scripts/fill.py", b"print(1)"),
        ("team/pdf/assets/blank.pdf", b"%PDF-1.4"),
        ("team/pdf/.git/config", b""),
        ("team/pdf/inner/SKILL.md", b"---\ndescription: Not one.\n---"),
        ("node_modules/x/SKILL.md", b"---\ndescription: Nor this.\n---"),
    ]);
    let skills = SkillToolset::load([folder.path()]).unwrap();

    assert_eq!(catalogue(&skills), ["- pdf: Fills forms."]);
    assert!(skills.list().iter().all(|tool| tool.spec().effect == Effect::ReadOnly));
    assert_eq!(
        load(&skills).await,
        "# Forms\nRun scripts/fill.py.\n\nIts files, for read_skill_file:\n- assets/blank.pdf\n\
         - inner/SKILL.md\n- scripts/fill.py\nIts scripts can be read, but not run from their folder."
    );
    assert_eq!(read(&skills, "./scripts\\fill.py").await.unwrap().content, "print(1)");
    let blank = read(&skills, "assets/blank.pdf").await.unwrap().files.remove(0);
    assert_eq!((blank.name(), blank.media_type()), ("pdf/blank.pdf", "application/pdf"));
    assert_eq!(skills.mounts()[0].path, "/skills/pdf");
    assert!(load(&skills.mounted()).await.contains("execute_code sees them in /skills/pdf."));
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_outside_the_folder_is_listed_or_read() {
    let folder = folder(&[
        ("store/pdf/SKILL.md", PDF.as_bytes()),
        ("store/pdf/a.txt", b"inside"),
        ("store/pdf-other/secret.txt", b"secret"),
        ("skills/README.md", b""),
    ]);
    let link = |to: &str, at: &str| std::os::unix::fs::symlink(to, folder.path().join(at)).unwrap();
    link("../store/pdf", "skills/pdf");
    link("../pdf-other/secret.txt", "store/pdf/file");
    link("../pdf-other", "store/pdf/folder");
    link("a.txt", "store/pdf/b.txt");
    let skills = SkillToolset::load([folder.path().join("skills")]).unwrap();

    let absolute = folder.path().join("store/pdf-other/secret.txt");
    let paths = ["../pdf-other/secret.txt", "..\\none", "file", "folder/secret.txt"];
    for path in paths.into_iter().chain(absolute.to_str()) {
        let error = read(&skills, path).await.unwrap_err();
        assert!(error.message().ends_with("outside the skill's folder"), "{error}");
    }
    assert!(read(&skills, "").await.unwrap_err().message().ends_with("not a file"));
    assert_eq!(read(&skills, "b.txt").await.unwrap().content, "inside");
    assert!(load(&skills).await.contains("file:\n- a.txt\n- b.txt\nIts"));
}

#[tokio::test]
async fn a_skill_works_however_it_was_written() {
    let windows = format!("\u{feff}{}", PDF.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let with = |line: &str| PDF.replace("description: Fills forms.", line).into_bytes();
    for (bytes, description) in [
        (windows.into_bytes(), "Fills forms."),
        (utf16, "Fills forms."),
        (format!("\n{}", PDF.replace("---", "--- ")).into_bytes(), "Fills forms."),
        (PDF.replace("name: pdf\n", "").into_bytes(), "Fills forms."),
        (with("description: >\n  Fills\n  forms.\nmetadata: {version: 1.0}"), "Fills forms."),
        (with("description: Use when: it's a form"), "Use when: it's a form"),
        (with("description:\u{a0}Fills forms."), "Fills forms."),
        (with("description: Fills\n  forms: all\n\n  of them"), "Fills forms: all of them"),
        (with("description:\n  Use when: a form"), "Use when: a form"),
        (with("description: Fills\nforms."), "Fills forms."),
        (with("description: \"PDF\" forms"), "\"PDF\" forms"),
        (with("description: |\n  Use: forms\nargument-hint: [a] [b]"), "Use: forms"),
        (with("description: Forms\nmetadata:\n\tby: @us\nlicense: A\nlicense: B"), "Forms"),
        (with("description: [beta] Forms"), "[beta] Forms"),
        (with("description: 2024\nallowed-tools: [Bash]"), "2024"),
    ] {
        let folder = folder(&[("pdf/skill.md", &bytes)]);
        let skills = SkillToolset::load([folder.path().join("pdf")]).unwrap();
        assert_eq!(
            catalogue(&skills),
            [format!("- pdf: {description}")],
            "{:?}",
            skills.problems()
        );
        assert_eq!(load(&skills).await, "# Forms\nRun scripts/fill.py.");
    }
}

#[test]
fn a_broken_skill_is_reported_and_costs_no_other() {
    let large = PDF.repeat(20_000);
    let folder = folder(&[
        ("a/SKILL.md", PDF.as_bytes()),
        ("b/SKILL.md", PDF.as_bytes()),
        ("c/SKILL.md", b"# No header"),
        ("d/SKILL.md", b"---\nname: d\n---\n"),
        ("e/SKILL.md", b"---\nname: e\ndescription: \"open\n---\n"),
        ("f/SKILL.md", b"---\ndescription: caf\xe9\n---\n"),
        ("g/SKILL.md", large.as_bytes()),
        ("h/SKILL.md", b"---\ndescription: By hand.\ndisable-model-invocation: true\n---\n"),
        ("i/SKILL.md", b"---\nname: ../Tax Forms\ndescription: \"One\\n- b: two\"\n---\n"),
    ]);
    let skills = SkillToolset::load([folder.path(), &folder.path().join("a/SKILL.md")]).unwrap();

    assert_eq!(catalogue(&skills), ["- pdf: Fills forms.", "- Tax-Forms: One - b: two"]);
    let causes = ["has its name", "`---`", "no `description`", "line 3", "not UTF-8", "1 MiB"];
    assert_eq!(skills.problems().len(), causes.len(), "{:?}", skills.problems());
    for (problem, cause) in skills.problems().iter().zip(causes) {
        assert!(problem.contains(cause) && problem.contains("SKILL.md"), "{problem}");
    }
}

#[test]
fn a_missing_path_is_an_error_and_an_empty_one_offers_nothing() {
    let folder = folder(&[]);
    let error = SkillToolset::load([folder.path().join("skils")]).unwrap_err();
    assert!(error.to_string().contains("skils"), "{error}");
    let none = SkillToolset::load([folder.path()]).unwrap();
    assert!(none.list().is_empty() && none.problems()[0].contains("no folder with a SKILL.md"));
}
