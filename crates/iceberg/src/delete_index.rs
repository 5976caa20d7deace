//! Which deletes apply to a data file.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use rowmark_table::{
    Bounds, DataFile, Delete, EqualityDelete, Error, Field, Partition, Result, Type, Value,
};

use crate::context::Context;
use crate::manifest::{Content, ContentFile, Entry};

/// Every list is in order of sequence number.
pub(crate) struct DeleteIndex<'a> {
    table: &'a str,
    /// Vectors, and position delete files for one data file, by its recorded path.
    by_target: HashMap<&'a str, Vec<&'a ContentFile>>,
    /// Position delete files that may name several data files.
    shared: HashMap<&'a Partition, Vec<&'a ContentFile>>,
    /// Equality deletes by their scope, where `None` is the whole table.
    by_key: HashMap<Option<&'a Partition>, Vec<KeyDelete<'a>>>,
}

struct KeyDelete<'a> {
    file: &'a ContentFile,
    /// A delete that we cannot honour fails only the scans that it applies to.
    model: Result<Arc<EqualityDelete>>,
}

impl<'a> DeleteIndex<'a> {
    pub fn new(entries: impl Iterator<Item = &'a Entry>, context: &'a Context) -> Self {
        let (by_target, shared, by_key) = Default::default();
        let mut index = Self { table: &context.name, by_target, shared, by_key };
        let mut keys = HashMap::new();
        let files = entries.map(|entry| entry.file.as_ref());
        for file in files.sorted_by_key(|file| file.data.sequence_number) {
            let partition = &file.data.partition;
            if file.content == Content::EqualityDeletes {
                let scope = Some(partition).filter(|it| !it.spec.is_unpartitioned());
                let keys =
                    keys.entry(&file.equality_ids).or_insert_with(|| key_fields(file, context));
                let model = keys.clone().map(|keys| equality_delete(&file.data, keys, scope));
                index.by_key.entry(scope).or_default().push(KeyDelete { file, model });
            } else if let Some(target) = file.sole_target() {
                index.by_target.entry(target).or_default().push(file);
            } else {
                index.shared.entry(partition).or_default().push(file);
            }
        }
        index
    }

    pub fn deletes_of(&self, file: &ContentFile) -> Result<Vec<Delete>> {
        let positions = self.positions_for(file);
        if let [one, other, ..] = positions[..]
            && one.is_vector()
        {
            let (one, other) = (&one.data.path, &other.data.path);
            let fault = format!("two deletion vectors, in {one} and {other}");
            let hint = "CALL system.rewrite_position_delete_files unites them";
            return Err(self.corrupt(&file.data, fault).with_hint(hint));
        }
        let positions = positions.into_iter().map(|delete| self.position_delete(delete, file));
        let mut deletes: Vec<_> = positions.try_collect()?;
        deletes.extend(self.equality_deletes_of(file)?);
        Ok(deletes)
    }

    pub fn equality_deletes_of(&self, file: &ContentFile) -> Result<Vec<Delete>> {
        let model = |delete: &KeyDelete| {
            delete.file.check_readable()?;
            Ok(Delete::Equality(delete.model.clone()?))
        };
        self.key_deletes(&file.data).map(model).collect()
    }

    /// The equality deletes that may kill a row of the file, whether or not we can read them.
    pub fn keys_for(&self, file: &ContentFile) -> Vec<&'a ContentFile> {
        self.key_deletes(&file.data).map(|delete| delete.file).collect()
    }

    fn key_deletes<'s>(&'s self, data: &'s DataFile) -> impl Iterator<Item = &'s KeyDelete<'a>> {
        let by_key: &'s HashMap<Option<&'s Partition>, Vec<KeyDelete<'a>>> = &self.by_key;
        let scopes = [None, Some(&data.partition)].into_iter();
        let newer = scopes.filter_map(|scope| by_key.get(&scope)).flat_map(|in_scope| {
            let older =
                in_scope.partition_point(|it| it.file.data.sequence_number <= data.sequence_number);
            &in_scope[older..]
        });
        newer.filter(|delete| may_share_a_key(delete.file, data))
    }

    /// The file's vector, which holds all that came before it, or else its position delete files.
    /// Only a damaged table has several vectors.
    pub fn positions_for(&self, file: &ContentFile) -> Vec<&'a ContentFile> {
        let (target, data) = (file.recorded_path(), &file.data);
        let own = self.by_target.get(target).map_or(&[][..], Vec::as_slice);
        if own.iter().any(|delete| delete.is_vector()) {
            return own.iter().copied().filter(|delete| delete.is_vector()).collect();
        }
        let shared = self.shared.get(&data.partition).map_or(&[][..], Vec::as_slice);
        let shared = not_older(shared, data).iter().filter(|it| may_name(it, target));
        shared.chain(not_older(own, data)).copied().collect()
    }

    pub fn position_delete(&self, delete: &ContentFile, file: &ContentFile) -> Result<Delete> {
        let DataFile { path, size, row_count, partition, .. } = delete.data.as_ref();
        // Engines disagree about whether such deletes count, so neither answer is safe.
        if delete.data.sequence_number < file.data.sequence_number {
            let fault = format!("a deletion vector older than it, in {path}");
            return Err(self.corrupt(&file.data, fault));
        }
        if *partition != file.data.partition {
            return Err(
                self.corrupt(&file.data, format!("deletes in another partition, in {path}"))
            );
        }
        delete.check_readable()?;
        let path = path.clone();
        Ok(match delete.blob {
            Some(blob) => Delete::Vector {
                path,
                offset: blob.offset,
                length: blob.length,
                cardinality: *row_count,
            },
            None => Delete::Positions { path, size: *size, target: file.recorded_path().into() },
        })
    }

    fn corrupt(&self, file: &DataFile, what: String) -> Error {
        Error::corrupt(self.table, format!("the data file {} has {what}", file.path))
    }
}

fn not_older<'a, 'b>(deletes: &'a [&'b ContentFile], file: &DataFile) -> &'a [&'b ContentFile] {
    let older = deletes.partition_point(|it| it.data.sequence_number < file.sequence_number);
    &deletes[older..]
}

fn may_name(delete: &ContentFile, target: &str) -> bool {
    let (first, last) = delete.target_range();
    first.is_none_or(|first| first <= target) && last.is_none_or(|last| target <= last)
}

/// False only if, in some key column, the metrics show that no value is in both files.
fn may_share_a_key(delete: &ContentFile, file: &DataFile) -> bool {
    delete.equality_ids.iter().all(|id| {
        let (Some(keys), Some(rows)) = (delete.data.metrics.get(id), file.metrics.get(id)) else {
            return true;
        };
        let (keys, rows) =
            (Bounds::of(keys, delete.data.row_count), Bounds::of(rows, file.row_count));
        if keys.may_have_null && rows.may_have_null {
            return true;
        }
        let are_apart = match (value_range(&keys), value_range(&rows)) {
            (Some(keys), Some(rows)) => keys.1 < rows.0 || rows.1 < keys.0,
            _ => false,
        };
        !(keys.only_nulls || rows.only_nulls || are_apart)
    })
}

/// Float bounds leave out NaN, which is a key like any other.
fn value_range<'a>(bounds: &Bounds<'a>) -> Option<(&'a Value, &'a Value)> {
    let range = bounds.lower.zip(bounds.upper);
    range.filter(|(lower, upper)| lower <= upper && !matches!(lower, Value::Float(_)))
}

fn equality_delete(
    file: &DataFile,
    keys: Vec<Field>,
    scope: Option<&Partition>,
) -> Arc<EqualityDelete> {
    let DataFile { path, size, sequence_number, .. } = file;
    let (path, scope) = (path.clone(), scope.cloned());
    Arc::new(EqualityDelete { path, size: *size, keys, sequence_number: *sequence_number, scope })
}

fn key_fields(delete: &ContentFile, context: &Context) -> Result<Vec<Field>> {
    let corrupt = |cause: String| Error::corrupt(&delete.data.path, cause);
    if delete.equality_ids.is_empty() {
        return Err(corrupt("its manifest names no key columns for it".into()));
    }
    let key_field = |id: i32| {
        let path = context.schemas().find_map(|schema| schema.columns.path_to(id));
        let field = path.and_then(|path| cut_down(&path));
        field.ok_or_else(|| corrupt(format!("its key, field {id}, is no column of the table")))
    };
    delete.equality_ids.iter().copied().sorted().dedup().map(key_field).collect()
}

/// The first field of `path`, with nothing in it but the rest.
fn cut_down(path: &[&Field]) -> Option<Field> {
    let (outer, inner) = match path {
        [] => return None,
        [key] => return Some((*key).clone()),
        [outer, inner @ ..] => (*outer, cut_down(inner)?),
    };
    let Type::Struct(fields) = &outer.data_type else { return None };
    let initial_default = outer.initial_default.as_ref().and_then(|it| narrow(it, fields, &inner));
    let data_type = Type::Struct(vec![inner]);
    Some(Field { data_type, initial_default, write_default: None, ..outer.clone() })
}

/// A value of the struct of `fields`, with nothing in it but what is left of `kept`.
fn narrow(value: &Value, fields: &[Field], kept: &Field) -> Option<Value> {
    let Value::Sequence(values) = value else { return None };
    let (field, value) = fields.iter().zip(values).find(|(field, _)| field.id == kept.id)?;
    let value = match (&field.data_type, kept.children().as_slice(), value) {
        (Type::Struct(fields), [kept], Some(value)) => narrow(value, fields, kept),
        _ => value.clone(),
    };
    Some(Value::Sequence(vec![value]))
}
