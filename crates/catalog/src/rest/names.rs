//! What a REST catalog lists, and the names that a statement spells in another case.

use reqwest::StatusCode;
use rowmark_table::{NameCase, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::RestCatalog;
use super::http::Reply;
use super::service::{LIST_NAMESPACES, LIST_TABLES, LOAD_NAMESPACE, LOAD_TABLE};
use crate::config::Properties;
use crate::directory::{Directory, Entry, NamespaceProperties, Row};
use crate::{Namespace, TableName};

/// What becomes of a list that we may not see.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forbidden {
    Fails,
    IsEmpty,
}

#[derive(Deserialize)]
struct Namespaces {
    namespaces: Option<Vec<Vec<String>>>,
}

#[derive(Deserialize)]
struct Tables {
    identifiers: Option<Vec<Identifier>>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
struct Described {
    properties: Option<Properties>,
}

impl RestCatalog {
    /// Sorted. A namespace that does not exist has none.
    pub(super) async fn children(
        &self,
        parent: &[String],
        forbidden: Forbidden,
    ) -> Result<Vec<Vec<String>>> {
        let service = self.service().await?;
        let request = || {
            let request = service.request(LIST_NAMESPACES, &[], "")?;
            Ok(match parent {
                [] => request,
                levels => request.with_query("parent", &levels.join(&service.separator())),
            })
        };
        let pages =
            listed::<Namespaces>(service.pages(request).await?, parent.len() + 1, forbidden)?;
        let all = pages.into_iter().flatten().flat_map(|page| page.namespaces).flatten();
        // A catalog that passes over `parent` must not send a search round in a circle.
        let mut children: Vec<_> =
            all.filter(|it| it.len() > parent.len() && it.starts_with(parent)).collect();
        children.sort();
        Ok(children)
    }

    /// Sorted. `None` if no namespace is spelt exactly so.
    pub(super) async fn tables_in(
        &self,
        namespace: &[String],
        forbidden: Forbidden,
    ) -> Result<Option<Vec<TableName>>> {
        let service = self.service().await?;
        if !service.can_address(namespace, None) {
            return Ok(None);
        }
        let pages = service.pages(|| service.request(LIST_TABLES, namespace, "")).await?;
        Ok(listed::<Tables>(pages, namespace.len(), forbidden)?.map(|pages| {
            let identifiers = pages.into_iter().flat_map(|page| page.identifiers).flatten();
            let mut tables: Vec<_> = identifiers
                .map(|it| TableName { namespace: namespace.to_vec(), name: it.name })
                .collect();
            tables.sort();
            tables
        }))
    }

    /// As much of the catalog as it takes to resolve the names in `namespace`.
    pub(super) async fn directory(
        &self,
        namespace: &[String],
        case: NameCase,
    ) -> Result<Directory> {
        let (mut stored, mut known) = (namespace.to_vec(), NamespaceProperties::new());
        let directory = |rows, known| Directory::new(self.profile.clone(), rows, known);
        let mut tables = self.tables_in(namespace, Forbidden::IsEmpty).await?;
        if tables.is_none() {
            stored.clear();
            for depth in 1..=namespace.len() {
                let children = self.children(&stored, Forbidden::IsEmpty).await?;
                known.extend(children.into_iter().map(|child| (child, Properties::new())));
                stored =
                    directory(Vec::new(), known.clone()).spelling(&namespace[..depth], case)?;
                if !known.contains_key(&stored) {
                    return Ok(directory(Vec::new(), known));
                }
            }
            tables = self.tables_in(&stored, Forbidden::IsEmpty).await?;
        }
        known.entry(stored).or_default();
        Ok(directory(tables.into_iter().flatten().map(|name| self.row(name)).collect(), known))
    }

    /// Asks for no list if the name is exact.
    pub(super) async fn namespace(
        &self,
        namespace: &[String],
        case: NameCase,
    ) -> Result<Option<Namespace>> {
        if let Some(exact) = self.exact_namespace(namespace).await? {
            return Ok(Some(exact));
        }
        match self.directory(namespace, case).await?.spelling(namespace, case)? {
            stored if stored == namespace => Ok(None),
            stored => self.exact_namespace(&stored).await,
        }
    }

    /// The catalog's answer about a table, unless none is spelt exactly so.
    pub(super) async fn exact_table(&self, name: &TableName) -> Result<Option<Reply>> {
        let service = self.service().await?;
        if !service.can_address(&name.namespace, Some(&name.name)) {
            return Ok(None);
        }
        let request = service.request(LOAD_TABLE, &name.namespace, &name.name)?.with_access();
        let reply = service.client.read(&request).await?;
        Ok((!is_absent(&reply, name.namespace.len())).then_some(reply))
    }

    /// A list says nothing of a table's metadata.
    pub(super) fn row(&self, name: TableName) -> Row {
        let entry = Entry::Iceberg { metadata_location: String::new() };
        Row { catalog: self.profile.clone(), name, entry }
    }

    async fn exact_namespace(&self, namespace: &[String]) -> Result<Option<Namespace>> {
        let service = self.service().await?;
        if !service.can_address(namespace, None) {
            return Ok(None);
        }
        let reply = service.client.read(&service.request(LOAD_NAMESPACE, namespace, "")?).await?;
        if is_absent(&reply, namespace.len()) {
            return Ok(None);
        }
        let properties = reply.json::<Described>()?.properties.unwrap_or_default();
        Ok(Some(Namespace { name: namespace.to_vec(), properties }))
    }
}

/// `None` if what was to be listed, at this depth of namespaces, is not there.
fn listed<T: DeserializeOwned>(
    pages: Vec<Reply>,
    depth: usize,
    forbidden: Forbidden,
) -> Result<Option<Vec<T>>> {
    match pages.first() {
        Some(first) if is_absent(first, depth) => Ok(None),
        Some(first) if first.status == StatusCode::FORBIDDEN && forbidden == Forbidden::IsEmpty => {
            Ok(Some(Vec::new()))
        }
        _ => pages.iter().map(Reply::json).collect::<Result<_>>().map(Some),
    }
}

/// A catalog whose namespaces cannot nest calls a nested one a bad request.
fn is_absent(reply: &Reply, depth: usize) -> bool {
    reply.status == StatusCode::NOT_FOUND || (reply.status == StatusCode::BAD_REQUEST && depth > 1)
}
