//! The parts of the library that are written in Rust. `python/adk_rust.pyi` declares them.

use std::{borrow::Cow, io, iter};

use encoding_rs::{EncoderResult, Encoding, UTF_8};
use md5::Md5;
use monty::MontyRun;
use monty_types::{
    CompileOptions, DictPairs, ExcType, ExtFunctionResult, MontyException, MontyObject, MontyPath,
    OsFunctionCall, PrintWriter, ResourceLimits, ResourceTracker,
};
use sha2::{Digest, Sha256, Sha512};

/// Starts the name by which the library calls each of these.
pub(super) const PREFIX: &str = "_adk_rust_";
/// A file is split into lines one block at a time, so that its lines need not all be in memory.
const BLOCK_BYTES: usize = 64 << 10;

type Outcome<T = MontyObject> = Result<T, MontyException>;

/// A call of one of these functions.
pub(crate) struct Native<'a>(&'a str);

impl<'a> Native<'a> {
    pub(crate) fn named(function: &'a str) -> Option<Self> {
        function.strip_prefix(PREFIX).map(Self)
    }

    /// Returns the text, if this call writes to standard error.
    pub(crate) fn error_text<'t>(&self, arguments: &'t [MontyObject]) -> Option<&'t str> {
        match (self.0, arguments) {
            ("write_error", [MontyObject::String(text)]) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn call(
        self,
        arguments: &[MontyObject],
        limits: &ResourceLimits,
        ask_os: impl FnOnce(OsFunctionCall) -> io::Result<ExtFunctionResult>,
    ) -> io::Result<ExtFunctionResult> {
        use MontyObject::{Bool, Bytes, Dict, String as Text};
        let outcome = match (self.0, arguments) {
            ("read_text", [Text(path), Text(encoding), Text(errors), Bool(translate)]) => {
                match ask_os(OsFunctionCall::ReadBytes(MontyPath::new(path.clone())))? {
                    ExtFunctionResult::Return(Bytes(data)) => {
                        decode(&data, encoding, errors).map(|text| blocks(&text, *translate))
                    }
                    failure => return Ok(failure),
                }
            }
            ("decode", [Bytes(data), Text(encoding), Text(errors)]) => {
                decode(data, encoding, errors).map(|text| Text(text.into()))
            }
            ("encode", [Text(text), Text(encoding), Text(errors)]) => {
                encode(text, encoding, errors)
            }
            ("checksum", [Text(algorithm), Bytes(data)]) => Ok(Bytes(match &**algorithm {
                "md5" => Md5::digest(data).to_vec(),
                "sha256" => Sha256::digest(data).to_vec(),
                _ => Sha512::digest(data).to_vec(),
            })),
            ("evaluate", [Text(expression), Dict(names)]) => evaluate(expression, names, limits),
            _ => Err(raise(ExcType::TypeError, "an argument has the wrong type".into())),
        };
        Ok(outcome.map_or_else(Into::into, Into::into))
    }
}

fn raise(kind: ExcType, message: String) -> MontyException {
    MontyException::new(kind, Some(message))
}

/// Finds an encoding by Python's name. As in a browser, Latin-1 stands for Windows-1252, which has
/// `€` and quotation marks where Latin-1 has control characters.
fn encoding(name: &str) -> Outcome<&'static Encoding> {
    let label = match &*name.to_ascii_lowercase().replace(['-', '_'], "") {
        "ascii" | "usascii" | "utf8" | "utf8sig" => "utf-8",
        "latin" | "latin1" => "latin1",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        "cp932" | "shiftjis" => "shift_jis",
        "macroman" => "macintosh",
        _ => &name.replace('_', "-"),
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| raise(ExcType::LookupError, format!("unknown encoding: {name}")))
}

/// A byte order mark outranks `name`, and is dropped.
fn decode<'a>(data: &'a [u8], name: &str, errors: &str) -> Outcome<Cow<'a, str>> {
    let (text, _, is_damaged) = encoding(name)?.decode(data);
    match errors {
        _ if !is_damaged => Ok(text),
        "replace" => Ok(text),
        "ignore" => Ok(text.replace(char::REPLACEMENT_CHARACTER, "").into()),
        _ => {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let message = format!("'{name}' codec can't decode a byte in line {line}");
            Err(raise(ExcType::UnicodeDecodeError, message))
        }
    }
}

/// Serves the encodings that Monty lacks, of which `utf-8-sig` is the only one for Unicode.
fn encode(mut text: &str, name: &str, errors: &str) -> Outcome {
    let encoding = encoding(name)?;
    if encoding.output_encoding() == UTF_8 {
        return Ok(MontyObject::Bytes(format!("\u{feff}{text}").into()));
    }
    let (mut encoder, mut data) = (encoding.new_encoder(), Vec::new());
    loop {
        data.reserve(text.len() + 16);
        let (result, read) =
            encoder.encode_from_utf8_to_vec_without_replacement(text, &mut data, true);
        text = &text[read..];
        match (result, errors) {
            (EncoderResult::InputEmpty, _) => return Ok(MontyObject::Bytes(data)),
            (EncoderResult::OutputFull, _) | (_, "ignore") => {}
            (_, "replace") => data.push(b'?'),
            (EncoderResult::Unmappable(character), _) => {
                let message = format!("'{name}' codec can't encode character {character:?}");
                return Err(raise(ExcType::UnicodeEncodeError, message));
            }
        }
    }
}

/// Cuts a text after line feeds. With `translate`, every line ending becomes one.
fn blocks(mut text: &str, translate: bool) -> MontyObject {
    let next = || {
        let least = text.ceil_char_boundary(BLOCK_BYTES);
        let end = text[least..].find('\n').map_or(text.len(), |found| least + found + 1);
        let block;
        (block, text) = text.split_at(end);
        Some(match block {
            "" => return None,
            _ if translate && block.contains('\r') => {
                block.replace("\r\n", "\n").replace('\r', "\n")
            }
            _ => block.into(),
        })
    };
    MontyObject::List(iter::from_fn(next).map(MontyObject::String).collect())
}

/// Evaluates an expression on an interpreter of its own, which can ask the host nothing.
fn evaluate(expression: &str, names: &DictPairs, limits: &ResourceLimits) -> Outcome {
    if let Err(error) = ruff_python_parser::parse_expression(expression) {
        return Err(raise(ExcType::SyntaxError, error.error.to_string()));
    }
    let (names, values) =
        names.iter().map(|(name, value)| (name.to_string(), value.clone())).unzip();
    let tracker = ResourceTracker::new(limits.clone());
    let run = MontyRun::new(expression.into(), "<string>", names, CompileOptions::default());
    run.and_then(|run| run.run(values, tracker, PrintWriter::Disabled)).map_err(|error| {
        let message = error.message().unwrap_or_default();
        match error.exc_type() {
            kind @ ExcType::NameError => {
                raise(kind, format!("{message}; here eval sees only the dict that it is given"))
            }
            kind => raise(kind, message.into()),
        }
    })
}
