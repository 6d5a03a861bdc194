//! What the index knows of English: its stop words, and the forms of one word.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};

/// An apostrophe ends a word, so the halves of contractions are here too.
const STOP_WORDS: &str = "\
    a an the this that these those some any each every all both either neither such other another \
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his \
    himself she her hers herself it its itself they them their theirs themselves \
    what which who whom whose when where why how \
    am is are was were be been being do does did doing done have has had having \
    will would shall should can could might must \
    s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn shouldn couldn \
    and or but nor not no if then than because as so while though although whether until \
    of to in on at by for with from into onto about over under up down out off through during \
    before after between against again there here also too very just only ever more most many much \
    please";

/// The forms that no rule leads back to their word. Those that are mostly other words, such as
/// "rose", "left" and "bit", are not here.
const IRREGULAR: &str = "\
    become:became begin:began,begun bite:bitten blow:blew,blown break:broke,broken bring:brought \
    build:built burn:burnt buy:bought catch:caught choose:chose,chosen come:came deal:dealt dig:dug \
    draw:drew,drawn dream:dreamt drink:drank,drunk drive:drove,driven eat:ate,eaten \
    fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown \
    forget:forgot,forgotten forgive:forgave,forgiven freeze:froze,frozen get:got,gotten \
    give:gave,given go:goes,went,gone grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held \
    keep:kept know:knew,known lead:led learn:learnt lend:lent lose:lost make:made mean:meant \
    meet:met pay:paid ride:rode,ridden run:ran say:said see:saw,seen seek:sought sell:sold send:sent \
    shake:shook,shaken shoot:shot show:shown sing:sang,sung sleep:slept speak:spoke,spoken \
    spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken teach:taught \
    tear:tore,torn tell:told think:thought throw:threw,thrown understand:understood wake:woke,woken \
    wear:wore,worn win:won write:wrote,written \
    child:children foot:feet knife:knives man:men mouse:mice shelf:shelves tooth:teeth wife:wives \
    woman:women";

enum Known {
    StopWord,
    FormOf(&'static str),
}

static KNOWN: LazyLock<HashMap<&str, Known>> = LazyLock::new(|| {
    let mut known: HashMap<_, _> =
        STOP_WORDS.split(' ').map(|word| (word, Known::StopWord)).collect();
    for (word, forms) in IRREGULAR.split(' ').filter_map(|entry| entry.split_once(':')) {
        known.extend(forms.split(',').map(|form| (form, Known::FormOf(word))));
    }
    known
});

pub(super) fn is_stop_word(word: &str) -> bool {
    matches!(KNOWN.get(word), Some(Known::StopWord))
}

/// Returns what all the forms of a lower-case word share.
pub(super) fn stem(word: &str) -> Cow<'_, str> {
    let regular = match KNOWN.get(word) {
        Some(Known::StopWord) => return word.into(),
        Some(Known::FormOf(regular)) => *regular,
        None if word.bytes().all(|byte| byte.is_ascii_lowercase()) => word,
        None => return word.into(),
    };
    Stemmer::create(Algorithm::English).stem(regular)
}
