//! Keeps the manual true: compiles its Rust examples, runs those that need no server, follows its
//! links and replays the guide.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            struct $name;
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    Readme "README.md"
    Contributing "CONTRIBUTING.md"
    Agents "docs/agents.md"
    Architecture "docs/architecture.md"
    Chat "docs/chat.md"
    CodeExecution "docs/code-execution.md"
    CommandLine "docs/command-line.md"
    Concepts "docs/concepts.md"
    CPython "docs/cpython.md"
    Context "docs/context.md"
    Detached "docs/detached.md"
    Effects "docs/effects.md"
    EmbeddedModel "docs/embedded-model.md"
    Files "docs/files.md"
    GoogleAdk "docs/google-adk.md"
    Guide "docs/guide.md"
    Inspector "docs/inspector.md"
    ManyTools "docs/many-tools.md"
    Mcp "docs/mcp.md"
    McpConfig "docs/mcp-config.md"
    Memory "docs/memory.md"
    Models "docs/models.md"
    Monty "docs/monty.md"
    OpenApi "docs/openapi.md"
    Operations "docs/operations.md"
    Pauses "docs/pauses.md"
    Performance "docs/performance.md"
    Policies "docs/policies.md"
    Postgresql "docs/postgresql.md"
    Sandboxes "docs/sandboxes.md"
    Server "docs/server.md"
    Sessions "docs/sessions.md"
    Skills "docs/skills.md"
    StoredFormat "docs/stored-format.md"
    Teams "docs/teams.md"
    Testing "docs/testing.md"
    Tools "docs/tools.md"
    Trials "docs/trials.md"
    Workflows "docs/workflows.md"
}

#[cfg(test)]
mod tests {
    use std::{
        collections::HashMap, env, fs, os::unix::process::ExitStatusExt, path::Path,
        process::Command,
    };

    use super::PAGES;
    use crate::home::{Home, program};

    fn read(page: impl AsRef<Path>) -> String {
        fs::read_to_string(Path::new("..").join(page)).unwrap()
    }

    /// Returns the fenced blocks of one language.
    fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
        let fenced = text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
    }

    /// Returns the names by which links reach a page's headings.
    fn anchors(text: &str) -> Vec<String> {
        let prose = text.split("```").step_by(2).flat_map(str::lines);
        let headings = prose.filter_map(|line| line.strip_prefix('#')?.split_once(' '));
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
        headings
            .map(|(_, title)| title.to_lowercase().replace(is_dropped, "").replace(' ', "-"))
            .collect()
    }

    /// Runs a line as a shell would, and returns what a terminal shows.
    fn type_in(home: &Home, line: &str) -> String {
        let examples = program("examples/refunds").with_file_name("");
        let path = format!("{}:{}", examples.display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec env {line}")]).env_clear().env("PATH", path);
        let output = shell.current_dir(home.path("")).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        match output.status.signal() {
            Some(9) => printed + "Killed\n",
            _ => printed,
        }
    }

    /// Returns the id of the call that a line of the guide's program names.
    fn named_call(output: &str) -> Option<&str> {
        Some(output.split_once("repeats call ")?.1.split_once(',')?.0)
    }

    #[test]
    fn every_page_is_listed_here_and_in_the_readme() {
        let readme = read("README.md");
        for page in fs::read_dir("../docs").unwrap() {
            let name = format!("docs/{}", page.unwrap().file_name().display());
            if name.ends_with(".md") {
                assert!(PAGES.contains(&&*name), "{name} is not listed here");
                assert!(readme.contains(&format!("]({name})")), "{name} is not in the README");
            }
        }
    }

    #[test]
    fn every_link_leads_to_a_file_and_to_its_heading() {
        for page in PAGES.iter().map(Path::new) {
            for rest in read(page).split("](").skip(1) {
                let link = rest.split(')').next().unwrap();
                if link.contains("://") {
                    continue;
                }
                let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
                let target = match file {
                    "" => page.to_owned(),
                    _ => page.with_file_name(file),
                };
                let found = Path::new("..").join(&target).exists()
                    && (anchor.is_empty() || anchors(&read(target)).iter().any(|it| it == anchor));
                assert!(found, "{page:?} links to {link:?}");
            }
        }
    }

    #[test]
    fn the_guide_quotes_its_program() {
        let unindented = |code: &str| code.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let (guide, source) = (read("docs/guide.md"), unindented(&read("examples/refunds.rs")));
        let quotes = blocks(&guide, "rs");
        assert!(!quotes.is_empty());
        for quote in quotes {
            assert!(source.contains(&unindented(quote)), "the program does not have:\n{quote}");
        }
    }

    #[test]
    fn the_guide_and_the_readme_show_what_the_program_prints() {
        for page in ["docs/guide.md", "README.md"] {
            let (home, session) = (Home::default(), blocks(&read(page), "console").concat());
            assert!(session.starts_with("$ "), "{page} has no commands");
            // Each session has call ids of its own, so the page's stand for the real ones.
            let mut ids = HashMap::<&str, String>::new();
            let with_real_ids = |text: &str, ids: &HashMap<&str, String>| {
                ids.iter().fold(text.to_owned(), |text, (shown, real)| text.replace(shown, real))
            };
            for exchange in session.split("$ ").skip(1) {
                let (line, shown) = exchange.split_once('\n').unwrap();
                let printed = type_in(&home, &with_real_ids(line, &ids));
                ids.extend(named_call(shown).zip(named_call(&printed).map(String::from)));
                assert_eq!(printed, with_real_ids(shown, &ids), "{page}: {line}");
            }
        }
    }
}
