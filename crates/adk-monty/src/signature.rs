//! The names that tools and host functions cannot have in Monty.

pub(crate) use adk_internal::Signature;
use monty_types::{ExcType, MontyObject, MontyType};

/// The interpreter resolves these itself, and would never ask the host.
pub(crate) fn is_builtin(name: &str) -> bool {
    MontyObject::builtin_function_from_name(name).is_some()
        || MontyType::from_type_name(name).is_some()
        || name.parse::<ExcType>().is_ok()
}
