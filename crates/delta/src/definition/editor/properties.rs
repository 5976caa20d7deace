//! Setting table properties, and the protocol and constraints that pose as such.

use std::collections::BTreeMap;

use rowmark_table::{Constraint, Environment, Error, NameCase, Properties, Result};

use super::{Editor, ROW_TRACKING_KEYS};
use crate::definition::columns::Mapping;
use crate::definition::{features, keys, write_rules};

type Entries = BTreeMap<String, String>;

impl Editor<'_> {
    /// What SHOW CREATE TABLE prints must run, so what only writers may set is passed over here.
    pub(super) fn define_properties(&mut self, properties: &Entries) -> Result<()> {
        let mut plain = Entries::new();
        for (key, value) in normalized(properties) {
            if let Some(name) = keys::after(keys::CONSTRAINT_PREFIX, &key) {
                self.add_constraint(&Constraint { name: name.to_owned(), condition: value })?;
            } else if !keys::is_internal(&key) {
                plain.insert(key, value);
            }
        }
        // What Spark gives a table that asks for no version.
        plain.entry(keys::WRITER_VERSION.into()).or_insert("2".into());
        self.set_properties(&plain)
    }

    pub(super) fn set_properties(&mut self, properties: &Entries) -> Result<()> {
        let mut properties = normalized(properties);
        if let Some(comment) = properties.remove(keys::COMMENT) {
            self.metadata.description = Some(comment);
        }
        self.request_protocol(&mut properties)?;
        // To say again what the table has is no change, whatever the key.
        properties.retain(|key, value| self.metadata.configuration.get(key) != Some(value));
        for key in properties.keys() {
            if keys::after(keys::CONSTRAINT_PREFIX, key).is_some() {
                return Err(Error::invalid(format!(
                    "the table property {key} cannot be set by hand"
                ))
                .with_hint("use ALTER TABLE ... ADD CONSTRAINT name CHECK (condition)"));
            }
            keys::check(Properties(&properties), key)?;
        }

        let check = |entries: &Entries| {
            write_rules::layout(Properties(entries), "", &self.columns.schema)?;
            Properties(entries).retry().map(drop)
        };
        let was_sound = check(&self.metadata.configuration).is_ok();
        self.metadata.configuration.extend(properties.clone());
        // A bad value that another engine has set must not stand in the way of these.
        check(if was_sound { &self.metadata.configuration } else { &properties })?;
        if properties.contains_key(keys::STATS_COLUMNS) {
            self.check_stats_columns()?;
        }
        self.follow_mapping_mode()
    }

    pub(super) fn unset_properties(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            let key = keys::spelling(name).unwrap_or(name);
            let is_protocol = [keys::READER_VERSION, keys::WRITER_VERSION].contains(&key)
                || keys::after(keys::FEATURE_PREFIX, key).is_some();
            if is_protocol || keys::is_internal(key) {
                return Err(Error::invalid(format!("the table property {key} cannot be unset")));
            }
            if key == keys::COMMENT {
                self.metadata.description = None;
            }
            self.metadata.configuration.remove(key);
        }
        self.follow_mapping_mode()
    }

    pub(super) fn add_constraint(&mut self, constraint: &Constraint) -> Result<()> {
        let Constraint { name, condition } = constraint;
        if name.is_empty() || condition.trim().is_empty() {
            return Err(Error::invalid("a constraint needs a name and a condition"));
        }
        if let Some(key) = self.constraint_key(name) {
            let present = &self.metadata.configuration[&key];
            return Err(Error::invalid(format!(
                "there is already a constraint `{name}`: CHECK ({present})"
            ))
            .with_hint("drop that one first"));
        }
        let key = format!("{}{}", keys::CONSTRAINT_PREFIX, name.to_lowercase());
        self.metadata.configuration.insert(key, condition.clone());
        Ok(())
    }

    pub(super) fn drop_constraint(&mut self, name: &str, if_exists: bool) -> Result<()> {
        let dropped = self.constraint_key(name).map(|key| self.metadata.configuration.remove(&key));
        if dropped.is_none() && !if_exists {
            return Err(Error::invalid(format!("there is no constraint `{name}`"))
                .suggesting(name, self.metadata.check_keys().map(|(name, _)| name)));
        }
        Ok(())
    }

    /// Keeps the properties that only writers set in step with the rest.
    pub(super) fn keep_internal_properties(&mut self, env: &Environment) {
        if !self.metadata.is_on(keys::TIMESTAMPS) {
            self.metadata.configuration.remove(keys::TIMESTAMPS_VERSION);
            self.metadata.configuration.remove(keys::TIMESTAMPS_TIME);
        }
        if self.protocol.has(features::ROW_TRACKING) {
            for (key, kind) in ROW_TRACKING_KEYS.into_iter().zip(["id", "commit-version"]) {
                let name = || format!("_row-{kind}-col-{}", env.ids.uuid());
                self.metadata.configuration.entry(key.into()).or_insert_with(name);
            }
        }
    }

    fn constraint_key(&self, name: &str) -> Option<String> {
        let found = self.metadata.check_keys().find(|(it, _)| NameCase::Ignore.same(it, name));
        found.map(|(_, key)| key.to_owned())
    }

    /// Takes the properties that stand for the protocol out of `properties`. As in Spark, a version
    /// asks for the features that it implies, and the table gets the lowest protocol with them.
    fn request_protocol(&mut self, properties: &mut Entries) -> Result<()> {
        let mut version = |key: &str, present: i32| {
            keys::check(Properties(properties), key)?;
            Ok::<_, Error>(properties.remove(key).and_then(|it| it.parse().ok()).unwrap_or(present))
        };
        let reader = version(keys::READER_VERSION, self.protocol.min_reader_version)?;
        let writer = version(keys::WRITER_VERSION, self.protocol.min_writer_version)?;
        let mut wanted: Vec<&str> = features::implied_by(reader, writer).collect();
        for key in properties.keys() {
            if let Some(name) = keys::after(keys::FEATURE_PREFIX, key) {
                let is_valid = |value: &str| matches!(value, "supported" | "enabled").then_some(());
                Properties(properties).get(key, "supported", is_valid)?;
                wanted.push(features::requested(name)?);
            }
        }
        properties.retain(|key, _| keys::after(keys::FEATURE_PREFIX, key).is_none());
        self.requested.extend(wanted);
        Ok(())
    }

    fn follow_mapping_mode(&mut self) -> Result<()> {
        let (from, to) = (self.columns.mapping, Mapping::of(self.metadata.properties())?);
        self.columns.mapping = to;
        match (from, to) {
            _ if from == to || self.base.is_none() => Ok(()),
            (Mapping::None, Mapping::Name) => self.map_columns_to_their_names(),
            _ => Err(Error::unsupported(format!(
                "{} of an existing table can only change from 'none' to 'name'",
                keys::MAPPING_MODE
            ))
            .with_hint("CREATE OR REPLACE TABLE ... AS SELECT rewrites it with another mode")),
        }
    }
}

/// Spells Delta's keys as other engines look for them, and the values that they compare exactly.
fn normalized(properties: &Entries) -> Entries {
    let entry = |(key, value): (&String, &String)| match keys::spelling(key) {
        Some(key @ (keys::MAPPING_MODE | keys::CHECKPOINT_POLICY)) => {
            (key.to_owned(), value.to_ascii_lowercase())
        }
        Some(key) if ["true", "false"].contains(&value.to_ascii_lowercase().as_str()) => {
            (key.to_owned(), value.to_ascii_lowercase())
        }
        known => (known.unwrap_or(key).to_owned(), value.clone()),
    };
    properties.iter().map(entry).collect()
}
