//! The id of a call, and what it says of who made the call.

/// The most calls in one response.
pub(crate) const MAX_CALLS: u64 = 1_024;

/// The id of a call. The log stores it as text, and only this file knows the form of that text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CallId {
    text: String,
    /// The length of the caller's id, with which the text of an inner call begins.
    caller: Option<usize>,
    second_look: bool,
}

impl CallId {
    /// Reads an id from the log.
    pub(crate) fn stored(text: &str) -> Self {
        Self { text: text.into(), caller: text.rfind('.'), second_look: text.contains(".~") }
    }

    /// Names call number `index` of the response at position `seq`, in nine letters and digits: the
    /// one form that every provider accepts.
    ///
    /// The multiplier shares no factor with the modulus, so no two calls get the same id. The
    /// session's uid shifts them all, so that an id pasted into the wrong session matches nothing.
    pub(crate) fn proposed(uid: &str, seq: u64, index: u64) -> Self {
        let shift =
            uid.bytes().fold(0u64, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        let number = u128::from(seq * MAX_CALLS + index);
        let mixed = (number * 1_743_541_808_671 + u128::from(shift)) % 36u128.pow(8);
        let digit = |place| char::from_digit((mixed / 36u128.pow(place) % 36) as u32, 36);
        let text = ['c'].into_iter().chain((0..8).rev().filter_map(digit)).collect();
        Self { text, caller: None, second_look: false }
    }

    /// Names a call that this call's tool makes. A key has 1 to 32 letters, digits, `_` or `-`.
    pub(crate) fn inner(&self, key: &str) -> Option<Self> {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        ((1..=32).contains(&key.len()) && key.chars().all(plain)).then(|| self.child(key))
    }

    /// Names the gate's own observation of this call's target, at position `seq`.
    pub(crate) fn second_look(&self, seq: u64) -> Self {
        Self { second_look: true, ..self.child(&format!("~{seq}")) }
    }

    /// Names read number `index` of the rehearsal of this call that began at position `seq`.
    pub(crate) fn rehearsed(&self, seq: u64, index: usize) -> Self {
        Self { second_look: true, ..self.child(&format!("~{seq}-{index}")) }
    }

    /// Returns the id under which call number `index` of a kept turn is shown again at position
    /// `seq`. Providers refuse an id that is used twice.
    pub(crate) fn alias(seq: u64, index: usize) -> String {
        Self::proposed("", seq, index as u64).text.replacen('c', "k", 1)
    }

    fn child(&self, key: &str) -> Self {
        let text = format!("{}.{key}", self.text);
        Self { text, caller: Some(self.text.len()), second_look: self.second_look }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the id of the call that made this one, unless a model made it.
    pub(crate) fn caller(&self) -> Option<&str> {
        self.text.get(..self.caller?)
    }

    /// Returns the name that its caller gave the call.
    pub(crate) fn key(&self) -> Option<&str> {
        self.text.get(self.caller? + 1..)
    }

    /// Tells whether the gate made the call, to observe a target once more.
    pub(crate) fn is_second_look(&self) -> bool {
        self.second_look
    }

    /// Tells whether the call is a read of a rehearsal.
    pub(crate) fn is_rehearsed(&self) -> bool {
        self.text.split_once(".~").is_some_and(|(_, key)| key.contains('-'))
    }
}

/// Returns the id of the model's call that the inner call `id` is part of.
pub(super) fn outermost_caller(id: &str) -> Option<&str> {
    id.split_once('.').map(|(caller, _)| caller)
}
