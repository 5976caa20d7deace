//! Dotted names, and where they stand in the text.

use std::fmt;

use rowmark_table::{Place, quote_name};
use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Span;

/// A name as it was written, without its quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub parts: Vec<String>,
    pub place: Option<Place>,
}

impl Name {
    pub fn from_idents<'a>(idents: impl IntoIterator<Item = &'a Ident>) -> Self {
        let (parts, spans): (_, Vec<_>) =
            idents.into_iter().map(|ident| (ident.value.clone(), ident.span)).unzip();
        Self { parts, place: place_of(Span::union_iter(spans)) }
    }
}

impl From<&ObjectName> for Name {
    fn from(name: &ObjectName) -> Self {
        Self::from_idents(name.0.iter().filter_map(|part| part.as_ident()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted: Vec<_> = self.parts.iter().map(|part| quote_name(part)).collect();
        f.write_str(&quoted.join("."))
    }
}

/// The place of a span that the parser recorded; of one over several lines, its start.
pub fn place_of(span: Span) -> Option<Place> {
    let Span { start, end } = span;
    let length = if end.line == start.line { end.column.saturating_sub(start.column) } else { 1 };
    (start.line > 0).then(|| Place {
        line: start.line as usize,
        column: start.column as usize,
        length: length.max(1) as usize,
    })
}
