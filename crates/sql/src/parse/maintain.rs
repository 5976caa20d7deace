//! `CALL`, `OPTIMIZE`, `REORG` and `VACUUM`.

use rowmark_table::{Error, Result};
use sqlparser::tokenizer::Token;

use super::Cursor;
use super::inspect::PATH;
use crate::{Argument, Call, Maintain, Name, Optimize, Vacuum};

impl Cursor<'_> {
    pub(super) fn maintain(&mut self) -> Result<Option<Maintain>> {
        Ok(Some(if self.eat("CALL") {
            Maintain::Call(self.call()?)
        } else if self.eat("OPTIMIZE") {
            Maintain::Optimize(self.optimize()?)
        } else if self.eat("REORG") {
            self.reorg()?
        } else if self.eat("VACUUM") {
            Maintain::Vacuum(self.vacuum()?)
        } else {
            return Ok(None);
        }))
    }

    fn call(&mut self) -> Result<Call> {
        let procedure = self.name()?;
        if *self.token_at(0) == Token::LParen && *self.token_at(1) == Token::RParen {
            (0..2).for_each(|_| self.parser.advance_token());
            return Ok(Call { procedure, arguments: Vec::new() });
        }
        let mut has_named = false;
        let arguments = self.parenthesized(|cursor| {
            let name = cursor.argument_name()?;
            if has_named && name.is_none() {
                let message = "an argument without a name cannot follow one with a name";
                return Err(Error::invalid(message).at(cursor.place()));
            }
            has_named = name.is_some();
            Ok(Argument { name, value: cursor.expr()? })
        })?;
        Ok(Call { procedure, arguments })
    }

    fn argument_name(&mut self) -> Result<Option<Name>> {
        if *self.token_at(1) != Token::RArrow {
            return Ok(None);
        }
        let name = self.name()?;
        self.parser.advance_token();
        Ok(Some(name))
    }

    fn optimize(&mut self) -> Result<Optimize> {
        let (table, is_full) = (self.name_or_string(PATH)?, self.eat("FULL"));
        let condition = self.condition()?;
        let mut z_order = Vec::new();
        if self.eat("ZORDER") {
            self.expect("BY")?;
            z_order = self.loose_list(Self::name)?;
        }
        Ok(Optimize { table, is_full, condition, z_order })
    }

    fn reorg(&mut self) -> Result<Maintain> {
        self.expect("TABLE")?;
        let (table, condition) = (self.name_or_string(PATH)?, self.condition()?);
        self.expect("APPLY")?;
        self.expect_token(&Token::LParen)?;
        self.refuse("REORG TABLE ... APPLY", &["UPGRADE UNIFORM", "CHECKPOINT"])?;
        self.expect("PURGE")?;
        self.expect_token(&Token::RParen)?;
        Ok(Maintain::Purge { table, condition })
    }

    fn vacuum(&mut self) -> Result<Vacuum> {
        let table = self.name_or_string(PATH)?;
        let mut vacuum = Vacuum { table, retain_hours: None, is_lite: false, is_dry_run: false };
        let mut has_kind = false;
        loop {
            self.refuse("VACUUM ...", &["USING INVENTORY"])?;
            if !has_kind && (self.sees("LITE") || self.sees("FULL")) {
                (has_kind, vacuum.is_lite) = (true, self.is_at("LITE"));
                self.parser.advance_token();
            } else if vacuum.retain_hours.is_none() && self.eat("RETAIN") {
                vacuum.retain_hours = Some(self.hours()?);
            } else if !vacuum.is_dry_run && self.eat("DRY") {
                self.expect("RUN")?;
                vacuum.is_dry_run = true;
            } else {
                return Ok(vacuum);
            }
        }
    }

    fn hours(&mut self) -> Result<f64> {
        let hours = match self.token_at(0) {
            Token::Number(digits, _) => digits.parse().ok().filter(|it: &f64| it.is_finite()),
            _ => None,
        };
        let hours = hours.ok_or_else(|| self.unexpected_instead_of("a number of hours"))?;
        self.parser.advance_token();
        self.expect("HOURS")?;
        Ok(hours)
    }
}
