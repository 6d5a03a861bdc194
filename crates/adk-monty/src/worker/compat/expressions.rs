//! Rewrites operators, methods and generator expressions.

use monty_types::ExcType;
use ruff_python_ast::{
    CmpOp, Expr, ExprAttribute, ExprBinOp, ExprCall, ExprCompare, ExprGenerator, ExprSubscript,
    Operator,
};

use super::{
    kinds::{Kind, last_name_of, name_of},
    library,
    rewriter::Rewriter,
};

/// Methods that `adk_methods.py` adds, or does better however they are called.
const ADDED: &str = "as_integer_ratio bit_count bit_length difference_update format_map from_bytes \
    from_iterable glob intersection_update is_integer isprintable maketrans move_to_end open \
    read_text rglob sub subn symmetric_difference_update to_bytes translate write_text";
/// The same for `adk_dates.py`.
const DATES: &str = "astimezone combine fromordinal fromtimestamp isocalendar strftime strptime \
    timetuple toordinal utcfromtimestamp";
/// Methods that Monty can call, but not hand over as a value.
const VALUES: &str = "add append appendleft capitalize casefold count decode difference discard \
    encode endswith extend find findall format fullmatch get index intersection isalnum isalpha \
    isdecimal isdigit islower isnumeric isspace istitle isupper items join keys lower lstrip match \
    pop popleft remove replace rstrip search setdefault split startswith strip swapcase title union \
    update upper values";
const TYPES: &str = "bytes dict float frozenset int list set str tuple";
/// What takes types in square brackets.
const GENERIC: &str = "Callable Dict List Optional Set Tuple Union dict list set tuple";
/// Monty gives a list for each of these.
const LAZY: &str = "enumerate filter map reversed zip";

fn has(list: &str, name: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

/// Whether CPython gives an iterator for this, and Monty a list.
pub(super) fn is_lazy(expression: &Expr) -> bool {
    match expression {
        Expr::Call(call) => name_of(&call.func).is_some_and(|name| has(LAZY, name)),
        _ => expression.is_generator_expr(),
    }
}

impl Rewriter<'_> {
    pub(super) fn expression(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_load() => {
                self.found.builtins.extend(library::builtin(&name.id));
            }
            Expr::Attribute(attribute) if attribute.ctx.is_load() => self.attribute(attribute),
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(comparison) => self.comparison(comparison),
            Expr::Subscript(item) if item.ctx.is_load() => self.generic(item),
            Expr::Call(call) => match &*call.func {
                function if last_name_of(function) == Some("timedelta") => {
                    let wrapper = self.library("dates", "with_fractions");
                    let text = format!("{wrapper}({})", self.operand(function));
                    self.edits.replace(function, text);
                }
                Expr::Attribute(method) if has(DATES, &method.attr) => self.date_method(method),
                Expr::Attribute(method) if needs_library(call, method) => self.method(method),
                Expr::Name(function) => self.builtin_call(call, &function.id),
                _ => {}
            },
            _ => {}
        }
    }

    fn attribute(&mut self, attribute: &ExprAttribute) {
        let name = attribute.attr.as_str();
        if matches!(name, "environ" | "__name__") {
            let read = self.library("syntax", name.trim_matches('_'));
            let owner = self.operand(&attribute.value);
            self.edits.replace(attribute, format!("{read}({owner})"));
        } else if has(DATES, name) {
            self.date_method(attribute);
        } else if (has(VALUES, name) || has(ADDED, name))
            && name_of(&attribute.value) != Some("self")
        {
            self.method(attribute);
        }
    }

    fn method(&mut self, method: &ExprAttribute) {
        let (find, owner) = (self.library("methods", "find"), self.operand(&method.value));
        let name = &method.attr;
        // Some of Monty's methods refuse even an empty `**`.
        let call = format!(
            "lambda _adk_o, *_adk_a, **_adk_k: \
            _adk_o.{name}(*_adk_a, **_adk_k) if _adk_k else _adk_o.{name}(*_adk_a)"
        );
        self.edits.replace(method, format!("{find}({owner}, '{name}', {call})"));
    }

    fn date_method(&mut self, method: &ExprAttribute) {
        let (find, owner) = (self.library("dates", "find"), self.operand(&method.value));
        self.edits.replace(method, format!("{find}({owner}, '{}')", method.attr));
    }

    fn generic(&mut self, item: &ExprSubscript) {
        if name_of(&item.value).is_some_and(|name| has(GENERIC, name))
            && !item.slice.is_slice_expr()
        {
            let text = format!("{}({})", self.library("syntax", "item"), self.subscript(item));
            self.edits.replace(item, text);
        }
    }

    fn binary(&mut self, binary: &ExprBinOp) {
        let kinds = [self.kinds.of(&binary.left), self.kinds.of(&binary.right)];
        let function = match binary.op {
            Operator::Mod if kinds[0] == Some(Kind::Text) => self.library("percent", "percent"),
            Operator::BitOr if kinds.contains(&Some(Kind::Dict)) => self.library("syntax", "union"),
            operator => {
                self.as_number(operator, &binary.left);
                return self.as_number(operator, &binary.right);
            }
        };
        let (left, right) = (self.operand(&binary.left), self.operand(&binary.right));
        self.edits.replace(binary, format!("{function}({left}, {right})"));
    }

    /// Turns a boolean into an integer, for the operators that would refuse it.
    fn as_number(&mut self, operator: Operator, operand: &Expr) {
        if matches!(operator, Operator::Add | Operator::Sub | Operator::Mod)
            && self.kinds.of(operand) == Some(Kind::Bool)
        {
            self.wrap("number", operand);
        }
    }

    fn comparison(&mut self, comparison: &ExprCompare) {
        if let ([operator @ (CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE)], [right]) =
            (&*comparison.ops, &*comparison.comparators)
            && [&*comparison.left, right].iter().any(|side| self.kinds.of(side) == Some(Kind::Set))
        {
            let compare = self.library("syntax", "compare");
            let (left, right) = (self.operand(&comparison.left), self.operand(right));
            self.edits.replace(comparison, format!("{compare}({left}, '{operator}', {right})"));
        }
    }

    fn builtin_call(&mut self, call: &ExprCall, function: &str) {
        if function == "print" && call.arguments.find_keyword("file").is_some() {
            let print = self.library("syntax", "print_to");
            return self.edits.replace(&*call.func, print);
        }
        if !call.arguments.keywords.is_empty() {
            return;
        }
        let text = match (function, &*call.arguments.args) {
            ("any", [Expr::Generator(items)]) => {
                let (clauses, test) = (self.stoppable(items), self.operand(&items.elt));
                format!("any([not _adk_while.stop(){clauses} if {test}])")
            }
            ("all", [Expr::Generator(items)]) => {
                let (clauses, test) = (self.stoppable(items), self.operand(&items.elt));
                format!("all([_adk_while.stop(){clauses} if not {test}])")
            }
            ("next", [Expr::Generator(items), default @ ..]) if default.len() < 2 => {
                let (clauses, item) = (self.stoppable(items), self.operand(&items.elt));
                let default = default.first().map(|it| self.edits.take(it)).unwrap_or_default();
                let iterator = self.library("syntax", "iterator");
                format!("next({iterator}([({item}, _adk_while.stop())[0]{clauses}]), {default})")
            }
            ("next", [items, ..]) if is_lazy(items) => return self.wrap("iterator", items),
            ("bytes", [source]) if !source.is_starred_expr() => return self.wrap("packed", source),
            ("object", []) => format!("{}()", self.library("syntax", "Object")),
            (_, [] | [Expr::StringLiteral(_) | Expr::FString(_)]) => return,
            _ if function.parse::<ExcType>().is_ok() => {
                let message = self.library("syntax", "message");
                format!("{function}({message}{})", self.edits.take(&call.arguments))
            }
            _ => return,
        };
        self.edits.replace(call, text);
    }

    /// Returns the clauses of a generator expression, in a form that `_adk_while.stop()` ends.
    fn stoppable(&mut self, items: &ExprGenerator) -> String {
        let mut text = String::new();
        for clause in &items.generators {
            let (target, source) = (self.edits.take(&clause.target), self.operand(&clause.iter));
            // The first source belongs to the scope outside, so it must stay in the first clause.
            text += &if text.is_empty() {
                let wrapper = self.library("syntax", "While");
                format!(" for _adk_while in [{wrapper}({source}, [1])] for {target} in _adk_while")
            } else {
                format!(" for {target} in _adk_while.inner({source})")
            };
            for condition in &clause.ifs {
                text += &format!(" if {}", self.operand(condition));
            }
        }
        text
    }
}

fn needs_library(call: &ExprCall, method: &ExprAttribute) -> bool {
    let (name, owner) = (method.attr.as_str(), name_of(&method.value).unwrap_or_default());
    let arguments = &call.arguments;
    let takes_many = arguments.args.len() > 1 || arguments.args.iter().any(Expr::is_starred_expr);
    match name {
        "fromhex" | "fromkeys" => false,
        _ if has(TYPES, owner) => true,
        "decode" | "encode" | "popitem" => !arguments.is_empty(),
        "difference" | "intersection" | "union" | "update" => takes_many,
        _ => has(ADDED, name) && owner != "re",
    }
}
