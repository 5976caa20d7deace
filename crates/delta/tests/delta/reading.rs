//! Replaying logs that other engines wrote.

use parquet::data_type::{ByteArrayType, Int64Type, Int96, Int96Type};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::foreign::*;
use crate::support::*;

const UNIQUE: &str = "80a083e8-7026-4e79-81be-64bd76c43a11";

pub fn part_name(version: i64, part: u32, parts: u32) -> String {
    format!("{version:020}.checkpoint.{part:010}.{parts:010}.parquet")
}

pub fn compaction_name(first: i64, last: i64) -> String {
    format!("{first:020}.{last:020}.compacted.json")
}

pub fn sidecar(path: &str) -> Json {
    json!({ "sidecar": { "path": path, "sizeInBytes": 1, "modificationTime": 1 } })
}

#[tokio::test]
async fn every_version_can_be_read() {
    let lake = Lake::foreign(&[add("a"), add("b")]);
    lake.write_commit(1, &[remove("a"), add("c"), json!({ "somethingNew": [1] })]);
    lake.write_commit(2, &[add("a"), remove("never-added")]);
    assert_eq!(lake.state().await, ["b", "c", "a"]);
    assert_eq!(lake.state_at(AsOf::Version(0)).await.unwrap(), ["a", "b"]);
    assert_eq!(lake.state_at(AsOf::Version(1)).await.unwrap(), ["b", "c"]);
    for version in [-1, 3] {
        let error = lake.at(AsOf::Version(version)).await.unwrap_err();
        assert_error(&error, ErrorKind::NotFound, &format!("t has no version {version}"));
    }
    let error = lake.at(AsOf::Reference("main".into())).await.unwrap_err();
    assert_error(&error, ErrorKind::NotFound, "no branch or tag");
    let past = lake.at(AsOf::Version(2)).await.unwrap();
    assert_error(&past.write_rules().unwrap_err(), ErrorKind::InvalidInput, "only the present");
}

#[tokio::test]
async fn the_order_of_actions_in_a_commit_does_not_matter() {
    let mut actions = [marked(add("a"), &[1, 2]), marked(remove("a"), &[1])];
    for _ in 0..2 {
        let lake = Lake::foreign(&[marked(add("a"), &[1])]);
        lake.write_commit(1, &actions);
        assert_eq!(lake.state().await, ["a-1,2"]);
        actions.reverse();
    }
}

#[tokio::test]
async fn a_remove_cancels_only_the_add_with_its_vector() {
    let lake = Lake::foreign(&[marked(add("a"), &[1]), marked(add("b"), &[1])]);
    lake.write_commit(1, &[remove("a"), marked(remove("b"), &[1])]);
    assert_eq!(lake.state().await, ["a-1"]);
}

#[tokio::test]
async fn a_path_is_the_same_however_it_is_spelt() {
    let lake = Lake::foreign(&["x%20y", "%C3%A9", "c", "d", "e", "x%2520y", "1+1"].map(add));
    let folder = lake.root.trim_start_matches("file://").replace(' ', "%20");
    let absolute =
        [format!("{folder}/c"), format!("file:{folder}/d"), format!("file://{folder}//e")];
    lake.write_commit(1, &[remove("./x y"), remove("é")]);
    lake.write_commit(2, &absolute.map(|path| remove(&path)));
    lake.write_commit(3, &[add("file:/elsewhere/f%25")]);
    assert_eq!(lake.state().await, ["x%20y", "1+1", "file:///elsewhere/f%"]);
}

#[tokio::test]
async fn a_file_whose_path_is_respelt_stays() {
    for is_add_first in [true, false] {
        let lake = Lake::foreign(&[add("a")]);
        let mut actions = [remove("a"), add(&format!("{}/a", lake.root.replace(' ', "%20")))];
        actions.rotate_left(is_add_first.into());
        lake.write_commit(1, &actions);
        assert_eq!(lake.state().await, ["a"]);
    }
}

#[tokio::test]
async fn a_checkpoint_stands_for_the_commits_before_it() {
    let lake = Lake::empty();
    lake.write_checkpoint(5, &[add("a"), marked(add("b"), &[3]), remove("b"), remove("a")]);
    assert_eq!(lake.state().await, ["a", "b-3"]);
    assert_eq!(lake.head().await.info().version, Some(5));
    let error = lake.at(AsOf::Version(4)).await.unwrap_err();
    assert_error(&error, ErrorKind::NotFound, "no version 4");

    lake.delete(&[0]).await;
    assert_eq!(lake.other().state().await, ["a-0", "b-0,3"]);
}

#[tokio::test]
async fn a_checkpoint_in_parts_counts_only_when_complete() {
    let lake = Lake::empty();
    lake.write_parquet(&part_name(1, 1, 2), &[add("a"), protocol()]);
    lake.write_parquet(&part_name(1, 2, 2), &[add("b"), metadata(&[], json!({}))]);
    lake.write_commit(2, &[add("c")]);
    // Neither of these is whole, and together they are no checkpoint either.
    lake.write_parquet(&part_name(2, 1, 2), &defined(&[]));
    lake.write_parquet(&part_name(2, 2, 3), &[add("z")]);
    lake.write_parquet(&part_name(7, 1, 2), &defined(&[]));
    assert_eq!(lake.state().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn v2_checkpoints_are_read_under_every_name() {
    let names = [format!("{UNIQUE}.json"), format!("{UNIQUE}.parquet"), "parquet".into()];
    let in_sidecars = [sidecar("one%20.parquet"), sidecar("file:/old/_sidecars/two.parquet")];
    for name in names.map(|name| format!("{:020}.checkpoint.{name}", 3)) {
        for files in [&in_sidecars, &[add("a"), marked(add("b"), &[2])]] {
            let lake = Lake::empty();
            lake.write_parquet("_sidecars/one .parquet", &[add("a"), remove("z")]);
            lake.write_parquet("_sidecars/two.parquet", &[marked(add("b"), &[2])]);
            let mut actions = defined(files);
            actions.push(json!({ "checkpointMetadata": { "version": 3 } }));
            if name.ends_with("json") {
                lake.write_lines(&name, &actions);
            } else {
                lake.write_parquet(&name, &actions);
            }
            assert_eq!(lake.state().await, ["a", "b-2"], "{name}");
        }
    }
}

#[tokio::test]
async fn statistics_are_read_from_a_struct() {
    let file = |name, first: i64| {
        let stats = json!({
            "numRecords": 7, "minValues": { "id": first }, "maxValues": { "id": first + 6 },
        });
        with(with(add(name), "stats", Json::Null), "stats_parsed", stats)
    };
    let lake = Lake::empty();
    lake.write_checkpoint(1, &[file("a", 0), add("json"), file("b", 100)]);
    let head = lake.head().await;
    let filter = Filter::one_of(head.info().schema.fields[0].id, vec![Value::Int(103)]);
    let plan = head.plan(&filter).await.unwrap();
    let rows: Vec<_> = plan.files.iter().map(|live| live.file.row_count).collect();
    assert_eq!((rows, plan.files_pruned), (vec![10, 7], 1));
}

#[tokio::test]
async fn a_distant_bound_in_the_old_timestamp_encoding_does_not_wrap() {
    fn put<T: parquet::data_type::DataType>(row: &mut SerializedRowGroupWriter<Vec<u8>>, it: T::T) {
        let mut column = row.next_column().unwrap().unwrap();
        column.typed::<T>().write_batch(&[it], None, None).unwrap();
        column.close().unwrap();
    }
    let schema =
        "message m { required group add { required binary path (STRING); required int64 size;
        required group stats_parsed {
            required int64 numRecords; required group minValues { required int96 id; }
        }}}";
    let schema = parse_message_type(schema).unwrap().into();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut row = writer.next_row_group().unwrap();
    let (days_to_year_9999, julian_epoch) = (2_932_532, 2_440_588);
    put::<ByteArrayType>(&mut row, "a".into());
    put::<Int64Type>(&mut row, 100);
    put::<Int64Type>(&mut row, 10);
    put::<Int96Type>(&mut row, Int96::from(vec![0, 0, julian_epoch + days_to_year_9999]));
    row.close().unwrap();

    let lake = Lake::empty();
    lake.write_log(&part_name(1, 1, 2), writer.into_inner().unwrap());
    lake.write_parquet(
        &part_name(1, 2, 2),
        &[protocol(), metadata_of("timestamp", &[], json!({}))],
    );
    let file = lake.files().await.remove(0).file;
    let micros = i64::from(days_to_year_9999) * 86_400_000_000;
    assert_eq!(file.metrics.values().next().unwrap().lower, Some(Value::Int(micros)));
}

#[tokio::test]
async fn a_log_compaction_stands_in_for_its_commits() {
    let lake = Lake::foreign(&[add("a")]);
    lake.write_commit(1, &[add("b"), add("c")]);
    lake.write_commit(4, &[add("e")]);
    lake.write_lines(&compaction_name(1, 3), &[add("b"), remove("c"), remove("a"), add("d")]);
    assert_eq!(lake.state().await, ["b", "d", "e"]);
    assert_eq!(lake.state_at(AsOf::Version(1)).await.unwrap(), ["a", "b", "c"]);
    assert_eq!(lake.state_at(AsOf::Version(3)).await.unwrap(), ["b", "d"]);
    let error = lake.at(AsOf::Version(2)).await.unwrap_err();
    assert_error(&error, ErrorKind::Corrupt, &commit_name(2));
}

#[tokio::test]
async fn a_commit_that_the_listing_missed_is_no_gap() {
    let lake = Lake::foreign(&[add("a")]);
    lake.write_commit(1, &[add("b")]);
    lake.write_commit(2, &[add("c")]);
    lake.disk.unlisted.lock().unwrap().push(commit_name(1));
    assert_eq!(lake.state().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn rows_are_counted_in_the_footer_where_the_log_does_not() {
    let lake = Lake::empty();
    let file =
        |name, size: usize, stats: Json| with(with(add(name), "size", size.into()), "stats", stats);
    let no_nulls = json!({ "nullCount": { "id": 0 }, "maxValues": { "id": 2 } }).to_string();
    let far_off = json!({ "minValues": { "id": 50 } }).to_string();
    let files = [
        file("bare", lake.write_rows("bare", 4), Json::Null),
        file("partial", lake.write_rows("partial", 3), no_nulls.into()),
        file("pruned-and-missing", 100, far_off.into()),
    ];
    lake.write_commit(0, &defined(&files));
    let head = lake.head().await;
    let filter = Filter::one_of(head.info().schema.fields[0].id, vec![Value::Int(1)]);
    let plan = head.plan(&filter).await.unwrap();
    assert_eq!(plan.files.iter().map(|live| live.file.row_count).collect::<Vec<_>>(), [4, 3]);
    assert_error(&lake.failure().await, ErrorKind::NotFound, "pruned-and-missing");
    lake.write_file("pruned-and-missing", [0; 100]);
    assert_error(&lake.failure().await, ErrorKind::Corrupt, "pruned-and-missing");
}

#[tokio::test]
async fn many_files_are_planned_oldest_first() {
    let file = |age: i64| with(add(&age.to_string()), "modificationTime", age.into());
    let lake = Lake::foreign(&(0..5000).map(|it| file(it * 7 % 5000)).collect::<Vec<_>>());
    assert_eq!(lake.state().await, (0..5000).map(|age| age.to_string()).collect::<Vec<_>>());
}
