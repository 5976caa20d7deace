//! The table features that we know, and the protocol versions that stand for them.

use std::collections::BTreeSet;

use itertools::Itertools;
use rowmark_table::{Error, Result};

use self::Binds::{Readers, Writers};
use super::{Protocol, keys};

pub(super) const APPEND_ONLY: &str = "appendOnly";
pub(super) const INVARIANTS: &str = "invariants";
pub(super) const CHECK_CONSTRAINTS: &str = "checkConstraints";
pub(super) const CHANGE_FEED: &str = "changeDataFeed";
pub(super) const GENERATED_COLUMNS: &str = "generatedColumns";
pub(super) const COLUMN_MAPPING: &str = "columnMapping";
pub(super) const IDENTITY_COLUMNS: &str = "identityColumns";
pub(super) const COLUMN_DEFAULTS: &str = "allowColumnDefaults";
pub(super) const DELETION_VECTORS: &str = "deletionVectors";
pub(super) const ROW_TRACKING: &str = "rowTracking";
pub(super) const TIMESTAMP_NTZ: &str = "timestampNtz";
pub(super) const DOMAIN_METADATA: &str = "domainMetadata";
pub(super) const V2_CHECKPOINT: &str = "v2Checkpoint";
pub(super) const CLUSTERING: &str = "clustering";
pub(super) const COMMIT_TIMESTAMPS: &str = "inCommitTimestamp";
pub(super) const TYPE_WIDENING: &str = "typeWidening";
pub(super) const TYPE_WIDENING_PREVIEW: &str = "typeWidening-preview";
pub(super) const MATERIALIZED_PARTITIONS: &str = "materializePartitionColumns";
pub(super) const VARIANT: &str = "variantType";

/// From these versions on, a protocol lists its features. They are the newest that we know.
pub(super) const LISTING_READER: i32 = 3;
pub(super) const LISTING_WRITER: i32 = 7;

const FEATURES: &[Feature] = &[
    honoured(APPEND_ONLY, Writers, "append-only tables").since(2),
    honoured(INVARIANTS, Writers, "NOT NULL and column invariants").since(2),
    honoured(CHECK_CONSTRAINTS, Writers, "CHECK constraints").since(3),
    honoured(CHANGE_FEED, Writers, "the change data feed").since(4),
    honoured(GENERATED_COLUMNS, Writers, "generated columns").since(4),
    honoured(COLUMN_MAPPING, Readers, "column mapping").since(5),
    honoured(IDENTITY_COLUMNS, Writers, "identity columns").since(6),
    honoured(COLUMN_DEFAULTS, Writers, "column defaults"),
    honoured(DELETION_VECTORS, Readers, "deletion vectors"),
    honoured(DOMAIN_METADATA, Writers, "domain metadata"),
    honoured(ROW_TRACKING, Writers, "row tracking").needs(DOMAIN_METADATA),
    honoured(CLUSTERING, Writers, "clustering").needs(DOMAIN_METADATA),
    honoured(TIMESTAMP_NTZ, Readers, "timestamp_ntz"),
    honoured(V2_CHECKPOINT, Readers, "v2 checkpoints"),
    honoured(COMMIT_TIMESTAMPS, Writers, "in-commit timestamps"),
    honoured(TYPE_WIDENING, Readers, "type widening"),
    honoured(TYPE_WIDENING_PREVIEW, Readers, "type widening"),
    honoured("vacuumProtocolCheck", Readers, "VACUUM's protocol check"),
    honoured(MATERIALIZED_PARTITIONS, Writers, "materialized partition columns"),
    // These ask nothing of a table without a variant column, and such a column is refused itself.
    honoured(VARIANT, Readers, "the variant type"),
    honoured("variantType-preview", Readers, "the variant type"),
    honoured("variantShredding", Readers, "variant shredding").needs(VARIANT),
    honoured("variantShredding-preview", Readers, "variant shredding"),
    refused("catalogManaged", Readers, "catalog-managed commits"),
    refused("catalogOwned-preview", Readers, "catalog-managed commits"),
    refused("coordinatedCommits-preview", Writers, "coordinated commits"),
    refused("icebergCompatV1", Writers, "UniForm's Iceberg compatibility"),
    refused("icebergCompatV2", Writers, "UniForm's Iceberg compatibility"),
    refused("icebergCompatV3", Writers, "UniForm's Iceberg compatibility"),
    refused("icebergWriterCompatV1", Writers, "UniForm's Iceberg compatibility"),
    refused("liquid", Writers, "the preview of liquid clustering"),
    refused("checkpointProtection", Writers, "checkpoint protection"),
    refused("collations", Writers, "collations"),
    refused("collations-preview", Writers, "collations"),
    refused("geospatial", Readers, "geospatial types"),
    refused("redirectReaderWriter-preview", Readers, "table redirection"),
    refused("redirectWriterOnly-preview", Writers, "table redirection"),
];

#[derive(Clone, Copy)]
struct Feature {
    name: &'static str,
    /// The feature in plain words.
    title: &'static str,
    binds: Binds,
    is_honoured: bool,
    /// The lowest writer version that has it.
    since: i32,
    needs: Option<&'static str>,
}

/// Who has to know a feature. What binds readers binds writers too.
#[derive(Clone, Copy, PartialEq)]
enum Binds {
    Readers,
    Writers,
}

const fn honoured(name: &'static str, binds: Binds, title: &'static str) -> Feature {
    Feature { name, title, binds, is_honoured: true, since: LISTING_WRITER, needs: None }
}

const fn refused(name: &'static str, binds: Binds, title: &'static str) -> Feature {
    Feature { is_honoured: false, ..honoured(name, binds, title) }
}

impl Feature {
    const fn since(self, since: i32) -> Self {
        Self { since, ..self }
    }

    const fn needs(self, other: &'static str) -> Self {
        Self { needs: Some(other), ..self }
    }

    fn named(name: &str) -> Option<&'static Self> {
        FEATURES.iter().find(|feature| feature.name == name)
    }

    fn reader_version(&self) -> i32 {
        match self.binds {
            Writers => 1,
            Readers if self.since < LISTING_WRITER => 2,
            Readers => LISTING_READER,
        }
    }
}

/// The feature that a user means by `name`, if we can honour it.
pub(super) fn requested(name: &str) -> Result<&'static str> {
    let Some(feature) = FEATURES.iter().find(|it| it.name.eq_ignore_ascii_case(name)) else {
        let known = FEATURES.iter().filter(|it| it.is_honoured).map(|it| it.name);
        return Err(Error::unsupported(format!("the table feature {name} is not supported"))
            .suggesting(name, known));
    };
    check_honoured([feature.name]).map(|()| feature.name)
}

/// The features that a pair of versions has without listing them.
pub(super) fn implied_by(reader: i32, writer: i32) -> impl Iterator<Item = &'static str> {
    let is_implied = move |feature: &&Feature| {
        writer < LISTING_WRITER && feature.since <= writer && feature.reader_version() <= reader
    };
    FEATURES.iter().filter(is_implied).map(|feature| feature.name)
}

fn check_honoured<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let describe = |name: &str| match Feature::named(name) {
        Some(feature) if feature.is_honoured => None,
        Some(feature) => Some(format!("{name} ({})", feature.title)),
        None => Some(name.to_owned()),
    };
    Err(Error::unsupported(match &names.into_iter().filter_map(describe).collect_vec()[..] {
        [] => return Ok(()),
        [one] => format!("the table feature {one} is not supported"),
        many => format!("the table features {} are not supported", many.join(", ")),
    }))
}

fn check_version(role: &str, version: i32, newest: i32) -> Result<()> {
    if (1..=newest).contains(&version) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "Delta {role} version {version} is not supported, only 1 to {newest}"
    )))
}

impl Protocol {
    /// The protocol that has no feature at all.
    pub(super) const LOWEST: Self = Self {
        min_reader_version: 1,
        min_writer_version: 1,
        reader_features: None,
        writer_features: None,
    };

    pub(super) fn check_readable(&self) -> Result<()> {
        check_version("reader", self.min_reader_version, LISTING_READER)?;
        if self.min_reader_version == LISTING_READER && self.reader_features.is_none() {
            return Err(super::damaged("its protocol has reader version 3, but no readerFeatures"));
        }
        check_honoured(self.reader_features.iter().flatten().map(String::as_str))
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        check_version("writer", self.min_writer_version, LISTING_WRITER)?;
        if self.min_writer_version == LISTING_WRITER && self.writer_features.is_none() {
            return Err(super::damaged("its protocol has writer version 7, but no writerFeatures"));
        }
        check_honoured(self.features())
    }

    /// Those that are listed, and those that the versions imply.
    pub(super) fn features(&self) -> BTreeSet<&str> {
        let mut features: BTreeSet<&str> = self.listed().collect();
        for implied in implied_by(self.min_reader_version, self.min_writer_version) {
            features.insert(implied);
        }
        features
    }

    pub(super) fn has(&self, feature: &str) -> bool {
        self.features().contains(feature)
    }

    /// The lowest protocol that has the features `wanted`, and is no lower than this one.
    pub(super) fn with(&self, wanted: &[&str]) -> Self {
        let needed = wanted.iter().filter_map(|name| Feature::named(name)?.needs);
        let mut names = self.features();
        let count = names.len();
        names.extend(wanted);
        needed.for_each(|name| _ = names.insert(name));
        if names.len() == count {
            return self.clone();
        }
        let known = || names.iter().filter_map(|name| Feature::named(name));
        let reader = known().map(Feature::reader_version).fold(self.min_reader_version, i32::max);
        let writer = known().map(|it| it.since).fold(self.min_writer_version, i32::max);
        // An old version will do only if it does not ask for more than is wanted.
        if implied_by(reader, writer).count() == names.len() {
            return Self { min_reader_version: reader, min_writer_version: writer, ..Self::LOWEST };
        }
        let of_readers = known().filter(|it| it.binds == Readers).map(|it| it.name.to_owned());
        Self {
            min_reader_version: reader,
            min_writer_version: LISTING_WRITER,
            reader_features: (reader == LISTING_READER).then(|| of_readers.collect()),
            writer_features: Some(names.iter().map(|name| name.to_string()).collect()),
        }
    }

    pub(super) fn as_properties(&self) -> Vec<(String, String)> {
        let versions = [
            (keys::READER_VERSION.to_owned(), self.min_reader_version.to_string()),
            (keys::WRITER_VERSION.to_owned(), self.min_writer_version.to_string()),
        ];
        let listed = |name| (format!("{}{name}", keys::FEATURE_PREFIX), "supported".to_owned());
        versions.into_iter().chain(self.listed().map(listed)).collect()
    }

    pub(super) fn demands(&self) -> Vec<String> {
        let features = FEATURES.iter().filter(|it| it.binds == Readers && self.has(it.name));
        features.map(|feature| feature.title.to_owned()).collect()
    }

    /// Whom this protocol shuts out that `base` let in.
    pub(super) fn notices(&self, base: &Self) -> Vec<String> {
        let notice = |binds, role: &str, version: i32| {
            let new = FEATURES.iter().filter(|it| self.has(it.name) && !base.has(it.name));
            let titles = new.filter(|it| it.binds == binds).map(|it| it.title).join(", ");
            (!titles.is_empty()).then(|| {
                format!(
                    "the table's protocol was upgraded: older {role}s will need support for \
                     {titles} (Delta {role} version {version})"
                )
            })
        };
        let of_readers = notice(Readers, "reader", self.min_reader_version);
        of_readers.into_iter().chain(notice(Writers, "writer", self.min_writer_version)).collect()
    }

    fn listed(&self) -> impl Iterator<Item = &str> {
        self.reader_features.iter().chain(&self.writer_features).flatten().map(String::as_str)
    }
}
