//! Reads. Ranges that lie close are fetched as one, and long ones in pieces, all at once.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectStoreExt};
use rowmark_table::limits::WHOLE_FILE;
use rowmark_table::{Error, Result};

use super::Bucket;
use crate::address::Address;
use crate::transport::MAX_BODY_BYTES;

/// Reading this much in vain takes less time than one more request.
const MAX_GAP: u64 = 512 << 10;
const PIECE_BYTES: u64 = 8 << 20;
const CONCURRENT_READS: usize = 8;
/// A longer range may come from a damaged file, and is checked before it is fetched.
const TRUSTED_BYTES: u64 = 64 << 20;

impl Bucket {
    pub async fn size(&self, file: &Address<'_>) -> Result<u64> {
        let head =
            self.request("read", file.location, |store| async move { store.head(&file.key).await });
        Ok(head.await?.size)
    }

    pub async fn read(&self, file: &Address<'_>) -> Result<Bytes> {
        let get = self.request("read", file.location, |store| async move {
            let reply = store.get(&file.key).await?;
            let size = reply.meta.size;
            Ok((size, if size <= MAX_BODY_BYTES { Some(reply.bytes().await?) } else { None }))
        });
        match get.await? {
            (_, Some(content)) => Ok(content),
            (size, None) => {
                WHOLE_FILE.check(size, file.location)?;
                self.read_span(file, 0..size).await
            }
        }
    }

    pub async fn read_ranges(
        &self,
        file: &Address<'_>,
        ranges: &[Range<u64>],
    ) -> Result<Vec<Bytes>> {
        let is_odd =
            |range: &Range<u64>| range.is_empty() || range.end - range.start > TRUSTED_BYTES;
        if ranges.iter().any(is_odd) {
            let size = self.size(file).await?;
            if let Some(range) = ranges.iter().find(|it| it.start > it.end || it.end > size) {
                return Err(truncated(file, size, range.end));
            }
        }
        let spans = coalesce(ranges);
        let reads: Vec<_> = spans.iter().map(|span| self.read_span(file, span.clone())).collect();
        let contents: Vec<Bytes> =
            stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        let cut = |range: &Range<u64>| {
            if range.is_empty() {
                return Bytes::new();
            }
            let index = spans.partition_point(|span| span.start <= range.start) - 1;
            let start = spans[index].start;
            contents[index].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(cut).collect())
    }

    async fn read_span(&self, file: &Address<'_>, span: Range<u64>) -> Result<Bytes> {
        if span.end - span.start <= PIECE_BYTES {
            return self.read_piece(file, span).await;
        }
        let piece = |start: u64| start..span.end.min(start.saturating_add(PIECE_BYTES));
        let starts = span.clone().step_by(PIECE_BYTES as usize);
        let reads: Vec<_> = starts.map(|start| self.read_piece(file, piece(start))).collect();
        let mut pieces = stream::iter(reads).buffered(CONCURRENT_READS);
        let mut content = Vec::with_capacity((span.end - span.start).min(TRUSTED_BYTES) as usize);
        while let Some(piece) = pieces.try_next().await? {
            content.extend_from_slice(&piece);
        }
        Ok(content.into())
    }

    async fn read_piece(&self, file: &Address<'_>, range: Range<u64>) -> Result<Bytes> {
        let options = &GetOptions::new().with_range(Some(range.clone()));
        let get = self.request("read", file.location, |store| async move {
            let reply = store.get_opts(&file.key, options.clone()).await?;
            Ok((reply.meta.size, reply.bytes().await?))
        });
        let (size, content) = get.await?;
        if content.len() as u64 != range.end - range.start {
            return Err(truncated(file, size, range.end));
        }
        Ok(content)
    }
}

/// Sorted, apart from one another, and with each range wholly in one.
fn coalesce(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut sorted: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).cloned().collect();
    sorted.sort_by_key(|range| range.start);
    let mut spans: Vec<Range<u64>> = Vec::new();
    for range in sorted {
        let joins = |span: &Range<u64>| {
            range.start < span.end
                || (range.start - span.end <= MAX_GAP && range.end - span.start <= PIECE_BYTES)
        };
        match spans.last_mut().filter(|span| joins(span)) {
            Some(span) => span.end = span.end.max(range.end),
            None => spans.push(range),
        }
    }
    spans
}

fn truncated(file: &Address<'_>, size: u64, needed: u64) -> Error {
    let cause = format!("it is truncated: {size} bytes long, but {needed} are needed");
    Error::corrupt(file.location, cause)
}
