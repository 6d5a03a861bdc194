//! Turns an import of one of the library's modules into assignments.

use ruff_python_ast::{StmtImport, StmtImportFrom};

use super::{library, rewriter::Rewriter};

impl Rewriter<'_> {
    pub(super) fn import(&mut self, import: &StmtImport) {
        if import.names.iter().all(|alias| library::module(&alias.name).is_none()) {
            return;
        }
        let mut statements = Vec::new();
        for alias in &import.names {
            // `import os.path` binds `os`.
            let package = alias.name.split('.').next().unwrap_or_default();
            let (variable, name) = match &alias.asname {
                Some(variable) => (variable.as_str(), alias.name.as_str()),
                None => (package, package),
            };
            statements.push(match library::module(&alias.name).and(library::module(name)) {
                Some(module) => {
                    self.found.files.insert(module.file);
                    format!("{variable} = ({})", library::variable(module.file))
                }
                None => format!("import {}", self.edits.take(alias)),
            });
        }
        self.edits.replace(import, statements.join("; "));
    }

    pub(super) fn import_from(&mut self, import: &StmtImportFrom) {
        let Some(from) = import.module.as_ref().filter(|_| import.level == 0) else { return };
        let Some(module) = library::module(from) else { return };
        let (mut native, mut statements) = (Vec::new(), Vec::new());
        for alias in &import.names {
            let name = alias.name.as_str();
            if name == "*" {
                for name in module.native_members().chain(module.own_members()) {
                    statements.push(format!("{name} = ({})", self.library(module.file, name)));
                }
            } else if module.own_members().any(|member| member == name) {
                let variable = alias.asname.as_ref().unwrap_or(&alias.name);
                statements.push(format!("{variable} = ({})", self.library(module.file, name)));
            } else {
                native.push(alias);
            }
        }
        match native.first() {
            None => {}
            Some(alias) if module.native_members().next().is_none() => {
                let message = format!("cannot import name '{}' from '{from}'", alias.name);
                statements
                    .push(format!("_adk_error = ImportError(\"{message}\"); raise (_adk_error)"));
            }
            Some(_) if statements.is_empty() => return,
            Some(_) => {
                let names: Vec<_> = native.iter().map(|alias| self.edits.take(*alias)).collect();
                statements.push(format!("from {from} import ({})", names.join(", ")));
            }
        }
        self.edits.replace(import, statements.join("; "));
    }
}
