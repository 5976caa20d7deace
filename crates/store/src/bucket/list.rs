//! Listings, a page at a time.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use object_store::list::PaginatedListOptions;
use rowmark_table::{Error, ErrorKind, Listed, Result};

use super::Bucket;
use crate::address::Address;

const CONCURRENT_LOOKS: usize = 16;

impl Bucket {
    /// The files at any depth, in order, named by their paths below `folder`.
    pub async fn walk(&self, folder: &Address<'_>) -> Result<Vec<Listed>> {
        let files = self.list(folder, PaginatedListOptions::default()).await?;
        // Hadoop and web consoles mark a folder by an empty object whose key ends in a slash.
        // The listing drops that slash, so the marker looks like a file, but none is found there.
        let is_file = async |file: &Listed| {
            let inside = format!("{}/", file.name);
            let next = files.get(files.partition_point(|other| other.name < inside));
            if next.is_some_and(|next| next.name.starts_with(&inside)) {
                return Ok(false);
            }
            let location = format!("{}/{}", folder.location.trim_end_matches('/'), file.name);
            let Some(address) = Address::parse(&location)? else { return Ok(false) };
            match self.size(&address).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
                size => size.map(|_| true),
            }
        };
        let looks: Vec<_> = files.iter().filter(|file| file.size == 0).map(is_file).collect();
        let verdicts: Vec<bool> =
            stream::iter(looks).buffered(CONCURRENT_LOOKS).try_collect().await?;
        let mut verdicts = verdicts.into_iter();
        Ok(files.into_iter().filter(|it| it.size > 0 || verdicts.next() == Some(true)).collect())
    }

    pub async fn list_from(&self, folder: &Address<'_>, first: &str) -> Result<Vec<Listed>> {
        let is_ordered = self.client(None).await.is_ok_and(|client| client.lists_in_order);
        let offset = just_before(first).filter(|_| is_ordered);
        let options = PaginatedListOptions {
            offset: offset.map(|name| format!("{}{name}", prefix_of(folder))),
            delimiter: Some("/".into()),
            ..PaginatedListOptions::default()
        };
        let mut files = self.list(folder, options).await?;
        files.retain(|file| file.name.as_str() >= first);
        Ok(files)
    }

    async fn list(
        &self,
        folder: &Address<'_>,
        mut options: PaginatedListOptions,
    ) -> Result<Vec<Listed>> {
        let (prefix, mut files) = (&prefix_of(folder), Vec::new());
        let listed = |object: ObjectMeta| {
            let name = object.location.as_ref().strip_prefix(prefix)?.to_owned();
            let modified_ms = Some(object.last_modified.timestamp_millis()).filter(|it| *it > 0);
            Some(Listed { name, size: object.size, modified_ms })
        };
        loop {
            let page =
                self.request("list", folder.location, |store| {
                    let (prefix, options) = (Some(prefix.as_str()), options.clone());
                    async move {
                        store.list_paginated(prefix.filter(|it| !it.is_empty()), options).await
                    }
                });
            let page = page.await?;
            files.extend(page.result.objects.into_iter().filter_map(listed));
            match page.page_token.filter(|token| !token.is_empty()) {
                None => break,
                token if token == options.page_token => {
                    let message = format!("cannot list {}: the pages never end", folder.location);
                    return Err(Error::unavailable(message));
                }
                token => options.page_token = token,
            }
        }
        files.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(files)
    }
}

fn prefix_of(folder: &Address<'_>) -> String {
    if folder.key.is_root() { String::new() } else { format!("{}/", folder.key) }
}

/// A name that sorts shortly before `name`, since a listing starts after the one that it is given.
fn just_before(name: &str) -> Option<String> {
    let stem = name.trim_end_matches('0');
    let last = stem.bytes().last().filter(u8::is_ascii_digit)?;
    let nines = "9".repeat(name.len() - stem.len());
    Some(format!("{}{}{nines}~", &stem[..stem.len() - 1], char::from(last - 1)))
}
