//! Loads the files of `python/` into an interpreter.
//!
//! Monty has one namespace and no modules of Python. So a file becomes the body of a function, whose
//! parameters are the built-ins, since code is free to take `sum` or `list` for something else. The
//! function returns an object with the file's public names. A file imports another by a line that
//! starts with `import adk_` or `from adk_`, and ends no line with a backslash.

use std::fmt::Write;

use monty::MontyRepl;
use monty_types::{
    BuiltinsFunctions, ExcType, MontyException, MontyObject, MontyType, PrintWriter,
};

use super::native;

/// Ends each line of the library, which is how its frames are kept out of tracebacks.
pub(super) const MARK: &str = "# _adk_library";

pub(super) struct Module {
    /// `math` stands for `python/adk_math.py`.
    pub file: &'static str,
    source: &'static str,
    /// The members of Monty's module of this name, which are copied unless the file has its own.
    native: &'static str,
}

macro_rules! modules {
    ($($file:literal $(+ $native:literal)?,)*) => {
        &[$(Module {
            file: $file,
            source: include_str!(concat!("python/adk_", $file, ".py")),
            native: concat!($($native)?),
        },)*]
    };
}

/// What code can import.
const PUBLIC: &[Module] = modules![
    "bisect",
    "calendar",
    "collections" + "Counter defaultdict deque namedtuple",
    "collections_abc",
    "copy",
    "csv",
    "dataclasses" + "FrozenInstanceError is_dataclass",
    "functools" + "partial reduce",
    "glob",
    "hashlib",
    "heapq",
    "io",
    "itertools"
        + "accumulate batched chain compress count cycle dropwhile filterfalse islice \
        pairwise repeat starmap takewhile zip_longest",
    "json" + "JSONDecodeError loads",
    "math"
        + "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees e erf erfc exp \
        exp2 expm1 fabs fmod frexp gamma inf isclose isfinite isinf isnan ldexp lgamma log1p modf \
        nan nextafter pi pow radians remainder sin sinh tan tanh tau trunc ulp",
    "operator",
    "os" + "altsep curdir devnull extsep fspath getenv linesep listdir makedirs mkdir name pardir \
        remove rename replace rmdir sep stat unlink",
    "os_path",
    "random",
    "re" + "A ASCII DOTALL I IGNORECASE M MULTILINE Match NOFLAG Pattern PatternError S compile \
        error escape findall finditer fullmatch match search",
    "statistics",
    "string",
    "sys" + "platform version version_info",
    "time",
    "typing"
        + "Annotated Any Callable ClassVar Dict Final FrozenSet Generator Generic Iterable \
        Iterator List Literal Mapping Never NoReturn Optional Protocol Self Sequence Set \
        TYPE_CHECKING Tuple Type TypeVar Union",
];
const PRIVATE: &[Module] = modules![
    "builtins", "dates", "exact", "methods", "open", "percent", "strptime", "syntax", "text",
];

/// Each name, and the file that has it with a `_` at its end.
const BUILTINS: [(&str, &str); 8] = [
    ("IOError", "builtins"),
    ("callable", "builtins"),
    ("eval", "builtins"),
    ("format", "builtins"),
    ("open", "open"),
    ("pow", "builtins"),
    ("round", "builtins"),
    ("sum", "builtins"),
];
/// The built-ins of Monty that the library uses, and a constant of `adk_rust.pyi`.
const ORIGINALS: &str = "abs all any bin bool bytes chr dict divmod enumerate float frozenset \
    getattr hasattr hash hex id int isinstance iter len list max min next open ord pow print range \
    repr round set sorted str sum tuple type zip WRONG_MODE";

impl Module {
    pub(super) fn native_members(&self) -> impl Iterator<Item = &'static str> {
        self.native.split_whitespace()
    }

    /// Returns the names that the file defines at its top level, unless they start with `_`.
    pub(super) fn own_members(&self) -> impl Iterator<Item = &'static str> {
        self.source.lines().filter_map(|line| {
            let name = match line.strip_prefix("def ").or(line.strip_prefix("class ")) {
                Some(rest) => rest.split(['(', ':']).next(),
                None => line.split_once(" = ").map(|(name, _)| name),
            };
            name.filter(|name| name.starts_with(char::is_alphabetic))
        })
    }

    fn import_name(&self) -> String {
        self.file.replace('_', ".")
    }
}

/// Returns the module that code imports by `name`, if the library has one.
pub(super) fn module(name: &str) -> Option<&'static Module> {
    PUBLIC.iter().find(|module| module.import_name() == name)
}

pub(super) fn module_names() -> impl Iterator<Item = String> {
    PUBLIC.iter().map(Module::import_name)
}

/// Returns `name` if the library has a built-in of that name.
pub(super) fn builtin(name: &str) -> Option<&'static str> {
    BUILTINS.iter().map(|(name, _)| *name).find(|known| *known == name)
}

/// Returns the global variable that holds a file's object.
pub(super) fn variable(file: &str) -> String {
    format!("_adk_{file}")
}

/// Loads a file and those that it imports, unless the interpreter has them.
pub(super) fn load(repl: &mut MontyRepl, file: &str, seed: u64) -> Result<(), MontyException> {
    let loaded = format!("_adk_has_{file}");
    if repl.has_function(&loaded) {
        return Ok(());
    }
    let module = PUBLIC.iter().chain(PRIVATE).find(|module| module.file == file);
    let module = module.ok_or_else(|| MontyException::runtime_error(format!("no file {file}")))?;
    let mut code = format!("def _adk_load({}):\n", ORIGINALS.replace(' ', ", "));
    for line in module.source.lines() {
        let _ = writeln!(code, "    {} {MARK}", link(repl, line, seed)?);
    }
    let _ = writeln!(code, "    class module: __name__ = '{}'", module.import_name());
    code += "    _module = module()\n";
    if !module.native.is_empty() {
        let _ = writeln!(code, "    import {file} as _native");
    }
    for name in module.native_members() {
        let _ = writeln!(code, "    _module.{name} = _native.{name}");
    }
    for name in module.own_members() {
        let _ = writeln!(code, "    _module.{name} = {name}");
    }
    let _ = writeln!(code, "    return _module\n{} = _adk_load(*_adk_originals)", variable(file));
    let _ = writeln!(code, "def {loaded}(): pass");
    let originals = MontyObject::Tuple(ORIGINALS.split(' ').map(original).collect());
    repl.feed_run(&code, vec![("_adk_originals".into(), originals)], PrintWriter::Disabled)
        .map(drop)
}

/// Turns an import of another file into assignments, and loads that file.
fn link(repl: &mut MontyRepl, line: &str, seed: u64) -> Result<String, MontyException> {
    if let Some(file) = line.strip_prefix("import adk_") {
        load(repl, file, seed)?;
        return Ok(format!("adk_{file} = {}", variable(file)));
    }
    let import = line.strip_prefix("from adk_").and_then(|rest| rest.split_once(" import "));
    let Some((file, names)) = import else { return Ok(line.into()) };
    if file != "rust" {
        load(repl, file, seed)?;
    }
    let assignment = |name| match (file, name) {
        ("rust", "SEED") => format!("SEED = {seed}"),
        ("rust", "WRONG_MODE") => "pass".into(),
        ("rust", _) => format!("{name} = lambda *given: {}{name}(*given)", native::PREFIX),
        _ => format!("{name} = {}.{name}", variable(file)),
    };
    Ok(names.split(", ").map(assignment).collect::<Vec<_>>().join("; "))
}

/// Gives a name the library's built-in, unless the code has taken it for something else.
pub(super) fn replace_builtin(
    repl: &mut MontyRepl,
    name: &str,
    seed: u64,
) -> Result<(), MontyException> {
    let builtin = BUILTINS.iter().find(|(known, _)| *known == name && !repl.has_function(name));
    let Some((_, file)) = builtin else { return Ok(()) };
    load(repl, file, seed)?;
    let assignment = format!("{name} = {}.{name}_", variable(file));
    let code = format!(
        "try:\n    if {name} is _adk_original: {assignment}\nexcept NameError: {assignment}"
    );
    repl.feed_run(&code, vec![("_adk_original".into(), original(name))], PrintWriter::Disabled)
        .map(drop)
}

/// Returns Monty's own built-in, or for a name that has none a value that no variable holds.
fn original(name: &str) -> MontyObject {
    match (name.parse::<BuiltinsFunctions>(), name.parse::<MontyType>()) {
        (Ok(function), _) => MontyObject::BuiltinFunction(function),
        (_, Ok(class)) => MontyObject::Type(class),
        _ if name == "WRONG_MODE" => MontyObject::Exception {
            exc_type: ExcType::UnsupportedOperation,
            arg: Some("the file's mode does not allow this".into()),
        },
        _ if name == "iter" => MontyObject::Type(MontyType::Iterator),
        _ => MontyObject::List(Vec::new()),
    }
}
