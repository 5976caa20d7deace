//! Plain Parquet files, dressed as a table so that the one scan reads them.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use rowmark_spark::Relation;
use rowmark_table::{
    Cache, DataFile, Environment, Error, Field, LiveFile, NameCase, Partition, PartitionField,
    PartitionSpec, Result, Schema, TableInfo, Transform, Type,
};

use super::listing::{Listed, ListedFile};
use crate::run::Run;
use crate::scan::{Footer, Listing, Naming, Pinned, Provider};

const CONCURRENT_FOOTERS: usize = 16;

pub(super) async fn relation(run: &Run<'_>, name: &str, listed: Listed) -> Result<Relation> {
    Ok(Provider::new(&pin(run, name, listed).await?, Vec::new()).relation())
}

pub(crate) async fn pin_one(run: &Run<'_>, path: &str, size: u64) -> Result<Arc<Pinned>> {
    let files = vec![ListedFile { path: path.to_owned(), size, folder_values: Vec::new() }];
    pin(run, path, Listed { files, folder_columns: Vec::new() }).await
}

pub(super) async fn pin(run: &Run<'_>, name: &str, listed: Listed) -> Result<Arc<Pinned>> {
    // Unlike a table's files these may be overwritten, so nothing is cached beyond the statement.
    let cache = Arc::new(Cache::new(run.env.memory.for_cache() as u64 / 2));
    let env = Environment { cache, ..run.env.clone() };
    let describe = |file: ListedFile| {
        let env = env.clone();
        async move {
            let bare = DataFile { path: file.path.clone(), size: file.size, ..DataFile::default() };
            let footer = Footer::load(&env, &bare).await?;
            let fields =
                footer.reader.schema().fields().iter().map(|field| Field::from_arrow(field));
            let fields =
                fields.collect::<Result<Vec<_>>>().map_err(|error| error.context(&file.path))?;
            Ok::<_, Error>((file, fields, footer.group_sizes().fold(0, u64::saturating_add)))
        }
    };
    let described: Vec<_> = futures::stream::iter(listed.files)
        .map(describe)
        .buffered(CONCURRENT_FOOTERS)
        .try_collect()
        .await?;

    let mut fields = Vec::new();
    for (file, theirs, _) in &described {
        unite(&mut fields, theirs).map_err(|error| error.context(&file.path))?;
    }
    fields.retain(|field| {
        !listed.folder_columns.iter().any(|folder| NameCase::Ignore.same(&folder.name, &field.name))
    });
    let stored_count = fields.len();
    fields.extend(listed.folder_columns);
    let mut last_id = 0;
    fields.iter_mut().for_each(|field| number(field, &mut last_id));

    let by_folder = |field: &Field| PartitionField {
        id: field.id,
        name: field.name.clone(),
        source_id: field.id,
        source_type: field.data_type.clone(),
        transform: Transform::Identity,
    };
    let spec = Arc::new(PartitionSpec {
        id: 0,
        fields: fields[stored_count..].iter().map(by_folder).collect(),
    });
    let live = |(file, _, row_count): (ListedFile, _, u64)| {
        let partition = Partition { spec: spec.clone(), values: file.folder_values };
        let file = DataFile {
            path: file.path,
            size: file.size,
            row_count,
            partition,
            ..DataFile::default()
        };
        LiveFile { file: Arc::new(file), deletes: Vec::new() }
    };
    let files = described.into_iter().map(live).collect();
    let info = TableInfo {
        name: name.to_owned(),
        name_mapping: Naming::by_name(&fields).mapping,
        // The files belong to no table, so any ids in them mean nothing to us.
        ignores_field_ids: true,
        converts_calendars: true,
        schema: Arc::new(Schema::new(fields)),
        ..TableInfo::default()
    };
    let listing = Listing::Plain { info: Box::new(info), files };
    Ok(Pinned::new(listing, env, run.flavor(), run.context.progress.clone()))
}

/// Adds the columns of another file, so that none is silently left out.
fn unite(fields: &mut Vec<Field>, others: &[Field]) -> Result<()> {
    for other in others {
        match fields.iter_mut().find(|field| field.name == other.name) {
            Some(field) => widen(field, other)?,
            None => fields.push(other.clone()),
        }
    }
    Ok(())
}

fn widen(field: &mut Field, other: &Field) -> Result<()> {
    let rank = |ladder: &[Type], data_type: &Type| ladder.iter().position(|step| step == data_type);
    let ladders =
        [&[Type::Byte, Type::Short, Type::Int, Type::Long][..], &[Type::Float, Type::Double]];
    let ranks = ladders
        .iter()
        .find_map(|ladder| rank(ladder, &field.data_type).zip(rank(ladder, &other.data_type)));
    match (&mut field.data_type, &other.data_type) {
        (Type::Struct(fields), Type::Struct(others)) => unite(fields, others)?,
        (Type::List(element), Type::List(other)) => widen(element, other)?,
        (ours, theirs)
            if ours == theirs || *theirs == Type::Void || ranks.is_some_and(|(o, t)| o > t) => {}
        (ours, theirs) if *ours == Type::Void || ranks.is_some() => *ours = theirs.clone(),
        (ours, theirs) => {
            return Err(Error::invalid(format!(
                "the column `{}` is {theirs} here, but {ours} in another file",
                other.name
            )));
        }
    }
    Ok(())
}

fn number(field: &mut Field, last_id: &mut i32) {
    *last_id += 1;
    field.id = *last_id;
    match &mut field.data_type {
        Type::Struct(fields) => fields.iter_mut().for_each(|field| number(field, last_id)),
        Type::List(element) => number(element, last_id),
        Type::Map { key, value } => [key, value].into_iter().for_each(|part| number(part, last_id)),
        _ => {}
    }
}
