//! Compiles the Rust examples of the manual, and runs those that need no server.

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
    Architecture "docs/architecture.md"
    Chat "docs/chat.md"
    CodeExecution "docs/code-execution.md"
    CommandLine "docs/command-line.md"
    CPython "docs/cpython.md"
    Context "docs/context.md"
    Detached "docs/detached.md"
    Effects "docs/effects.md"
    EmbeddedModel "docs/embedded-model.md"
    Files "docs/files.md"
    Inspector "docs/inspector.md"
    ManyTools "docs/many-tools.md"
    Mcp "docs/mcp.md"
    McpConfig "docs/mcp-config.md"
    Memory "docs/memory.md"
    Models "docs/models.md"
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
    Teams "docs/teams.md"
    Testing "docs/testing.md"
    Trials "docs/trials.md"
    Workflows "docs/workflows.md"
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::PAGES;

    #[test]
    fn every_page_is_listed() {
        for page in fs::read_dir("../docs").unwrap() {
            let name = format!("docs/{}", page.unwrap().file_name().display());
            assert!(!name.ends_with(".md") || PAGES.contains(&&*name), "{name} is not listed");
        }
    }

    #[test]
    fn every_link_to_a_file_leads_to_one() {
        for page in PAGES.iter().map(|page| Path::new("..").join(page)) {
            for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
                let link = rest.split([')', '#']).next().unwrap();
                let found = link.contains("://") || page.with_file_name("").join(link).exists();
                assert!(found, "{page:?} links to {link:?}");
            }
        }
    }
}
