//! The wire encodings of an immutable value, each computed once.

use std::{fmt, sync::OnceLock};

/// A list that only grows, so that readers take no lock. It has one entry for each route that has
/// sent the value. That is nearly always one, so the first is held in place.
#[derive(Default)]
pub(crate) struct Memo {
    entry: OnceLock<(u64, Box<[u8]>)>,
    next: OnceLock<Box<Memo>>,
}

impl Memo {
    pub(crate) fn get(&self, format: u64, encode: impl Fn() -> Vec<u8>) -> &[u8] {
        let mut memo = self;
        loop {
            let (own, bytes) = memo.entry.get_or_init(|| (format, encode().into()));
            if *own == format {
                return bytes;
            }
            memo = memo.next.get_or_init(Box::default);
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        let own = self.entry.get().map_or(0, |(_, bytes)| bytes.len());
        own + self.next.get().map_or(0, |next| next.bytes())
    }
}

/// A copy may be changed, so it starts with nothing remembered.
impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
