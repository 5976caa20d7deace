//! The part of `ALTER TABLE` that creates, replaces and drops branches and tags.

use rowmark_table::{ReferenceKind, ReferenceRetention, Result};
use sqlparser::tokenizer::Token;

use super::Cursor;
use crate::{AlterReference, Creation, Name, ReferenceAction};

/// In milliseconds.
const UNITS: [(&str, i64); 3] = [("DAYS", 86_400_000), ("HOURS", 3_600_000), ("MINUTES", 60_000)];

impl Cursor<'_> {
    /// `None` if what follows the table's name is about something else.
    pub(super) fn alter_reference(&mut self, table: &Name) -> Result<Option<AlterReference>> {
        let has_kind = self.is_keyword_at(1, "BRANCH") || self.is_keyword_at(1, "TAG");
        let mut creation = if has_kind && self.eat("DROP") {
            let (kind, if_exists) = (self.reference_kind()?, self.eat("IF EXISTS"));
            let (name, action) = (self.reference_name()?, ReferenceAction::Drop { if_exists });
            return Ok(Some(AlterReference { table: table.clone(), kind, name, action }));
        } else if has_kind && self.eat("REPLACE") {
            Creation::Replace
        } else if self.eat("CREATE") {
            if self.eat("OR REPLACE") { Creation::CreateOrReplace } else { Creation::Create }
        } else {
            return Ok(None);
        };
        let kind = self.reference_kind()?;
        if creation == Creation::Create && self.eat("IF NOT EXISTS") {
            creation = Creation::CreateIfNotExists;
        }
        let name = self.reference_name()?;
        let version = self.eat("AS").then(|| self.snapshot_id()).transpose()?;
        let action = ReferenceAction::Set { creation, version, retention: self.retention(kind)? };
        Ok(Some(AlterReference { table: table.clone(), kind, name, action }))
    }

    fn reference_kind(&mut self) -> Result<ReferenceKind> {
        if self.eat("BRANCH") {
            return Ok(ReferenceKind::Branch);
        }
        self.expect("TAG").map(|()| ReferenceKind::Tag)
    }

    fn reference_name(&mut self) -> Result<Name> {
        let place = self.place();
        Ok(Name { parts: vec![self.word()?], place })
    }

    fn snapshot_id(&mut self) -> Result<i64> {
        self.expect("OF VERSION")?;
        self.whole_number("a snapshot id", Some)
    }

    fn retention(&mut self, kind: ReferenceKind) -> Result<ReferenceRetention> {
        let max_age_ms = self.eat("RETAIN").then(|| self.age()).transpose()?;
        let mut retention = ReferenceRetention { max_age_ms, ..ReferenceRetention::default() };
        if kind == ReferenceKind::Tag || !self.eat("WITH") {
            return Ok(retention);
        }
        self.expect("SNAPSHOT RETENTION")?;
        if self.is_keyword_at(1, "SNAPSHOTS") {
            retention.min_snapshots = Some(self.count()?);
            self.expect("SNAPSHOTS")?;
        }
        if retention.min_snapshots.is_none() || matches!(self.token_at(0), Token::Number(..)) {
            retention.max_snapshot_age_ms = Some(self.age()?);
        }
        Ok(retention)
    }

    /// In milliseconds.
    fn age(&mut self) -> Result<i64> {
        let count = self.count()?;
        let unit = UNITS.into_iter().find(|(word, _)| self.eat(word));
        Ok(count * unit.ok_or_else(|| self.unexpected())?.1)
    }

    /// Other engines cannot open a table that stores 0, or more snapshots than an `int` holds.
    fn count(&mut self) -> Result<i64> {
        let expected = format!("a number from 1 to {}", i32::MAX);
        self.whole_number(&expected, |it| (1..=i32::MAX.into()).contains(&it).then_some(it))
    }
}
