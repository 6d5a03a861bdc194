//! Rewrites assignments and deletions that Monty can't compile or run.

use ruff_python_ast::{
    Expr, ExprSubscript, Operator, Stmt, StmtAssign, StmtAugAssign, StmtClassDef, StmtDelete,
};
use ruff_text_size::Ranged;

use super::{
    expressions::is_lazy,
    kinds::{Kind, name_of},
    rewriter::Rewriter,
};

impl Rewriter<'_> {
    pub(super) fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Assign(assign) => self.assignment(assign),
            Stmt::AugAssign(assign) => self.augmented(assign),
            Stmt::Delete(delete) => self.deletion(delete),
            Stmt::For(each) => self.header([&*each.target].into_iter(), &each.body),
            Stmt::With(with) => {
                let targets = with.items.iter().filter_map(|item| item.optional_vars.as_deref());
                self.header(targets, &with.body);
            }
            Stmt::ClassDef(class) => self.class(class),
            Stmt::Import(import) => self.import(import),
            Stmt::ImportFrom(import) => self.import_from(import),
            _ => {}
        }
    }

    /// `a[0], b.c = value` becomes `t0, t1 = value; a[0] = t0; b.c = t1`, which has Python's order.
    fn assignment(&mut self, assign: &StmtAssign) {
        let is_iterator =
            |target| name_of(target).is_some_and(|n| self.kinds.iterators.contains(n));
        if assign.targets.iter().any(is_iterator) && is_lazy(&assign.value) {
            self.wrap("iterator", &assign.value);
        }
        let is_beyond_monty = |target: &Expr| match target {
            Expr::Subscript(item) => item.slice.is_slice_expr(),
            _ => !target.is_attribute_expr() && has_item_or_attribute(target),
        };
        if assign.targets.iter().any(is_beyond_monty) {
            let mut stores = Vec::new();
            assign.targets.iter().for_each(|target| self.defer(target, &mut stores));
            let text = format!("{}; {}", self.edits.take(assign), stores.join("; "));
            self.edits.replace(assign, text);
        }
    }

    /// Does the same for the targets of a `for` or a `with`, at the start of its body.
    fn header<'e>(&mut self, targets: impl Iterator<Item = &'e Expr>, body: &[Stmt]) {
        let mut stores = Vec::new();
        for target in targets.filter(|target| has_item_or_attribute(target)) {
            self.defer(target, &mut stores);
        }
        if let Some(first) = body.first().filter(|_| !stores.is_empty()) {
            // No `;` may come before a compound statement, so there the later lines move by one.
            let separator = match self.edits.indentation(first.start()) {
                Some(indentation) if is_compound(first) => format!("\n{indentation}"),
                _ => "; ".into(),
            };
            let text = stores.join("; ") + &separator + &self.edits.take(first);
            self.edits.put(first, text);
        }
    }

    /// Puts a variable in the place of each single target, and adds the statement that stores it.
    fn defer(&mut self, target: &Expr, stores: &mut Vec<String>) {
        if let Some(parts) = parts_of(target) {
            return parts.iter().for_each(|part| self.defer(part, stores));
        }
        let variable = format!("_adk_value{}", stores.len());
        stores.push(match target {
            Expr::Subscript(item) if item.slice.is_slice_expr() => {
                let assign = self.library("syntax", "assign_slice");
                format!("{assign}({}, {variable})", self.subscript(item))
            }
            _ => format!("{} = ({variable})", self.operand(target)),
        });
        self.edits.put(target, variable);
    }

    /// Returns the container and the key, or the three parts of the slice, as arguments.
    pub(super) fn subscript(&mut self, item: &ExprSubscript) -> String {
        let mut arguments = vec![self.operand(&item.value)];
        match &*item.slice {
            Expr::Slice(slice) => {
                for part in [&slice.lower, &slice.upper, &slice.step] {
                    arguments.push(part.as_ref().map_or("None".into(), |part| self.operand(part)));
                }
            }
            key => arguments.push(self.operand(key)),
        }
        arguments.join(", ")
    }

    fn augmented(&mut self, assign: &StmtAugAssign) {
        let (target, value) = (self.kinds.of(&assign.target), self.kinds.of(&assign.value));
        let is_keyed = |kind| matches!(kind, Some(Kind::Set | Kind::Dict));
        let changes_container = match assign.op {
            Operator::Add => target == Some(Kind::List) && value != Some(Kind::List),
            Operator::Mult => target == Some(Kind::List),
            Operator::BitAnd | Operator::BitOr | Operator::BitXor | Operator::Sub => {
                let is_number = |side| self.kinds.is_number(side);
                is_keyed(target)
                    || is_keyed(value)
                    || !(is_number(&assign.target) || is_number(&assign.value))
            }
            _ => false,
        };
        match name_of(&assign.target) {
            Some(name) if changes_container => {
                let (update, value) =
                    (self.library("syntax", "update"), self.operand(&assign.value));
                let operator = assign.op.as_str();
                self.edits
                    .replace(assign, format!("{name} = {update}({name}, '{operator}', {value})"));
            }
            _ if matches!(assign.op, Operator::Add | Operator::Sub)
                && self.may_be_bool(&assign.value) =>
            {
                // Running totals are too common to pay for a call.
                let term = self.operand(&assign.value);
                let text = format!(
                    "(1 if (_adk_term := {term}) is True else 0 if _adk_term is False else _adk_term)"
                );
                self.edits.replace(&*assign.value, text);
            }
            _ => {}
        }
    }

    fn may_be_bool(&self, value: &Expr) -> bool {
        match self.kinds.of(value) {
            Some(kind) => kind == Kind::Bool,
            None => !(value.is_bin_op_expr() || value.is_number_literal_expr()),
        }
    }

    fn deletion(&mut self, delete: &StmtDelete) {
        let items = delete.targets.iter().map(Expr::as_subscript_expr);
        let Some(items) = items.collect::<Option<Vec<_>>>() else { return };
        let mut calls = Vec::new();
        for item in items {
            let function = if item.slice.is_slice_expr() { "delete_slice" } else { "delete" };
            calls.push(format!("{}({})", self.library("syntax", function), self.subscript(item)));
        }
        self.edits.replace(delete, calls.join("; "));
    }

    fn class(&mut self, class: &StmtClassDef) {
        let methods = class.body.iter().filter_map(Stmt::as_function_def_stmt);
        let names = methods.map(|method| method.name.as_str());
        self.found.ignored.extend(names.filter(|name| is_ignored(name)).map(String::from));
        if let [base] = class.bases()
            && name_of(base) == Some("object")
        {
            self.edits.put(base, String::new());
        }
    }
}

/// Whether this is a special method that Monty never calls.
fn is_ignored(method: &str) -> bool {
    const CALLED: [&str; 11] =
        ["contains", "enter", "eq", "exit", "hash", "index", "init", "iter", "next", "repr", "str"];
    let special = method.strip_prefix("__").and_then(|name| name.strip_suffix("__"));
    special.is_some_and(|name| !CALLED.contains(&name))
}

fn parts_of(target: &Expr) -> Option<&[Expr]> {
    match target {
        Expr::Tuple(tuple) => Some(&tuple.elts),
        Expr::List(list) => Some(&list.elts),
        Expr::Starred(starred) => Some(std::slice::from_ref(&starred.value)),
        _ => None,
    }
}

fn has_item_or_attribute(target: &Expr) -> bool {
    parts_of(target).map_or(!target.is_name_expr(), |parts| parts.iter().any(has_item_or_attribute))
}

fn is_compound(statement: &Stmt) -> bool {
    use Stmt::{ClassDef, For, FunctionDef, If, Try, While, With};
    matches!(statement, ClassDef(_) | For(_) | FunctionDef(_) | If(_) | Try(_) | While(_) | With(_))
}
