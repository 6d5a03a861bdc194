//! Guesses which expressions are booleans, sets and so on, to leave all other code at full speed.
//!
//! A wrong guess is harmless, because what is called in place of an operator checks the types.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::{
    Expr, Operator, Stmt, UnaryOp,
    visitor::{Visitor, walk_expr, walk_stmt},
};

use super::rewriter::MAX_DEPTH;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Dict,
    List,
    Set,
    Text,
}

/// What one snippet shows of its names, whatever their scope.
#[derive(Default)]
pub(super) struct Kinds<'a> {
    /// What is assigned to a variable, or returned by a function.
    names: HashMap<&'a str, Kind>,
    /// The variables to which a number is assigned.
    numbers: HashSet<&'a str>,
    /// The variables that are passed to `next`.
    pub iterators: HashSet<&'a str>,
    function: Option<&'a str>,
    depth: usize,
}

impl<'a> Kinds<'a> {
    pub(super) fn of(&self, expression: &Expr) -> Option<Kind> {
        match expression {
            Expr::BooleanLiteral(_) | Expr::Compare(_) => Some(Kind::Bool),
            Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => Some(Kind::Bool),
            Expr::Dict(_) | Expr::DictComp(_) => Some(Kind::Dict),
            Expr::List(_) | Expr::ListComp(_) => Some(Kind::List),
            Expr::Set(_) | Expr::SetComp(_) => Some(Kind::Set),
            Expr::StringLiteral(_) | Expr::FString(_) => Some(Kind::Text),
            Expr::BoolOp(chain) => chain.values.iter().find_map(|value| self.of(value)),
            Expr::BinOp(binary) => {
                let is_bitwise = matches!(binary.op, Operator::BitAnd | Operator::BitOr);
                let kind = self.of(&binary.right).or_else(|| match *binary.left {
                    Expr::BinOp(_) => None,
                    ref left => self.of(left),
                });
                kind.filter(|kind| is_bitwise || *kind != Kind::Bool)
            }
            Expr::Name(name) => self.names.get(name.id.as_str()).copied(),
            Expr::Call(call) => self.result_of(last_name_of(&call.func)?),
            _ => None,
        }
    }

    /// Whether this shows that it is a number, which no set or list is.
    pub(super) fn is_number(&self, expression: &Expr) -> bool {
        match expression {
            Expr::NumberLiteral(_) => true,
            Expr::Name(name) => self.numbers.contains(name.id.as_str()),
            Expr::BinOp(binary) => binary.op != Operator::Mult && self.is_number(&binary.right),
            _ => false,
        }
    }

    fn result_of(&self, function: &str) -> Option<Kind> {
        match function {
            "all" | "any" | "bool" | "endswith" | "startswith" => Some(Kind::Bool),
            "dict" | "defaultdict" | "OrderedDict" => Some(Kind::Dict),
            "list" | "sorted" => Some(Kind::List),
            "set" | "frozenset" | "keys" => Some(Kind::Set),
            _ if function.starts_with("is") => Some(Kind::Bool),
            _ => self.names.get(function).copied(),
        }
    }

    fn learn(&mut self, name: Option<&'a str>, value: Option<&Expr>) {
        self.numbers.extend(name.filter(|_| value.is_some_and(Expr::is_number_literal_expr)));
        if let Some((name, kind)) = name.zip(value.and_then(|value| self.of(value))) {
            self.names.entry(name).or_insert(kind);
        }
    }
}

impl<'a> Visitor<'a> for Kinds<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = self.function;
        match statement {
            Stmt::Assign(assign) => {
                for target in &assign.targets {
                    self.learn(name_of(target), Some(&assign.value));
                }
            }
            Stmt::AnnAssign(assign) => self.learn(name_of(&assign.target), assign.value.as_deref()),
            Stmt::Return(returned) => self.learn(outer, returned.value.as_deref()),
            Stmt::FunctionDef(function) => self.function = Some(&function.name),
            _ => {}
        }
        walk_stmt(self, statement);
        self.function = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Call(call) = expression
            && name_of(&call.func) == Some("next")
        {
            self.iterators.extend(call.arguments.args.first().and_then(name_of));
        }
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            walk_expr(self, expression);
            self.depth -= 1;
        }
    }
}

/// Returns `b` for `b` and for `a.b`.
pub(super) fn last_name_of(expression: &Expr) -> Option<&str> {
    expression.as_attribute_expr().map(|it| it.attr.as_str()).or(name_of(expression))
}

pub(super) fn name_of(expression: &Expr) -> Option<&str> {
    expression.as_name_expr().map(|name| name.id.as_str())
}
