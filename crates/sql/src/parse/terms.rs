//! Transforms of columns, in partition specs and sort orders.

use rowmark_table::{Error, PartitionTerm, Result, SortTerm, Transform};
use sqlparser::tokenizer::Token;

use super::Cursor;

const TRANSFORMS: [&str; 7] =
    ["identity", "bucket", "truncate", "years", "months", "days", "hours"];

enum Argument {
    Column(Vec<String>),
    Number(u32),
}

impl Cursor<'_> {
    pub(super) fn partition_term(&mut self) -> Result<PartitionTerm> {
        if *self.token_at(1) != Token::LParen {
            return Ok(PartitionTerm {
                column: self.name()?.parts,
                transform: Transform::Identity,
            });
        }
        let (start, place) = (self.span(), self.place());
        let name = self.word()?.to_lowercase();
        let arguments = self.parenthesized(Self::transform_argument)?;
        let misuse = |usage: &str| {
            Error::invalid(format!("the transform {name} is written {name}({usage})"))
                .at(self.place_since(start))
        };

        let (column, number) = match arguments.as_slice() {
            [Argument::Column(column)] => (Some(column), None),
            [Argument::Number(number), Argument::Column(column)]
            | [Argument::Column(column), Argument::Number(number)] => (Some(column), Some(*number)),
            _ => (None, None),
        };
        let (transform, usage) = match name.as_str() {
            "bucket" => (number.map(Transform::Bucket), "count, column"),
            "truncate" => (number.map(Transform::Truncate), "width, column"),
            other => {
                let transform = plain_transform(other).map_err(|error| error.at(place))?;
                (number.is_none().then_some(transform), "column")
            }
        };
        let (transform, column) = transform.zip(column.cloned()).ok_or_else(|| misuse(usage))?;
        Ok(PartitionTerm { column, transform })
    }

    pub(super) fn sort_terms(&mut self) -> Result<Vec<SortTerm>> {
        self.loose_list(|cursor| {
            let PartitionTerm { column, transform } = cursor.partition_term()?;
            let descending = !cursor.eat("ASC") && cursor.eat("DESC");
            let nulls_first =
                cursor.eat("NULLS FIRST") || !(cursor.eat("NULLS LAST") || descending);
            Ok(SortTerm { column, transform, descending, nulls_first })
        })
    }

    /// A count of buckets or a width, which other engines hold in a signed integer.
    pub(super) fn positive_number(&mut self) -> Result<u32> {
        self.whole_number("a whole number from 1 to 2147483647", |number| {
            i32::try_from(number).ok().filter(|number| *number > 0).map(i32::unsigned_abs)
        })
    }

    fn transform_argument(&mut self) -> Result<Argument> {
        match self.token_at(0) {
            Token::Number(..) | Token::Minus => self.positive_number().map(Argument::Number),
            _ => Ok(Argument::Column(self.name()?.parts)),
        }
    }
}

fn plain_transform(name: &str) -> Result<Transform> {
    Ok(match name {
        "identity" => Transform::Identity,
        "year" | "years" => Transform::Year,
        "month" | "months" => Transform::Month,
        "day" | "days" | "date" => Transform::Day,
        "hour" | "hours" | "date_hour" => Transform::Hour,
        "zorder" => return Err(Error::unsupported("zorder is not supported")),
        _ => {
            return Err(Error::invalid(format!("there is no transform `{name}`"))
                .with_hint(format!("the transforms are {}", TRANSFORMS.join(", ")))
                .suggesting(name, TRANSFORMS));
        }
    })
}
