//! Made-up text, whose words are about as unevenly frequent as those of English.

const VOCABULARY: f64 = 50_000.0;

/// The words of the first ranks are stop words, which makes them 43% of a text.
const STOP_RANKS: usize = 100;
const STOP_WORDS: [&str; 24] = [
    "the", "and", "to", "of", "a", "in", "is", "it", "you", "that", "for", "was", "on", "with",
    "this", "have", "be", "are", "not", "at", "we", "can", "my", "what",
];
const SYLLABLES: [&str; 24] = [
    "ba", "cor", "de", "fin", "gu", "ha", "jo", "kel", "li", "mo", "nu", "pa", "qui", "ro", "sa",
    "te", "ul", "vi", "wo", "an", "tra", "en", "ost", "mer",
];
const ENDINGS: [&str; 6] = ["", "", "", "s", "ed", "ing"];

/// Returns the same words for the same seed. The word of rank `n` has a frequency of about `1/n`.
pub fn words(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = String::new();
    for _ in 0..count {
        let mut rank = VOCABULARY.powf(random.f64()) as usize;
        if rank < STOP_RANKS {
            text += STOP_WORDS[rank % STOP_WORDS.len()];
        } else {
            while rank > 0 {
                text += SYLLABLES[rank % SYLLABLES.len()];
                rank /= SYLLABLES.len();
            }
            text += ENDINGS[random.usize(..ENDINGS.len())];
        }
        text.push(' ');
    }
    text.pop();
    text
}
