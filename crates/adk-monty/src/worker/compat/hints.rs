//! Tells a model how to get around the gaps that are left.

use monty_types::{ExcType, MontyException};

use super::library;

pub(super) const TRUTH: &str =
    "Hint: `__bool__` and `__len__` are never called here, so every instance counts as true.";
/// Monty's modules that the library leaves as they are.
const UNCHANGED: [&str; 6] =
    ["asyncio", "base64", "dataclasses", "datetime", "pathlib", "unicodedata"];

/// Suggests a way around an error that CPython would not have raised.
pub(in crate::worker) fn hint(error: &MontyException) -> Option<String> {
    let says = |words| error.message().is_some_and(|message| message.contains(words));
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
        ExcType::NotImplementedError if says("method decorators") => {
            "there is no property, staticmethod or classmethod here. Use plain methods."
        }
        _ => return None,
    };
    Some(format!("Hint: {advice}"))
}
