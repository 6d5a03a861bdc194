//! Exporting and importing.

mod exports;
mod google;
mod google_files;
mod keys;
