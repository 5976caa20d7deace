//! Partition specs, and how they evolve.

use rowmark_table::{Error, PartitionTerm, Result, Transform};

use super::Editor;
use crate::metadata::{Spec, SpecField};

impl Editor {
    pub(super) fn define_partitioning(&mut self, terms: &[PartitionTerm]) -> Result<()> {
        let mut wanted: Vec<(i32, &Transform, String)> = Vec::new();
        for PartitionTerm { column, transform } in terms {
            let (source, column) = self.resolve_source(column, transform, "partition")?;
            let mut earlier = wanted.iter().filter(|(other, ..)| *other == source);
            if let Some((_, other, _)) = earlier.find(|it| overlap(it.1, transform)) {
                return Err(Error::invalid(format!(
                    "partitioning `{column}` by both {other} and {transform} is redundant"
                )));
            }
            // As in Spark, the size is part of a name only in fields that are added later.
            // Two of a kind need it here too.
            let short = default_name(&column, transform, false);
            let is_taken = wanted.iter().any(|(.., name)| *name == short);
            wanted.push((source, transform, default_name(&column, transform, is_taken)));
        }
        // Version 1 keeps every field in its place.
        let is_version_1 = self.is_version_1();
        let is_kept = |old: &SpecField| {
            is_version_1 && wanted.iter().any(|(source, it, _)| old.computes(*source, it))
        };
        let dropped: Vec<i32> =
            self.spec.iter().filter(|it| !is_kept(it)).map(|it| it.id()).collect();
        dropped.into_iter().for_each(|id| self.remove_field(id));
        for (source, transform, name) in wanted {
            if !self.spec.iter().any(|old| old.computes(source, transform)) {
                let id = self.earlier_field(source, transform, None).map(SpecField::id);
                self.push_field(id, name, source, transform)?;
            }
        }
        Ok(())
    }

    pub(super) fn add_partition_field(
        &mut self,
        term: &PartitionTerm,
        name: Option<&str>,
    ) -> Result<()> {
        let transform = &term.transform;
        let (source, column) = self.resolve_source(&term.column, transform, "partition")?;
        if let Some(field) = self.spec.iter().find(|field| field.computes(source, transform)) {
            return Err(Error::invalid(format!(
                "the table is already partitioned by {transform} of `{column}`, as `{}`",
                field.name
            )));
        }
        let (id, name) = match (self.earlier_field(source, transform, name), name) {
            (Some(earlier), _) => (Some(earlier.id()), earlier.name.clone()),
            (None, Some(name)) => (None, name.to_owned()),
            (None, None) => (None, default_name(&column, transform, true)),
        };
        self.push_field(id, name, source, transform)
    }

    pub(super) fn drop_partition_field(&mut self, term: &PartitionTerm) -> Result<()> {
        let PartitionTerm { column, transform } = term;
        let name = column.join(".");
        let live = || self.spec.iter().filter(|field| field.transform != Transform::Void);
        let by_name = live().find(|field| self.case.same(&field.name, &name));
        let source = self.resolve(column).ok().map(|(source, _)| source.id);
        let by_term = source.and_then(|id| live().find(|field| field.computes(id, transform)));
        let is_bare = *transform == Transform::Identity;
        let field = by_term.or(by_name.filter(|_| is_bare)).ok_or_else(|| {
            let term =
                if is_bare { format!("`{name}`") } else { format!("{transform} of `{name}`") };
            Error::invalid(format!("the table is not partitioned by {term}"))
                .suggesting(&name, live().map(|field| field.name.as_str()))
        })?;
        self.remove_field(field.id());
        Ok(())
    }

    /// Makes the spec the default, under its old id if the table has had it before. Returns
    /// whether that is another one than before.
    pub(super) fn record_spec(&mut self) -> bool {
        let metadata = &mut self.metadata;
        let before = metadata.default_spec_id;
        if metadata.spec_by_id(before).is_some_and(|spec| spec.fields == self.spec) {
            return false;
        }
        let specs = &mut metadata.partition_specs;
        let is_equivalent = |spec: &&Spec| {
            let mut pairs = spec.fields.iter().zip(&self.spec);
            spec.fields.len() == self.spec.len()
                && pairs.all(|(old, new)| {
                    old.name == new.name && old.computes(new.source(), &new.transform)
                })
        };
        metadata.default_spec_id = match specs.iter().find(is_equivalent) {
            Some(spec) => spec.spec_id,
            None => {
                let id = specs.iter().map(|spec| spec.spec_id + 1).max().unwrap_or(0);
                specs.push(Spec::new(id, self.spec.clone()));
                id
            }
        };
        true
    }

    fn is_version_1(&self) -> bool {
        self.metadata.format_version == 1
    }

    /// A field of an earlier spec that computes the same, and whose id must be used again.
    fn earlier_field(
        &self,
        source: i32,
        transform: &Transform,
        name: Option<&str>,
    ) -> Option<&SpecField> {
        let specs = self.metadata.partition_specs.iter().rev().filter(|_| !self.is_version_1());
        specs.flat_map(|spec| &spec.fields).find(|field| {
            field.computes(source, transform)
                && name.is_none_or(|name| name == field.name)
                && self.spec.iter().all(|current| current.id() != field.id())
        })
    }

    fn push_field(
        &mut self,
        id: Option<i32>,
        name: String,
        source: i32,
        transform: &Transform,
    ) -> Result<()> {
        if name.is_empty() {
            return Err(Error::invalid("a partition field's name cannot be empty"));
        }
        match self.spec.iter_mut().find(|field| field.name == name) {
            Some(void) if void.transform == Transform::Void => {
                void.name = format!("{name}_{}", void.id());
            }
            Some(_) => {
                return Err(Error::invalid(format!("there is already a partition field `{name}`")));
            }
            None => {}
        }
        let id = id.unwrap_or(self.metadata.last_partition_id + 1);
        self.metadata.last_partition_id = id.max(self.metadata.last_partition_id);
        self.spec.push(SpecField::new(id, name, source, transform.clone()));
        Ok(())
    }

    /// In version 1 a field's id is its position, so a void field takes its place.
    fn remove_field(&mut self, id: i32) {
        if self.is_version_1() {
            let field = self.spec.iter_mut().filter(|field| field.id() == id);
            field.for_each(|field| field.transform = Transform::Void);
        } else {
            self.spec.retain(|field| field.id() != id);
        }
    }
}

fn overlap(one: &Transform, other: &Transform) -> bool {
    use Transform::*;
    let is_time = |transform: &Transform| matches!(transform, Year | Month | Day | Hour);
    one == other || is_time(one) && is_time(other)
}

fn default_name(column: &str, transform: &Transform, with_size: bool) -> String {
    let sized = |kind: &str, size: &u32| match with_size {
        true => format!("{column}_{kind}_{size}"),
        false => format!("{column}_{kind}"),
    };
    match transform {
        Transform::Identity => column.to_owned(),
        Transform::Bucket(count) => sized("bucket", count),
        Transform::Truncate(width) => sized("trunc", width),
        Transform::Void => format!("{column}_null"),
        other => format!("{column}_{other}"),
    }
}
