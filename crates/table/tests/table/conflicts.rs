use std::sync::Arc;

use rowmark_table::{
    Change, ColumnMetrics, DataFile, Filter, LiveFile, Operation, Partition, PartitionField,
    PartitionSpec, Reads, ScanPlan, Transform, Type, Value, Verdict, Winners, judge,
};

fn file(path: &str, key: i64) -> Arc<DataFile> {
    let bound = Some(Value::Int(key));
    let metrics = ColumnMetrics { lower: bound.clone(), upper: bound, ..ColumnMetrics::default() };
    Arc::new(DataFile {
        path: path.into(),
        row_count: 1,
        metrics: [(1, metrics)].into(),
        ..DataFile::default()
    })
}

fn partition(key: i64) -> Partition {
    let field = PartitionField {
        id: 1000,
        name: "key".into(),
        source_id: 1,
        source_type: Type::Long,
        transform: Transform::Identity,
    };
    Partition {
        spec: Arc::new(PartitionSpec { id: 1, fields: vec![field] }),
        values: vec![Some(Value::Int(key))],
    }
}

/// The verdicts for a statement that read the file `read` looking for key 7, and for a plain insert.
fn verdicts(winners: &Winners) -> [Verdict; 2] {
    let mut reads = Reads::default();
    let files = vec![LiveFile { file: file("read", 7), deletes: Vec::new() }];
    reads.record(&Filter::one_of(1, vec![Value::Int(7)]), &ScanPlan { files, files_pruned: 0 });
    [reads, Reads::default()].map(|reads| judge(&reads, &Change::default(), winners))
}

#[test]
fn only_what_a_statement_could_have_seen_makes_it_run_again() {
    let none = Winners::default;
    for winners in [
        Winners { added: vec![file("new", 7)], ..none() },
        Winners { added: vec![file("read", 8)], ..none() },
        Winners { key_scopes: [partition(7)].into(), ..none() },
        Winners { key_scopes: [Partition::default()].into(), ..none() },
    ] {
        assert_eq!(verdicts(&winners), [Verdict::RunAgain, Verdict::Rebase], "{winners:?}");
    }
    for winners in [
        Winners { added: vec![file("new", 8)], ..none() },
        Winners { marked: ["other".to_owned()].into(), ..none() },
        Winners { removed: ["other".to_owned()].into(), ..none() },
        Winners { key_scopes: [partition(8)].into(), ..none() },
        Winners { position_scopes: [partition(8)].into(), ..none() },
    ] {
        assert_eq!(verdicts(&winners), [Verdict::Rebase; 2], "{winners:?}");
    }
}

#[test]
fn a_new_definition_makes_even_an_insert_run_again() {
    assert_eq!(
        verdicts(&Winners { redefined: true, ..Winners::default() }),
        [Verdict::RunAgain; 2]
    );
}

#[test]
fn rows_that_died_in_a_file_that_was_seen_are_reconciled() {
    let none = Winners::default;
    let remove = vec![LiveFile { file: file("read", 7), deletes: Vec::new() }];
    let compaction = Change { operation: Operation::Compact, remove, ..Change::default() };
    for winners in [
        Winners { marked: ["read".to_owned()].into(), ..none() },
        Winners { removed: ["read".to_owned()].into(), ..none() },
        Winners { position_scopes: [Partition::default()].into(), ..none() },
    ] {
        assert_eq!(verdicts(&winners), [Verdict::UniteVectors, Verdict::Rebase], "{winners:?}");
        assert_eq!(judge(&Reads::default(), &compaction, &winners), Verdict::MoveMarks);
    }
}
