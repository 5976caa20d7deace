//! `SHOW` and `DESCRIBE`, with Spark's result columns.

mod describe;
mod history;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringArray};
use itertools::Itertools;
use rowmark_sql::{Listing, Name, Show};
use rowmark_table::{AsOf, Result, Snapshot, TableInfo, quote_name};

use crate::redaction::redacted;
use crate::session::Execution;
use crate::{Output, spelling};

impl Execution {
    pub(crate) async fn show(&self, show: Show) -> Result<Output> {
        let scope = &self.scope;
        match show {
            Show::List { what, within, pattern } => {
                let listing = self.list(what, within.as_ref(), pattern.as_deref().unwrap_or("*"));
                listing.await.map_err(|error| error.at(within.and_then(|name| name.place)))
            }
            Show::CurrentNamespace => Output::strings(
                ["catalog", "namespace"],
                [[scope.current.catalog.name().into(), dotted(&scope.current.namespace)]],
            ),
            Show::Columns(name) => {
                let columns =
                    self.source_columns(self.context.resolver.resolve(&name).await?).await?;
                Output::strings(["col_name"], columns.into_iter().map(|column| [column.name]))
            }
            Show::Properties { table, key } => self.show_properties(&table, key).await,
            Show::CreateTable(name) => self.show_create_table(&name).await,
            Show::Settings(None) => Output::strings(["key", "value"], scope.settings.all()),
            Show::Settings(Some(key)) => {
                let row =
                    scope.settings.get(&key.parts.concat()).map_err(|error| error.at(key.place))?;
                Output::strings(["key", "value"], [row])
            }
        }
    }

    async fn list(&self, what: Listing, within: Option<&Name>, pattern: &str) -> Result<Output> {
        let (scope, case) = (&self.scope, self.scope.case());
        let (catalog, levels) = scope.namespace_levels(within.map_or(&[], |name| &name.parts));
        let home = scope.home_in(catalog);
        let namespace = if levels.is_empty() { &home } else { levels };
        let matching = |names: Vec<String>| {
            names.into_iter().filter(|name| is_like(name, pattern)).map(|name| [name])
        };
        match what {
            Listing::Catalogs => {
                let names = scope.warehouse.catalogs().map(|catalog| catalog.name().into());
                Output::strings(["catalog"], matching(names.collect()))
            }
            Listing::Namespaces => {
                let namespaces = catalog.list_namespaces(levels, case).await?;
                Output::strings(
                    ["namespace"],
                    matching(namespaces.iter().map(|levels| dotted(levels)).collect()),
                )
            }
            Listing::Tables => {
                let tables = catalog.list_tables(namespace, case).await?;
                let tables =
                    tables.iter().map(|table| (dotted(&table.namespace), table.name.as_str()));
                self.relations("tableName", tables, pattern)
            }
            Listing::Views => {
                catalog.load_namespace(namespace, case).await?;
                self.relations("viewName", [], pattern)
            }
        }
    }

    /// Lists `tables` by namespace and name, and then the temporary views, which have no namespace.
    fn relations<'a>(
        &'a self,
        name_column: &str,
        tables: impl IntoIterator<Item = (String, &'a str)>,
        pattern: &str,
    ) -> Result<Output> {
        let views = self.scope.views.names().map(|name| (String::new(), name));
        let (namespaces, names): (Vec<_>, Vec<_>) =
            tables.into_iter().chain(views).filter(|(_, name)| is_like(name, pattern)).unzip();
        let is_temporary: BooleanArray = namespaces.iter().map(|it| Some(it.is_empty())).collect();
        Output::columns([
            ("namespace", Arc::new(StringArray::from(namespaces)) as ArrayRef),
            (name_column, Arc::new(StringArray::from(names))),
            ("isTemporary", Arc::new(is_temporary)),
        ])
    }

    async fn show_properties(&self, table: &Name, key: Option<String>) -> Result<Output> {
        let mut properties = listed_properties(self.head(table).await?.info());
        if let Some(key) = key {
            let absence = || format!("Table {table} does not have property: {key}");
            let value = properties.remove(&key).unwrap_or_else(absence);
            properties = [(key, value)].into();
        }
        Output::strings(["key", "value"], properties.into_iter().map(<[String; 2]>::from))
    }

    async fn show_create_table(&self, name: &Name) -> Result<Output> {
        let found = self.scope.table(name).await?;
        let head = found.table.snapshot(&AsOf::Head).await.map_err(|error| error.at(name.place))?;
        // The short name is right only for a session in the catalog where it started.
        let has_moved = !Arc::ptr_eq(&self.scope.current.catalog, &self.scope.warehouse.home);
        let name = found.full_name.as_ref().filter(|_| has_moved).unwrap_or(&head.info().name);
        Output::text("createtab_stmt", spelling::create_table(name, head.info())?)
    }

    async fn head(&self, name: &Name) -> Result<Arc<dyn Snapshot>> {
        let head = self.scope.table(name).await?.table.snapshot(&AsOf::Head).await;
        head.map_err(|error| error.at(name.place))
    }
}

fn listed_properties(info: &TableInfo) -> BTreeMap<String, String> {
    let mut properties = redacted(info.properties.clone());
    properties.extend(spelling::sort_order(info).map(|order| (spelling::SORT_ORDER.into(), order)));
    properties
}

fn dotted(levels: &[String]) -> String {
    levels.iter().map(|level| quote_name(level)).join(".")
}

/// The patterns of `SHOW`: `*` is any text, `|` separates alternatives, and case does not count.
fn is_like(name: &str, pattern: &str) -> bool {
    let name = name.to_lowercase();
    pattern.to_lowercase().split('|').any(|alternative| {
        let mut texts = alternative.trim().split('*');
        let Some(rest) = texts.next().and_then(|first| name.strip_prefix(first)) else {
            return false;
        };
        let Some(last) = texts.next_back() else { return rest.is_empty() };
        let rest = texts.try_fold(rest, |rest, text| Some(rest.split_once(text)?.1));
        rest.is_some_and(|rest| rest.ends_with(last))
    })
}
