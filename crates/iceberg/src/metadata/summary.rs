//! A snapshot's summary. A table can have thousands, so the texts of each share one allocation.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Json, JsonObject};

#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    /// Keys and values by turns.
    joined: String,
    /// Where each key ends in that, and where its value does.
    ends: Vec<(usize, usize)>,
    /// Values that are no strings, against the specification.
    pub other: JsonObject,
}

impl Summary {
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty() && self.other.is_empty()
    }

    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.ends.iter().scan(0, |start, &(middle, end)| {
            let start = std::mem::replace(start, end);
            Some((&self.joined[start..middle], &self.joined[middle..end]))
        })
    }

    /// Of a key that is repeated, the last counts.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.texts().filter(|(name, _)| *name == key).last().map(|(_, text)| text)
    }

    pub fn set(&mut self, key: &str, text: &str) {
        if self.get(key).is_none() {
            return self.add(key, text);
        }
        let mut next = Self { other: self.other.clone(), ..Self::default() };
        self.texts().for_each(|(name, old)| next.add(name, if name == key { text } else { old }));
        *self = next;
    }

    fn add(&mut self, key: &str, text: &str) {
        self.joined.extend([key, text]);
        self.ends.push((self.joined.len() - text.len(), self.joined.len()));
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.texts().try_for_each(|(key, text)| map.serialize_entry(key, text))?;
        self.other.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Summary {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Json>()? {
            match value {
                Json::String(text) => self.add(&key, &text),
                other => drop(self.other.insert(key, other)),
            }
        }
        // A copy has no spare room.
        Ok(self.clone())
    }
}
