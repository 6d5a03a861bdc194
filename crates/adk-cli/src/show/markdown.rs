//! Renders Markdown as lines for a terminal. HTML stays text, and a link shows where it leads.

use anstyle::{AnsiColor, Style};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::{columns::Table, line::Line, style::Tone};

/// Lists and quotes that nest deeper than this are indented no further.
const DEEPEST: usize = 10;
const CODE: Style = AnsiColor::Cyan.on_default();

pub(crate) struct Rendered {
    pub(crate) lines: Vec<Line>,
    /// How many of the lines stay as they are, whatever lines of text may follow.
    pub(crate) settled: usize,
}

/// Without colour, the marks that only a style could replace are kept.
pub(crate) fn render(source: &str, width: usize, has_colour: bool) -> Rendered {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut events = Parser::new_ext(source, options).into_offset_iter();
    let mut page = Page { source, width, has_colour, ..Page::default() };
    for (event, range) in events.by_ref() {
        page.take(event, range.start);
    }
    page.end_line();
    let mut definitions: Vec<_> =
        events.reference_definitions().iter().map(|(_, it)| it.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    for span in definitions {
        page.lines.push(Line::new(Tone::Quiet, &source[span]));
    }
    Rendered { lines: page.lines, settled: page.settled }
}

/// What a quote, a list's item or a block of code puts before its lines.
struct Margin {
    first: Option<Line>,
    rest: Line,
}

#[derive(Default)]
struct Page<'a> {
    source: &'a str,
    width: usize,
    has_colour: bool,
    lines: Vec<Line>,
    settled: usize,
    /// Whether the last of `lines` is text, and not the gap between two blocks.
    follows_text: bool,
    line: Line,
    margins: Vec<Margin>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    /// The style of each open span, and what is written when it closes.
    spans: Vec<(Style, Line)>,
    table: Option<Table>,
    is_in_code: bool,
}

impl Page<'_> {
    fn take(&mut self, event: Event<'_>, at: usize) {
        match event {
            Event::Start(tag) => self.open(tag, at),
            Event::End(tag) => self.close(tag),
            Event::InlineHtml(tag) if self.table.is_some() && tag.starts_with("<br") => {
                self.text(" ");
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Code(code) if self.has_colour => {
                self.line.push(CODE.effects(self.style().get_effects()), &code);
            }
            Event::Code(code) => self.text(&format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.begin_block(at);
                self.add(Line::new(Tone::Quiet, &"─".repeat(self.room().min(40))));
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>, at: usize) {
        let style = self.style();
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.begin_block(at),
            Tag::Heading { level, .. } => {
                self.begin_block(at);
                if !self.has_colour {
                    self.text(&format!("{} ", "#".repeat(level as usize)));
                }
                let style = if level <= HeadingLevel::H2 { style.underline() } else { style };
                self.spans.push((style.bold(), Line::default()));
            }
            Tag::BlockQuote(_) => {
                self.begin_block(at);
                let bar = Line::new(Tone::Quiet, "│ ");
                self.margins.push(Margin { first: Some(bar.clone()), rest: bar });
            }
            Tag::CodeBlock(kind) => {
                self.begin_block(at);
                if let CodeBlockKind::Fenced(language) = kind
                    && !language.is_empty()
                {
                    self.add(Line::new(Tone::Quiet, &language));
                }
                self.margins.push(Margin { first: None, rest: Line::spaces(2) });
                self.is_in_code = true;
            }
            Tag::List(first) => {
                self.begin_block(at);
                self.lists.push(first);
            }
            Tag::Item => self.begin_item(at),
            Tag::Table(alignments) => {
                self.begin_block(at);
                self.table = Some(Table { alignments, ..Table::default() });
            }
            Tag::TableHead => self.spans.push((style.bold(), Line::default())),
            Tag::TableRow => self.table.get_or_insert_default().rows.push(Vec::new()),
            Tag::Emphasis => self.emphasise(style.italic(), at, 1),
            Tag::Strong => self.emphasise(style.bold(), at, 2),
            // Not every terminal can strike text through, and without that it says the opposite.
            Tag::Strikethrough => {
                let marks = if self.source[at..].starts_with("~~") { "~~" } else { "~" };
                self.enclose(marks, marks);
            }
            Tag::Link { link_type, dest_url, id, .. }
            | Tag::Image { link_type, dest_url, id, .. } => match link_type {
                LinkType::Inline => {
                    let target = Line::new(Tone::Quiet, &format!(" ({dest_url})"));
                    let is_bare = self.source[at..].starts_with(&format!("[{dest_url}]"));
                    self.spans
                        .push((style.underline(), if is_bare { Line::default() } else { target }));
                }
                LinkType::Autolink | LinkType::Email => {
                    self.spans.push((style.underline(), Line::default()));
                }
                // These stay as written, because their definitions may have yet to come.
                LinkType::Reference => self.enclose("[", &format!("][{id}]")),
                LinkType::Collapsed => self.enclose("[", "][]"),
                _ => self.enclose("[", "]"),
            },
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_line(),
            TagEnd::Heading(_) | TagEnd::TableHead => {
                self.spans.pop();
                self.end_line();
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Item => {
                self.end_line();
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.add(Line::default());
                }
                self.margins.pop();
                self.is_in_code = false;
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => {
                let table = self.table.get_or_insert_default();
                let row = table.rows.last_mut().unwrap_or(&mut table.heading);
                row.push(std::mem::take(&mut self.line));
            }
            TagEnd::Table => {
                for line in self.table.take().unwrap_or_default().lines(self.room()) {
                    self.add(line);
                }
            }
            TagEnd::Emphasis
            | TagEnd::Strong
            | TagEnd::Strikethrough
            | TagEnd::Link
            | TagEnd::Image => {
                let (_, ending) = self.spans.pop().unwrap_or_default();
                self.line = std::mem::take(&mut self.line).then(&ending);
            }
            _ => {}
        }
    }

    fn begin_block(&mut self, at: usize) {
        self.end_line();
        self.settled = self.lines.len();
        let before = self.source[..at].rsplit('\n').nth(1);
        let follows_gap = before.is_some_and(|line| line.trim_matches([' ', '>', '\r']).is_empty());
        let is_in_a_block = !self.margins.is_empty() || !self.lists.is_empty();
        if self.follows_text && (follows_gap || !is_in_a_block) {
            self.add(Line::default());
            self.follows_text = false;
        }
    }

    fn begin_item(&mut self, at: usize) {
        self.begin_block(at);
        let marker = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
            _ => "• ".into(),
        };
        let first = Line::new(Tone::Plain, &marker);
        self.margins.push(Margin { rest: Line::spaces(first.width()), first: Some(first) });
    }

    /// The marks in `2*3*4` and `__init__` are no emphasis, whatever Markdown says.
    fn emphasise(&mut self, style: Style, at: usize, length: usize) {
        let source = self.source;
        let marks = source.get(at..at + length).unwrap_or_default();
        let is_in_a_word = source[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        if is_in_a_word || marks == "__" {
            self.enclose(marks, marks);
        } else {
            self.spans.push((style, Line::default()));
        }
    }

    fn enclose(&mut self, opening: &str, closing: &str) {
        self.text(opening);
        self.spans.push((self.style(), Line::new(self.style(), closing)));
    }

    fn style(&self) -> Style {
        match self.spans.last() {
            _ if self.is_in_code => CODE,
            Some((style, _)) => *style,
            None => Style::new(),
        }
    }

    fn text(&mut self, text: &str) {
        for part in text.split_inclusive('\n') {
            self.line.push(self.style(), part.trim_end_matches('\n'));
            if part.ends_with('\n') && self.table.is_none() {
                if self.is_in_code && self.line.is_empty() {
                    self.add(Line::default());
                }
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return;
        }
        // The terminal wraps code, so that a copy of it has the lines that it had.
        if self.is_in_code {
            self.add(line);
            self.settled = self.lines.len();
            return;
        }
        for part in line.wrap(self.room(), 0) {
            self.add(part);
        }
    }

    fn add(&mut self, text: Line) {
        let mut line = Line::default();
        for margin in self.margins.iter_mut().take(DEEPEST) {
            line = line.then(margin.first.take().as_ref().unwrap_or(&margin.rest));
        }
        self.lines.push(line.then(&text));
        self.follows_text = true;
    }

    fn room(&self) -> usize {
        let margins = self.margins.iter().take(DEEPEST).map(|margin| margin.rest.width());
        self.width.saturating_sub(margins.sum()).max(10)
    }
}

#[cfg(test)]
mod tests {
    use super::render;

    const SAMPLE: &str = "# Plan\nSome **bold words** and `code`, in a line that has to be \
        wrapped. See [the site](http://a.example), [1] and 2*3*4 in __init__.py.\n\n\
        1. One\n   - inner <b>x</b>\n2. Two &#27;[2J\n\n   More\n\n> Said\n>\n> twice\n\n\
        ```rust\nlet a = 1;\n\n\tb\n```\nTotals:\n| Name | Sum |\n|---|--:|\n| 日本 | 5 |\n\
        | Ada Lovelace | 1200 |\n\n[1]: http://b.example\n";

    fn text(source: &str, width: usize) -> Vec<String> {
        let lines = render(source, width, true).lines;
        lines.iter().map(|line| line.to_string().trim_end().into()).collect()
    }

    #[test]
    fn each_kind_of_block_is_laid_out_and_no_text_is_lost() {
        let expected = "Plan\n\nSome bold words and code, in a line that\n\
            has to be wrapped. See the site\n(http://a.example), [1] and 2*3*4 in\n__init__.py.\n\n\
            1. One\n   • inner <b>x</b>\n2. Two \\u{1b}[2J\n\n   More\n\n│ Said\n│\n│ twice\n\n\
            rust\n  let a = 1;\n\n      b\n\nTotals:\n\nName           Sum\n────────────  ────\n\
            日本             5\nAda Lovelace  1200\n[1]: http://b.example";
        assert_eq!(text(SAMPLE, 40).join("\n"), expected);
    }

    #[test]
    fn a_table_that_cannot_fit_gives_each_cell_a_line() {
        let table = "| File | Change |\n|---|---|\n| src/billing/invoice.py | renamed a function |";
        assert_eq!(
            text(table, 30),
            ["File: src/billing/invoice.py", "  Change: renamed a function"]
        );
    }

    #[test]
    fn a_settled_line_never_changes() {
        let whole = text(SAMPLE, 40);
        for (end, _) in SAMPLE.match_indices('\n') {
            let part = &SAMPLE[..=end];
            let settled = render(part, 40, true).settled;
            assert_eq!(text(part, 40)[..settled], whole[..settled], "{part}");
        }
        assert!(render(SAMPLE, 40, true).settled > 20);
    }
}
