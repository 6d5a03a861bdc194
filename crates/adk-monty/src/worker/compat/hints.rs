//! Tells a model how to get around the gaps that are left.

use std::collections::BTreeSet;

use monty_types::{ExcType, MontyException};

use super::library;

/// Monty's modules that the library leaves as they are.
const UNCHANGED: [&str; 5] = ["asyncio", "base64", "datetime", "pathlib", "unicodedata"];
const MISSING_BUILTINS: &str = "ascii bytearray classmethod compile complex delattr dir exec exit \
    globals input issubclass locals memoryview property staticmethod super vars";

/// Warns of special methods that Monty ignores, which need not cause an error.
pub(super) fn never_called(methods: &BTreeSet<String>) -> Option<String> {
    let first = methods.first()?;
    let is_truth = ["__bool__", "__len__"].iter().any(|name| methods.contains(*name));
    let truth = if is_truth { ", and every instance counts as true" } else { "" };
    Some(format!(
        "Hint: operators and built-ins never call methods such as `{first}` here{truth}. \
        Call methods by name, and sort with key=."
    ))
}

/// Suggests a way around an error that CPython would not have raised.
pub(in crate::worker) fn hint(error: &MontyException) -> Option<String> {
    let says = |words: &str| error.message().is_some_and(|message| message.contains(words));
    let has_operand = |kind: &str| {
        let message = error.message().unwrap_or_default();
        says("unsupported operand") && message.contains(&format!("'{kind}'"))
    };
    let advice = match error.exc_type() {
        ExcType::ModuleNotFoundError => {
            let mut names: Vec<_> =
                library::module_names().chain(UNCHANGED.map(Into::into)).collect();
            names.sort_unstable();
            let names = names.join(", ");
            return Some(format!(
                "Hint: the only modules are {names}. Write the rest in plain Python."
            ));
        }
        ExcType::TypeError
            if says("'bool' and 'bool'")
                || (has_operand("bool") && (has_operand("int") || has_operand("float"))) =>
        {
            "here a bool must become a number before arithmetic. Write int(flag)."
        }
        ExcType::TypeError if says("or slices, not slice") => {
            "assigning to a slice works here only as `a[i:j] = values`."
        }
        ExcType::SyntaxError if says("invalid unpacking target") => {
            "a comprehension can assign only to plain names here. Use a for loop."
        }
        ExcType::TypeError if says("instances of 'set' and 'set'") => {
            "compare sets with .issubset() or .issuperset() here."
        }
        ExcType::TypeError if says("'dict' and 'dict'") && says("for |") => {
            "merge dicts with {**a, **b} here."
        }
        ExcType::TypeError if says("'list' object is not an iterator") => {
            "generator expressions, map, filter and zip give lists here. Wrap them in iter()."
        }
        ExcType::TypeError if says("real number, not 'int'") || says("real number, not int") => {
            "make a float of a large integer with `n * 1.0` here."
        }
        ExcType::TypeError if has_operand("datetime.timedelta") && (says("/") || says("*")) => {
            "calculate with .total_seconds() here."
        }
        ExcType::NameError
            if MISSING_BUILTINS.split(' ').any(|name| says(&format!("name '{name}' is"))) =>
        {
            "this built-in does not exist here. Write it in a simpler way."
        }
        ExcType::RecursionError => "calls nest at most 1,000 deep here. Use a loop.",
        ExcType::ValueError if says("update modes") => {
            "read the file, and then open it again to write it."
        }
        ExcType::NotImplementedError if says("supported in this context") => {
            "map, filter and key= can't reach files here. Use a comprehension or a loop."
        }
        ExcType::NotImplementedError if says("dataclass()") => {
            "a dataclass has only `eq` and `frozen` here. Write a plain class, and sort with key=."
        }
        ExcType::NotImplementedError if says("method decorators") => {
            "there is no property, staticmethod or classmethod here. Use plain methods."
        }
        _ => return None,
    };
    Some(format!("Hint: {advice}"))
}
