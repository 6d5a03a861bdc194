//! Walks a snippet, and rewrites each node after those within it.

use std::collections::BTreeSet;

use ruff_python_ast::{
    Expr, InterpolatedStringElement, Stmt,
    visitor::{Visitor, walk_expr, walk_interpolated_string_element, walk_stmt},
};

use super::{edits::Edits, kinds::Kinds, library};

/// Monty refuses expressions that are nested more deeply than this.
pub(super) const MAX_DEPTH: usize = 250;

#[derive(Default)]
pub(super) struct Rewritten {
    pub code: String,
    /// The files of the library that the code calls.
    pub files: BTreeSet<&'static str>,
    /// The names in the code for which the library has a built-in.
    pub builtins: BTreeSet<&'static str>,
    /// The special methods in the code that Monty never calls.
    pub ignored: BTreeSet<String>,
}

pub(super) struct Rewriter<'a> {
    pub edits: Edits<'a>,
    pub kinds: Kinds<'a>,
    pub found: Rewritten,
    depth: usize,
}

pub(super) fn rewrite(code: &str, body: &[Stmt]) -> Rewritten {
    let mut kinds = Kinds::default();
    kinds.visit_body(body);
    let mut rewriter =
        Rewriter { edits: Edits::new(code), kinds, found: Rewritten::default(), depth: 0 };
    rewriter.visit_body(body);
    Rewritten { code: rewriter.edits.finish(), ..rewriter.found }
}

impl Rewriter<'_> {
    /// Returns the expression for `member` of the library's `file`.
    pub(super) fn library(&mut self, file: &'static str, member: &str) -> String {
        self.found.files.insert(file);
        format!("{}.{member}", library::variable(file))
    }

    /// Takes an expression out, in a form that can stand anywhere.
    pub(super) fn operand(&mut self, expression: &Expr) -> String {
        format!("({})", self.edits.take(expression))
    }

    /// Passes an expression through a function of `adk_syntax.py`.
    pub(super) fn wrap(&mut self, function: &str, expression: &Expr) {
        let text = format!("{}({})", self.library("syntax", function), self.operand(expression));
        self.edits.replace(expression, text);
    }
}

impl<'a> Visitor<'a> for Rewriter<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        walk_stmt(self, statement);
        self.statement(statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if self.depth == MAX_DEPTH {
            return;
        }
        self.depth += 1;
        match expression {
            // A method that is called is not a method that is used as a value.
            Expr::Call(call) if let Expr::Attribute(method) = &*call.func => {
                self.visit_expr(&method.value);
                self.visit_arguments(&call.arguments);
            }
            _ => walk_expr(self, expression),
        }
        self.depth -= 1;
        self.expression(expression);
    }

    /// Monty does not evaluate annotations.
    fn visit_annotation(&mut self, _: &'a Expr) {}

    /// `f"{x=}"` prints its own source.
    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        if element.as_interpolation().is_none_or(|field| field.debug_text.is_none()) {
            walk_interpolated_string_element(self, element);
        }
    }
}
