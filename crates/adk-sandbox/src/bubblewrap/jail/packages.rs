//! The Python packages that are worth naming to a model.

use std::{collections::BTreeSet, fs, path::PathBuf};

/// Named first, and even if they came only as a dependency.
const WELL_KNOWN: &str = "pandas numpy matplotlib scipy polars pyarrow duckdb openpyxl xlsxwriter \
    seaborn scikit-learn statsmodels sympy networkx pillow";
/// Of no use without a network.
const INSTALLERS: [&str; 4] = ["pip", "setuptools", "uv", "wheel"];
const MOST: usize = 20;

/// Lists the well-known packages in these folders, and then the others that were asked for by name.
pub(super) fn main_ones<'a>(folders: impl Iterator<Item = &'a PathBuf>) -> Vec<String> {
    let mut found = BTreeSet::new();
    for entry in folders.flat_map(fs::read_dir).flatten().flatten() {
        let file = entry.file_name().to_string_lossy().to_lowercase();
        let stem = file.strip_suffix(".dist-info").or(file.strip_suffix(".egg-info"));
        let Some(name) = stem.and_then(|stem| stem.split('-').next()) else { continue };
        let name = name.replace('_', "-");
        let rank = WELL_KNOWN.split_whitespace().position(|known| known == name);
        let is_wanted = || entry.path().join("REQUESTED").exists() && !INSTALLERS.contains(&&*name);
        if rank.is_some() || is_wanted() {
            found.insert((rank.unwrap_or(usize::MAX), name));
        }
    }
    found.into_iter().map(|(_, name)| name).take(MOST).collect()
}
