//! What a catalog lists at one moment, and how names resolve against that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{Error, NameCase, Result, quote_name};

use crate::{DEFAULT_NAMESPACE, Format, Profile, TableName};

/// A table, or something else that takes a table's name, such as another engine's view.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub catalog: Arc<Profile>,
    pub name: TableName,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Iceberg { metadata_location: String },
    Delta { location: String },
    View,
}

pub(crate) type NamespaceProperties = BTreeMap<Vec<String>, BTreeMap<String, String>>;

pub(crate) struct Directory {
    pub catalog: Arc<Profile>,
    /// Sorted by name.
    rows: Vec<Row>,
    /// Those of the other built-in catalog.
    other_rows: Vec<Row>,
    properties: NamespaceProperties,
    /// As in Java, a namespace also exists by holding a table or another namespace.
    namespaces: BTreeSet<Vec<String>>,
}

impl Directory {
    pub fn new(catalog: Arc<Profile>, rows: Vec<Row>, properties: NamespaceProperties) -> Self {
        let (mut rows, other_rows): (Vec<_>, _) =
            rows.into_iter().partition(|row| row.catalog == catalog);
        rows.sort_by(|one, other| one.name.cmp(&other.name));
        let mut namespaces = BTreeSet::new();
        namespaces.extend(catalog.has_default_namespace.then(|| vec![DEFAULT_NAMESPACE.into()]));
        for namespace in rows.iter().map(|row| &row.name.namespace).chain(properties.keys()).dedup()
        {
            namespaces.extend((1..=namespace.len()).map(|depth| namespace[..depth].to_vec()));
        }
        Self { catalog, rows, other_rows, properties, namespaces }
    }

    pub fn tables(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.entry != Entry::View)
    }

    /// With those of the other built-in catalog.
    pub fn all_tables(&self) -> impl Iterator<Item = &Row> {
        self.tables().chain(self.other_rows.iter().filter(|row| row.entry != Entry::View))
    }

    pub fn has_namespace(&self, stored: &[String]) -> bool {
        self.namespaces.contains(stored)
    }

    pub fn children(&self, parent: &[String]) -> impl Iterator<Item = &Vec<String>> {
        let is_child = move |it: &&Vec<String>| it.split_last().is_some_and(|(_, up)| up == parent);
        self.namespaces.iter().filter(is_child)
    }

    pub fn properties(&self, stored: &[String]) -> BTreeMap<String, String> {
        self.properties.get(stored).cloned().unwrap_or_default()
    }

    /// `namespace`, with the levels that exist spelt as they are stored.
    pub fn spelling(&self, namespace: &[String], case: NameCase) -> Result<Vec<String>> {
        let mut stored = Vec::new();
        for level in namespace {
            let siblings = self.children(&stored).filter_map(|child| child.last());
            let found = pick(level, siblings, |sibling| sibling, case)?.unwrap_or(level).clone();
            stored.push(found);
        }
        Ok(stored)
    }

    /// The stored name of a namespace that has to exist.
    pub fn namespace(&self, namespace: &[String], case: NameCase) -> Result<Vec<String>> {
        let stored = self.spelling(namespace, case)?;
        if self.has_namespace(&stored) {
            return Ok(stored);
        }
        let name = self.catalog.label(spell(namespace));
        let known = self.namespaces.iter().map(|known| known.join(".")).collect_vec();
        Err(Error::not_found(format!("there is no namespace {name}"))
            .with_hint(format!("CREATE NAMESPACE {name} creates it"))
            .suggesting(&namespace.join("."), known.iter().map(String::as_str)))
    }

    pub fn find_table(&self, name: &TableName, case: NameCase) -> Result<Option<&Row>> {
        let namespace = self.spelling(&name.namespace, case)?;
        let siblings = self.tables().filter(|row| row.name.namespace == namespace);
        let siblings = siblings.dedup_by(|one, other| one.has_name_of(other));
        let Some(found) = pick(&name.name, siblings, |row| &row.name.name, case)? else {
            return Ok(None);
        };
        only_table(self.tables().filter(|row| row.has_name_of(found)))
    }

    /// A table that has to exist.
    pub fn table(&self, name: &TableName, case: NameCase) -> Result<&Row> {
        if let Some(row) = self.find_table(name, case)? {
            return Ok(row);
        }
        let namespace = self.spelling(&name.namespace, case)?;
        let label = self.catalog.label(name);
        let has_name = |row: &&Row| case.same(&row.name.name, &name.name);
        if self.rows.iter().filter(has_name).any(|row| row.name.namespace == namespace) {
            return Err(Error::unsupported(format!(
                "{label} is a stored view, which is not supported"
            )));
        }
        let error = Error::not_found(format!("there is no table {label}"));
        let siblings = self.tables().filter(|row| row.name.namespace == namespace);
        let error = error.suggesting(&name.name, siblings.map(|row| row.name.name.as_str()));
        let namesakes = self.all_tables().filter(has_name);
        Err(match (error.hint(), namesakes.min_by_key(|row| row.name.namespace != namespace)) {
            (None, Some(elsewhere)) => {
                let near = if elsewhere.catalog == self.catalog {
                    elsewhere.label()
                } else {
                    elsewhere.catalog.full_name(&elsewhere.name)
                };
                error.with_hint(format!("did you mean `{near}`?"))
            }
            (None, None) if !self.has_namespace(&namespace) => {
                let namespace = self.catalog.label(spell(&namespace));
                error.with_hint(format!("there is no namespace {namespace} either"))
            }
            _ => error,
        })
    }

    /// How a new table of this name is stored. Only the table `renamed` may have the name already.
    pub fn free_name(
        &self,
        name: &TableName,
        renamed: Option<&TableName>,
        case: NameCase,
    ) -> Result<TableName> {
        if name.name.is_empty() || name.name.contains('\0') {
            return Err(Error::invalid("a table's name cannot be empty or contain a NUL"));
        }
        let stored = TableName {
            namespace: self.namespace(&name.namespace, case)?,
            name: name.name.clone(),
        };
        let is_in_the_way = |row: &&Row| {
            let is_respelt = Some(&row.name) == renamed && row.name != stored;
            row.name.namespace == stored.namespace
                && case.same(&row.name.name, &stored.name)
                && !is_respelt
        };
        match self.rows.iter().find(is_in_the_way) {
            Some(row) => {
                Err(Error::invalid(format!("the {} {} already exists", row.kind(), row.label())))
            }
            None => Ok(stored),
        }
    }

    pub fn check_empty(&self, stored: &[String]) -> Result<()> {
        let row = self.rows.iter().find(|row| row.name.namespace == stored);
        let child = || self.children(stored).next().map(|it| format!("namespace {}", spell(it)));
        match row.map(|row| format!("{} {}", row.kind(), row.label())).or_else(child) {
            Some(content) => Err(Error::invalid(format!(
                "the namespace {} is not empty: it holds the {content}",
                self.catalog.label(spell(stored))
            ))),
            None => Ok(()),
        }
    }
}

impl Row {
    pub fn label(&self) -> String {
        self.catalog.label(&self.name)
    }

    pub fn has_name_of(&self, other: &Self) -> bool {
        self.catalog == other.catalog && self.name == other.name
    }

    fn kind(&self) -> &'static str {
        if self.entry == Entry::View { "view" } else { "table" }
    }
}

impl Entry {
    pub fn format(&self) -> Format {
        match self {
            Self::Iceberg { .. } | Self::View => Format::Iceberg,
            Self::Delta { .. } => Format::Delta,
        }
    }
}

/// The table among `namesakes`. The database keeps two from having one name, unless it was edited.
pub(crate) fn only_table<'a>(
    namesakes: impl IntoIterator<Item = &'a Row>,
) -> Result<Option<&'a Row>> {
    let mut namesakes = namesakes.into_iter();
    match (namesakes.next(), namesakes.next()) {
        (Some(row), Some(_)) => Err(Error::invalid(format!(
            "{} is ambiguous: it is both an Iceberg table and a Delta table",
            row.label()
        ))
        .with_hint("rename or drop the Iceberg table with the engine that created it")),
        (only, _) => Ok(only),
    }
}

/// A namespace as SQL.
pub(crate) fn spell(namespace: &[String]) -> String {
    namespace.iter().map(|level| quote_name(level)).join(".")
}

/// The candidate that is spelt exactly as `wanted`, or else the only one that `case` takes for it.
fn pick<'a, T>(
    wanted: &str,
    candidates: impl Iterator<Item = &'a T>,
    name_of: fn(&T) -> &String,
    case: NameCase,
) -> Result<Option<&'a T>> {
    let matches = candidates.filter(|it| case.same(name_of(it), wanted)).collect_vec();
    match (matches.iter().find(|it| name_of(it) == wanted), matches.as_slice()) {
        (None, [one, other, ..]) => {
            let (one, other) = (name_of(one), name_of(other));
            Err(Error::invalid(format!("`{wanted}` is ambiguous: it can be `{one}` or `{other}`"))
                .with_hint("spell the name exactly"))
        }
        (exact, _) => Ok(exact.or(matches.first()).copied()),
    }
}
