//! What `SET` changes.

use std::collections::BTreeMap;

use arrow::array::timezone::Tz;
use rowmark_engine::ClusterHandle;
use rowmark_table::{Audit, Error, NameCase, Result, UTC, nearest_name};

const ANSI: &str = "spark.sql.ansi.enabled";
const AUTO_MERGE: &str = "spark.databricks.delta.schema.autoMerge.enabled";
/// With less, a sort would spill nearly every batch by itself.
const MIN_SORT_MEMORY: u64 = 32 << 20;
const TABLE_DECIDES: &str = "table";

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub engine: rowmark_engine::Settings,
    pub allow_moved_paths: bool,
    /// Whether a clean-up may keep less than is safe beside other readers and writers.
    pub allow_short_retention: bool,
    /// What each commit is to say of itself.
    pub audit: Audit,
    /// Spark's settings that mean nothing here. They are kept so that `SET` can list them.
    inert: BTreeMap<String, String>,
}

struct Setting {
    key: &'static str,
    read: fn(&Settings) -> String,
    write: fn(&mut Settings, &str) -> Result<()>,
}

const RETENTION_CHECK: Setting = Setting {
    key: "rowmark.retention_check",
    read: |settings| (!settings.allow_short_retention).to_string(),
    write: |settings, value| {
        settings.allow_short_retention = !choose(value, "true", "false")?;
        Ok(())
    },
};

macro_rules! audit_setting {
    ($fact:literal) => {
        Setting {
            key: concat!("rowmark.audit.", $fact),
            read: |settings| settings.audit.get($fact).unwrap_or_default().into(),
            write: |settings, value| {
                settings.audit.set($fact, value);
                Ok(())
            },
        }
    };
}

const SETTINGS: [Setting; 17] = [
    audit_setting!("agent"),
    audit_setting!("approved_by"),
    audit_setting!("policy"),
    audit_setting!("reason"),
    audit_setting!("requested_by"),
    audit_setting!("source_batch"),
    audit_setting!("ticket"),
    Setting {
        key: "rowmark.cluster.min_bytes",
        read: |settings| settings.engine.cluster_min_bytes.to_string(),
        write: |settings, value| {
            let bytes = value.trim().parse().ok().or_else(|| crate::memory_limit::bytes_in(value));
            settings.engine.cluster_min_bytes = bytes.ok_or_else(|| {
                Error::invalid(format!("'{value}' is not a size"))
                    .with_hint("write it as in 0, '512MB' or '2GB'")
            })?;
            Ok(())
        },
    },
    Setting {
        key: "rowmark.iceberg.allow_moved_paths",
        read: |settings| settings.allow_moved_paths.to_string(),
        write: |settings, value| {
            settings.allow_moved_paths = choose(value, "true", "false")?;
            Ok(())
        },
    },
    RETENTION_CHECK,
    Setting { key: "spark.databricks.delta.retentionDurationCheck.enabled", ..RETENTION_CHECK },
    Setting {
        key: "rowmark.sort_memory",
        read: |settings| format!("{}MB", settings.engine.sort_memory >> 20),
        write: |settings, value| {
            settings.engine.sort_memory = memory_size(value)?;
            Ok(())
        },
    },
    Setting {
        key: "rowmark.splice",
        read: |settings| settings.engine.splices.to_string(),
        write: |settings, value| {
            settings.engine.splices = choose(value, "true", "false")?;
            Ok(())
        },
    },
    Setting {
        key: "rowmark.write_mode",
        read: |settings| {
            settings.engine.write_mode.map_or(TABLE_DECIDES.into(), |mode| mode.to_string())
        },
        write: |settings, value| {
            let is_chosen = !value.eq_ignore_ascii_case(TABLE_DECIDES);
            settings.engine.write_mode = is_chosen.then(|| value.parse()).transpose()?;
            Ok(())
        },
    },
    Setting {
        key: "spark.sql.caseSensitive",
        read: |settings| (settings.case() == NameCase::Exact).to_string(),
        write: |settings, value| {
            let is_exact = choose(value, "true", "false")?;
            settings.engine.semantics.case =
                if is_exact { NameCase::Exact } else { NameCase::Ignore };
            Ok(())
        },
    },
    Setting {
        key: "spark.sql.session.timeZone",
        read: |settings| settings.engine.semantics.time_zone.to_string(),
        write: |settings, value| {
            settings.engine.semantics.time_zone = time_zone(value)?.into();
            Ok(())
        },
    },
    Setting {
        key: "spark.sql.sources.partitionOverwriteMode",
        read: |settings| {
            if settings.engine.dynamic_overwrite { "DYNAMIC" } else { "STATIC" }.into()
        },
        write: |settings, value| {
            settings.engine.dynamic_overwrite = choose(value, "dynamic", "static")?;
            Ok(())
        },
    },
];

impl Settings {
    /// The defaults. No statement chooses the cluster.
    pub fn on(cluster: Option<ClusterHandle>) -> Self {
        Self {
            engine: rowmark_engine::Settings { cluster, ..Default::default() },
            ..Self::default()
        }
    }

    pub fn case(&self) -> NameCase {
        self.engine.semantics.case
    }

    /// Returns a warning if the setting has no effect.
    pub fn set(&mut self, key: &str, value: &str) -> Result<Option<String>> {
        let Some(setting) = find(key)? else {
            self.inert.insert(key.into(), value.into());
            return Ok(inert_warning(key, value));
        };
        (setting.write)(self, value).map_err(|error| error.context(setting.key))?;
        Ok(None)
    }

    pub fn reset(&mut self, key: &str) -> Result<()> {
        self.inert.remove(key);
        find(key)?
            .map_or(Ok(()), |setting| (setting.write)(self, &(setting.read)(&Self::default())))
    }

    /// The key as it is properly spelt, and its value.
    pub fn get(&self, key: &str) -> Result<[String; 2]> {
        Ok(match find(key)? {
            Some(setting) => [setting.key.into(), (setting.read)(self)],
            None => [key.into(), self.inert.get(key).map_or("<undefined>", String::as_str).into()],
        })
    }

    pub fn all(&self) -> impl Iterator<Item = [String; 2]> {
        let mut all = self.inert.clone();
        all.extend(SETTINGS.iter().map(|setting| (setting.key.into(), (setting.read)(self))));
        all.into_iter().map(Into::into)
    }
}

fn keys() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|setting| setting.key)
}

/// `None` is a setting of Spark's that has no effect here.
fn find(key: &str) -> Result<Option<&'static Setting>> {
    let setting = SETTINGS.iter().find(|setting| setting.key.eq_ignore_ascii_case(key));
    if key.to_ascii_lowercase().starts_with("spark.wap.") {
        // Ignoring it would publish a write that was meant to be staged.
        return Err(Error::unsupported(format!("{key} is not supported"))
            .with_hint("name the branch in the statement, as in INSERT INTO t.branch_audit"));
    }
    if setting.is_some() || key.starts_with("spark.") {
        return Ok(setting);
    }
    Err(Error::invalid(format!("there is no setting `{key}`"))
        .with_hint("SET by itself lists the settings")
        .suggesting(&format!("rowmark.{key}"), keys())
        .suggesting(key, keys()))
}

fn inert_warning(key: &str, value: &str) -> Option<String> {
    if key.eq_ignore_ascii_case(ANSI) {
        return (!value.eq_ignore_ascii_case("true")).then(|| {
            format!(
                "{key} = {value} has no effect: ANSI mode is always on, so overflow, \
                 division by zero and bad casts are errors"
            )
        });
    }
    if key.eq_ignore_ascii_case(AUTO_MERGE) {
        return Some(format!("{key} has no effect in rowmark; use MERGE WITH SCHEMA EVOLUTION"));
    }
    let near = nearest_name(key, keys()).map(|near| format!("; did you mean `{near}`?"));
    Some(format!("{key} has no effect in rowmark{}", near.unwrap_or_default()))
}

fn choose(value: &str, yes: &str, no: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase() {
        given if given == yes || given == no => Ok(given == yes),
        _ => Err(Error::invalid(format!("'{value}' is neither {yes} nor {no}"))),
    }
}

fn memory_size(value: &str) -> Result<u64> {
    crate::memory_limit::bytes_in(value).filter(|bytes| *bytes >= MIN_SORT_MEMORY).ok_or_else(
        || {
            Error::invalid(format!(
                "'{value}' is not a size of {}MB or more",
                MIN_SORT_MEMORY >> 20
            ))
            .with_hint("write it as in '512MB' or '2GB'")
        },
    )
}

/// The zone as Arrow spells it. Java also writes offsets as `Z`, `+8` and `GMT+08:00`.
fn time_zone(value: &str) -> Result<String> {
    let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| value.strip_prefix(prefix));
    let offset = offset.unwrap_or(value);
    let zone = match offset.split_at_checked(1) {
        _ if value == "Z" || value.eq_ignore_ascii_case(UTC) => UTC.into(),
        Some((sign @ ("+" | "-"), digits)) if digits.len() != 4 || digits.contains(':') => {
            let (hours, minutes) = digits.split_once(':').unwrap_or((digits, "00"));
            format!("{sign}{hours:0>2}:{minutes}")
        }
        Some(("+" | "-", _)) => offset.into(),
        _ => value.into(),
    };
    match zone.parse::<Tz>() {
        Ok(_) => Ok(zone),
        Err(_) => Err(Error::invalid(format!("'{value}' is not a time zone"))
            .with_hint("use a region such as 'Europe/Berlin' or an offset such as '+02:00'")),
    }
}
