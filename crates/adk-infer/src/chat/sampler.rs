//! Picks the next token from its scores.

use adk_core::{ModelError, model::Settings};

use crate::Result;

/// This puts a token behind the whole nucleus, where it is picked only if the grammar insists.
const OUTSIDE_NUCLEUS: f64 = 1e6;
/// Below this, sampling is greedy in all but name.
const MIN_TEMPERATURE: f64 = 1e-4;

pub(super) struct Sampler {
    temperature: f64,
    top_p: f64,
    rng: fastrand::Rng,
}

impl Sampler {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let (temperature, top_p) =
            (settings.temperature.unwrap_or(0.0), settings.top_p.unwrap_or(1.0));
        if !(0.0..f64::INFINITY).contains(&temperature) {
            return Err(ModelError::Config(format!(
                "temperature must be 0 or more, not {temperature}"
            )));
        }
        if !(0.0..=1.0).contains(&top_p) {
            return Err(ModelError::Config(format!("top_p must be from 0 to 1, not {top_p}")));
        }
        let seed = settings.seed.map_or_else(|| fastrand::u64(..), i64::cast_unsigned);
        Ok(Self { temperature, top_p, rng: fastrand::Rng::with_seed(seed) })
    }

    /// Picks among the tokens that `allowed` accepts, asking it about as few as possible.
    pub(super) fn pick(&mut self, scores: &[f32], allowed: impl Fn(u32) -> bool) -> Option<u32> {
        let mut ranks: Vec<(f64, u32)> =
            scores.iter().map(|&score| score.into()).zip(0..).collect();
        let best_first = |a: &(f64, u32), b: &(f64, u32)| b.0.total_cmp(&a.0);
        if self.temperature >= MIN_TEMPERATURE {
            ranks.iter_mut().for_each(|rank| rank.0 /= self.temperature);
            if self.top_p < 1.0 {
                ranks.sort_by(best_first);
                self.demote_tail(&mut ranks);
            }
            // With Gumbel noise added, the best of any subset is a fair sample from that subset.
            for rank in &mut ranks {
                rank.0 -= (-self.rng.f64().ln()).ln();
            }
        }
        let (_, best) = ranks.iter().copied().min_by(best_first)?;
        if allowed(best) {
            return Some(best);
        }
        ranks.sort_by(best_first);
        ranks.into_iter().map(|(_, token)| token).find(|&token| allowed(token))
    }

    fn demote_tail(&self, sorted: &mut [(f64, u32)]) {
        let best = sorted.first().map_or(0.0, |rank| rank.0);
        let mut room = self.top_p * sorted.iter().map(|rank| (rank.0 - best).exp()).sum::<f64>();
        for rank in sorted {
            if room < 0.0 {
                rank.0 -= OUTSIDE_NUCLEUS;
            } else {
                room -= (rank.0 - best).exp();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how often, in tenths, each of three tokens with odds of 1:6:3 is picked.
    fn tenths(temperature: Option<f64>, top_p: Option<f64>, banned: u32) -> [u32; 3] {
        let mut settings = Settings::default();
        (settings.temperature, settings.top_p, settings.seed) = (temperature, top_p, Some(7));
        let (mut sampler, mut counts) = (Sampler::new(&settings).unwrap(), [0; 3]);
        for _ in 0..10_000 {
            let token = sampler.pick(&[1.0, 6.0, 3.0].map(f32::ln), |token| token != banned);
            counts[token.unwrap() as usize] += 1;
        }
        counts.map(|count| (count + 500) / 1000)
    }

    #[test]
    fn without_a_temperature_the_best_allowed_token_wins() {
        assert_eq!(tenths(None, None, 9), [0, 10, 0]);
        assert_eq!(tenths(None, None, 1), [0, 0, 10]);
    }

    #[test]
    fn samples_follow_the_odds_within_the_nucleus() {
        assert_eq!(tenths(Some(1.0), None, 9), [1, 6, 3]);
        assert_eq!(tenths(Some(0.5), None, 9), [0, 8, 2]);
        assert_eq!(tenths(Some(1.0), None, 0), [0, 7, 3]);
        assert_eq!(tenths(Some(1.0), Some(0.8), 9), [0, 7, 3]);
        assert_eq!(tenths(Some(1.0), Some(0.0), 9), [0, 10, 0]);
    }
}
