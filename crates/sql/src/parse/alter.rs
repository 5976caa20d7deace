//! `ALTER TABLE` and `COMMENT ON`.

use rowmark_table::{Alteration, ColumnPosition, Constraint, Result, WriteDistribution};

use super::Cursor;
use crate::{AlterStep, AlterTable, Define};

const REFUSED: &[&str] = &[
    "ADD FOREIGN KEY",
    "ADD PRIMARY KEY",
    "DROP FEATURE",
    "DROP IDENTIFIER FIELDS",
    "PARTITION",
    "RECOVER PARTITIONS",
    "REPLACE COLUMNS",
    "SET IDENTIFIER FIELDS",
    "SET LOCATION",
    "SET SERDE",
    "SET SERDEPROPERTIES",
];

impl Cursor<'_> {
    pub(super) fn alter(&mut self) -> Result<Define> {
        self.refuse("ALTER", &["DATABASE", "NAMESPACE", "SCHEMA", "VIEW"])?;
        self.expect("TABLE")?;
        let name = self.name()?;
        self.refuse("ALTER TABLE ...", REFUSED)?;
        if let Some(statement) = self.alter_reference(&name)? {
            return Ok(Define::AlterReference(statement));
        }
        let steps = if self.eat("ADD") {
            self.add()?
        } else if self.eat("DROP") {
            self.drop_part()?
        } else if self.eat_any(&["ALTER", "CHANGE"]) {
            self.eat("COLUMN");
            self.list(Self::alter_column)?
        } else if self.eat("RENAME") {
            if self.eat("TO") {
                return Ok(Define::RenameTable { from: name, to: self.name()? });
            }
            vec![self.rename_column()?]
        } else if self.eat("REPLACE") {
            self.expect("PARTITION FIELD")?;
            let dropped = self.drop_partition_field()?;
            self.expect("WITH")?;
            vec![dropped, self.add_partition_field()?]
        } else if self.eat("SET") {
            self.expect("TBLPROPERTIES")?;
            vec![AlterStep::Ready(Alteration::SetProperties(self.properties()?), None)]
        } else if self.eat("UNSET") {
            self.expect("TBLPROPERTIES")?;
            // As in Spark, a key that is not set is no error either way.
            self.eat("IF EXISTS");
            let keys = self.parenthesized(Self::property_key)?;
            vec![AlterStep::Ready(Alteration::UnsetProperties(keys), None)]
        } else if self.eat("CLUSTER BY") {
            vec![self.step(|cursor| {
                let columns = cursor.clustering()?.into_iter().map(|column| column.parts);
                Ok(Alteration::ClusterBy(columns.collect()))
            })?]
        } else if self.eat("WRITE") {
            vec![self.step(Self::write_order)?]
        } else {
            return Err(self.unexpected());
        };
        Ok(Define::AlterTable(AlterTable { name, steps }))
    }

    pub(super) fn comment_on(&mut self) -> Result<Define> {
        self.expect("ON")?;
        self.refuse("COMMENT ON", &["COLUMN", "DATABASE", "NAMESPACE", "SCHEMA"])?;
        self.expect("TABLE")?;
        let name = self.name()?;
        self.expect("IS")?;
        let alteration = if self.eat("NULL") {
            Alteration::UnsetProperties(vec!["comment".into()])
        } else {
            Alteration::SetProperties([("comment".into(), self.string()?)].into())
        };
        Ok(Define::AlterTable(AlterTable { name, steps: vec![AlterStep::Ready(alteration, None)] }))
    }

    /// An alteration, with the place of the text that `rule` reads.
    fn step(&mut self, rule: impl FnOnce(&mut Self) -> Result<Alteration>) -> Result<AlterStep> {
        let start = self.span();
        Ok(AlterStep::Ready(rule(self)?, self.place_since(start)))
    }

    fn add(&mut self) -> Result<Vec<AlterStep>> {
        if self.eat_any(&["COLUMN", "COLUMNS"]) {
            self.refuse("ADD COLUMN", &["IF NOT EXISTS"])?;
            self.loose_list(Self::add_column)
        } else if self.eat("PARTITION FIELD") {
            Ok(vec![self.add_partition_field()?])
        } else if self.eat("CONSTRAINT") {
            Ok(vec![self.step(Self::add_constraint)?])
        } else if self.is_at("CHECK") {
            Err(self
                .unexpected()
                .with_hint("a constraint has a name: ADD CONSTRAINT name CHECK (...)"))
        } else {
            self.refuse("ALTER TABLE ... ADD", &["PARTITION", "IF NOT EXISTS PARTITION"])
                .map_err(|error| error.with_hint("a partition exists as soon as it has rows"))?;
            Err(self.unexpected())
        }
    }

    fn drop_part(&mut self) -> Result<Vec<AlterStep>> {
        if self.eat_any(&["COLUMN", "COLUMNS"]) {
            let if_exists = self.eat("IF EXISTS");
            self.loose_list(|cursor| {
                cursor.step(|cursor| {
                    Ok(Alteration::DropColumn { column: cursor.name()?.parts, if_exists })
                })
            })
        } else if self.eat("PARTITION FIELD") {
            Ok(vec![self.drop_partition_field()?])
        } else if self.eat("CONSTRAINT") {
            let if_exists = self.eat("IF EXISTS");
            let drop = |cursor: &mut Self| {
                Ok(Alteration::DropConstraint { name: cursor.word()?, if_exists })
            };
            Ok(vec![self.step(drop)?])
        } else {
            self.refuse("ALTER TABLE ... DROP", &["PARTITION", "IF EXISTS PARTITION"])
                .map_err(|error| error.with_hint("DELETE of a whole partition rewrites nothing"))?;
            Err(self.unexpected())
        }
    }

    fn add_constraint(&mut self) -> Result<Alteration> {
        let name = self.word()?;
        self.refuse("ADD CONSTRAINT ...", &["FOREIGN KEY", "PRIMARY KEY", "UNIQUE"])?;
        self.expect("CHECK")?;
        let condition = self.stored_in_parentheses()?.text;
        self.refuse("ADD CONSTRAINT ...", &["NOT ENFORCED"])?;
        self.eat("ENFORCED");
        Ok(Alteration::AddConstraint(Constraint { name, condition }))
    }

    fn add_column(&mut self) -> Result<AlterStep> {
        let path = self.name()?;
        let mut parent = path.parts;
        let name = parent.pop().unwrap_or_default();
        let column = Box::new(self.column(name, path.place)?);
        Ok(AlterStep::AddColumn { parent, column, position: self.position()? })
    }

    fn position(&mut self) -> Result<Option<ColumnPosition>> {
        if self.eat("AFTER") {
            return Ok(Some(ColumnPosition::After(self.word()?)));
        }
        Ok(self.eat("FIRST").then_some(ColumnPosition::First))
    }

    fn rename_column(&mut self) -> Result<AlterStep> {
        self.expect("COLUMN")?;
        self.step(|cursor| {
            let column = cursor.name()?.parts;
            cursor.expect("TO")?;
            Ok(Alteration::RenameColumn { column, name: cursor.word()? })
        })
    }

    fn alter_column(&mut self) -> Result<AlterStep> {
        let (start, name) = (self.span(), self.name()?);
        self.refuse("ALTER COLUMN ...", &["SYNC IDENTITY"])?;
        if self.eat("SET DEFAULT") {
            return Ok(AlterStep::SetDefault { column: name, default: self.default_value()? });
        }
        let column = name.parts;
        let alteration = if self.eat("TYPE") {
            Alteration::WidenColumn { column, to: self.data_type()? }
        } else if self.eat("COMMENT") {
            Alteration::CommentColumn { column, comment: self.string()? }
        } else if self.eat("SET NOT NULL") {
            Alteration::SetNotNull { column }
        } else if self.eat("DROP NOT NULL") {
            Alteration::DropNotNull { column }
        } else if self.eat("DROP DEFAULT") {
            Alteration::SetDefault { column, sql: None, value: None }
        } else if let Some(position) = self.position()? {
            Alteration::MoveColumn { column, position }
        } else {
            return Err(self.unexpected());
        };
        Ok(AlterStep::Ready(alteration, self.place_since(start)))
    }

    fn add_partition_field(&mut self) -> Result<AlterStep> {
        self.step(|cursor| {
            let term = cursor.partition_term()?;
            let name = cursor.eat("AS").then(|| cursor.word()).transpose()?;
            Ok(Alteration::AddPartitionField { term, name })
        })
    }

    fn drop_partition_field(&mut self) -> Result<AlterStep> {
        self.step(|cursor| cursor.partition_term().map(Alteration::DropPartitionField))
    }

    fn write_order(&mut self) -> Result<Alteration> {
        const BY_PARTITION: &str = "DISTRIBUTED BY PARTITION";
        let is_by_partition = self.eat(BY_PARTITION);
        let (terms, distribution) = if self.eat("ORDERED BY") {
            (self.sort_terms()?, Some(WriteDistribution::ByRange))
        } else if self.eat("LOCALLY ORDERED BY") {
            (self.sort_terms()?, None)
        } else if self.eat("UNORDERED") || is_by_partition {
            (Vec::new(), Some(WriteDistribution::None))
        } else {
            return Err(self.unexpected());
        };
        let is_by_partition = is_by_partition || self.eat(BY_PARTITION);
        let distribution =
            is_by_partition.then_some(WriteDistribution::ByPartition).or(distribution);
        Ok(Alteration::WriteOrder { terms, distribution })
    }
}
