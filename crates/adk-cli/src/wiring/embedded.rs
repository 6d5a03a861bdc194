//! Builds the embedded model, and shows its one-time preparation.

use std::{
    io::{IsTerminal, stderr},
    path::Path,
    sync::Mutex,
};

use adk_infer::{EmbeddedModel, Progress};
use adk_internal::lock;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Choice, Setup};
use crate::{
    config::{self, Admission},
    failure::Failure,
    show::{footer, style::Tone, terminal},
};

impl Setup {
    pub(crate) fn embedded(&self, choice: &Choice) -> Result<EmbeddedModel, Failure> {
        let config = &choice.config;
        if !matches!(config.admission, Admission::Auto | Admission::Counted) {
            return Err(Failure::usage("the embedded model counts tokens; remove model.admission"));
        }
        let meter = Mutex::new(Meter::default());
        let mut model = EmbeddedModel::builder().on_progress(move |step| lock(&meter).show(&step));
        if let Some(name) = config.name.as_deref() {
            let is_flag = choice.is_main && self.flags.model.is_some();
            let base = if is_flag { Path::new("") } else { &self.folder };
            let folder = config::resolve(base, name);
            model = match name.split_once('/') {
                _ if folder.is_dir() || name.starts_with(['/', '.', '~']) => model.folder(folder),
                Some(_) if config.client.is_some() => model.repository(name),
                // A name for some server must not start a download of several gigabytes.
                _ => {
                    return Err(Failure::usage(format!(
                        "the model {name:?} needs a server: give --base-url, a provider as in \
                         --model openai:NAME, or for a Hugging Face repository such as \
                         owner/name, --client embedded"
                    )));
                }
            };
        }
        if let Some(quantisation) = &config.quantisation {
            model = model.quantisation(quantisation.parse()?);
        }
        if let Some(limit) = config.input_token_limit {
            model = model.input_token_limit(limit.get());
        }
        Ok(model.build()?)
    }
}

/// A bar on a terminal, and elsewhere a line for each tenth.
#[derive(Default)]
struct Meter {
    bar: Option<(ProgressBar, footer::Hold)>,
    tenth: Option<(&'static str, u64)>,
}

impl Meter {
    fn show(&mut self, step: &Progress) {
        let (label, done, total) = match *step {
            Progress::Downloading { done, total, .. } => ("Downloading", done, total),
            Progress::Quantising { done, total, .. } => ("Quantising", done, total),
            Progress::Loading | Progress::Ready => return self.bar = None,
            _ => return terminal::note(Tone::Plain, &step.to_string()),
        };
        if stderr().is_terminal() {
            self.bar.take_if(|(bar, _)| bar.message() != label);
            let new = || {
                let hold = footer::Hold::new();
                (bar(label, done, total), hold)
            };
            self.bar.get_or_insert_with(new).0.set_position(done);
        } else if let tenth = Some((label, done * 10 / total.max(1)))
            && std::mem::replace(&mut self.tenth, tenth) != tenth
        {
            terminal::note(Tone::Plain, &step.to_string());
        }
    }
}

fn bar(label: &'static str, done: u64, total: u64) -> ProgressBar {
    let template = "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(total).with_style(style).with_message(label).with_position(done);
    bar.with_finish(ProgressFinish::AndClear)
}
