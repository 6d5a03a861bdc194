//! Path templates, such as `/invoices/{id}.json`.

/// A piece of a template.
pub(crate) enum Piece<'a> {
    Fixed(&'a str),
    Variable(&'a str),
}

/// Returns a template's path, and its query. Some files add a query or a fragment, to have several
/// operations on one path.
pub(crate) fn split(template: &str) -> (&str, &str) {
    let template = template.split('#').next().unwrap_or_default();
    let (path, query) = template.split_once('?').unwrap_or((template, ""));
    (path.strip_prefix('/').unwrap_or(path), query)
}

pub(crate) fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((fixed, (name, after))) =
        rest.split_once('{').and_then(|(fixed, more)| Some((fixed, more.split_once('}')?)))
    {
        pieces.extend([Piece::Fixed(fixed), Piece::Variable(name)]);
        rest = after;
    }
    pieces.push(Piece::Fixed(rest));
    pieces
}

pub(super) fn variables(template: &str) -> Vec<&str> {
    let pieces = pieces(split(template).0).into_iter();
    pieces.filter_map(|it| if let Piece::Variable(name) = it { Some(name) } else { None }).collect()
}

/// Returns the text around the variables.
fn fixed(template: &str) -> Vec<&str> {
    let pieces = pieces(template).into_iter();
    pieces.filter_map(|it| if let Piece::Fixed(text) = it { Some(text) } else { None }).collect()
}

/// Tells whether a server could take `path`, which was made from the template `own`, for `other`.
/// Some decode `%2F` before they choose a route, and all prefer fixed text to a variable.
pub(crate) fn is_taken_for(path: &str, own: &str, other: &str) -> bool {
    let (path, own, other) = (route(path), route(split(own).0), route(split(other).0));
    let fits = path.len() == other.len()
        && path.iter().zip(&other).all(|(segment, template)| fits(segment, template));
    // Where two templates cross, the one whose fixed text comes first is chosen.
    let rank = |template: &[String]| -> Vec<usize> {
        template.iter().map(|segment| fixed(segment).concat().len()).collect()
    };
    fits && (other.len() != own.len() || rank(&other) > rank(&own))
}

/// Returns the segments of a path, without what some servers pass over when they choose a route:
/// case, spare slashes, and whatever follows a `;`.
fn route(path: &str) -> Vec<String> {
    let segments = path.split(['/', '\\']).filter(|segment| !segment.is_empty());
    segments
        .map(|it| it.split_once(';').map_or(it, |(name, _)| name).to_ascii_lowercase())
        .collect()
}

fn fits(segment: &str, template: &str) -> bool {
    match fixed(template)[..] {
        [first, ref middle @ .., last] => {
            let inside = segment.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
            inside.is_some_and(|inside| {
                !inside.is_empty() && middle.iter().all(|it| inside.contains(it))
            })
        }
        _ => segment == template,
    }
}
