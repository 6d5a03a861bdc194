//! The wire encodings of an immutable value, each computed once.

use std::{fmt, sync::OnceLock};

/// A list that only grows, so that readers take no lock. It has one entry for each route that has
/// sent the value, which is nearly always one.
#[derive(Default)]
pub(crate) struct Memo(OnceLock<Box<Entry>>);

struct Entry {
    format: u64,
    bytes: Box<[u8]>,
    next: Memo,
}

impl Memo {
    pub(crate) fn get(&self, format: u64, encode: impl Fn() -> Vec<u8>) -> &[u8] {
        let mut memo = self;
        loop {
            let entry = memo.0.get_or_init(|| {
                Box::new(Entry { format, bytes: encode().into(), next: Memo::default() })
            });
            if entry.format == format {
                return &entry.bytes;
            }
            memo = &entry.next;
        }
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
