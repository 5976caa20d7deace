//! Keeps the table in `docs/formats.md` true, by trying each of its cells.

mod foreign;
mod probes;

use itertools::Itertools;
use rowmark::Error;

use crate::warehouse::{Connection, Warehouse};

const DOC: &str = include_str!("../../../../docs/formats.md");

/// The words that a cell may begin with.
const YES: &str = "yes";
const READ_ONLY: &str = "read-only";
const REFUSED: &str = "refused";
const ABSENT: &str = "–";

/// Gives the table `t` a feature, and shows the feature at work. It leaves ids 1, 2 and 3.
#[derive(Clone, Default)]
struct Probe {
    /// What a refusal has to say.
    name: &'static str,
    steps: Vec<Step>,
    by_path: bool,
}

#[derive(Clone)]
enum Step {
    Run(String),
    /// A query, and its rows in order, with a comma between them.
    Gives(String, &'static str),
    /// A statement, a column of its first row, and the value there.
    Tells(&'static str, &'static str, &'static str),
    /// How many unchanged rows the newest commit copied.
    Copied(u64),
    /// A statement, and words of its error.
    Fails(&'static str, &'static str),
    /// Does to the files what another engine would, or looks at them.
    Files(fn(&Warehouse)),
}

impl Probe {
    async fn outcome(&self, format: &str) -> &'static str {
        let warehouse = Warehouse::new();
        for step in &self.steps {
            let (connection, files) = (warehouse.connect().await, warehouse.files().await);
            if let Err(error) = step.take(&warehouse, &connection, format).await {
                self.check_refusal(&error);
                assert_eq!(warehouse.files().await, files, "{error}");
                return REFUSED;
            }
        }
        let table = match self.by_path {
            true => format!("{format}.`{}/default/t`", warehouse.path().display()),
            false => "t".to_owned(),
        };
        self.use_table(&table, &warehouse).await
    }

    async fn use_table(&self, table: &str, warehouse: &Warehouse) -> &'static str {
        let (connection, files) = (warehouse.connect().await, warehouse.files().await);
        let ids = format!("SELECT id FROM {table}");
        let is_readable = match connection.try_rows(&ids).await {
            Ok(rows) => {
                assert_eq!(rows, ["1", "2", "3"], "{}", self.name);
                true
            }
            Err(error) => {
                self.check_refusal(&error);
                false
            }
        };
        let writes = [
            format!("DELETE FROM {table} WHERE id = 1"),
            format!("UPDATE {table} SET id = 4 WHERE id = 2"),
            format!("INSERT INTO {table} (id) VALUES (5)"),
            format!(
                "MERGE INTO {table} t USING (SELECT 3 AS id) s ON t.id = s.id
                 WHEN MATCHED THEN UPDATE SET id = 6"
            ),
        ];
        let mut refusals = 0;
        for write in &writes {
            if let Err(error) = connection.try_rows(write).await {
                self.check_refusal(&error);
                refusals += 1;
            }
        }
        if refusals == 0 && is_readable {
            assert_eq!(warehouse.connect().await.rows(&ids).await, ["4", "5", "6"]);
            return YES;
        }
        assert_eq!((refusals, warehouse.files().await), (writes.len(), files), "{}", self.name);
        if is_readable { READ_ONLY } else { REFUSED }
    }

    fn check_refusal(&self, error: &Error) {
        let says = |name: String| error.to_string().to_lowercase().contains(&name);
        let is_named = !self.name.is_empty() && says(self.name.to_lowercase());
        assert!(is_named, "`{}` is not in: {error}", self.name);
    }
}

impl Step {
    async fn take(
        &self,
        warehouse: &Warehouse,
        connection: &Connection,
        format: &str,
    ) -> Result<(), Error> {
        match self {
            Self::Run(sql) => {
                drop(connection.try_rows(&fill(sql, connection, format).await).await?)
            }
            Self::Gives(sql, rows) => {
                let sql = fill(sql, connection, format).await;
                assert_eq!(connection.try_rows(&sql).await?.join(", "), *rows, "{sql}");
            }
            Self::Tells(sql, column, value) => {
                assert_eq!(connection.records(sql).await[0][*column], *value, "{sql}");
            }
            Self::Fails(sql, words) => {
                let error = connection.error(sql).await.to_string();
                assert!(error.contains(words), "{sql}: {error}");
            }
            Self::Copied(rows) => assert_eq!(connection.metrics("t").await["numCopiedRows"], *rows),
            Self::Files(act) => act(warehouse),
        }
        Ok(())
    }
}

/// Puts in the format for `$format`, and the version before the head for `$previous`.
async fn fill(sql: &str, connection: &Connection, format: &str) -> String {
    let sql = sql.replace("$format", format);
    if !sql.contains("$previous") {
        return sql;
    }
    sql.replace("$previous", &connection.records("DESCRIBE HISTORY t").await[1]["version"])
}

/// Each row's feature, and the first word of its two cells.
fn documented() -> Vec<[&'static str; 3]> {
    let rows = DOC.lines().filter(|line| line.starts_with('|')).skip(2);
    let cells = |row: &'static str| {
        let [feature, iceberg, delta] = row.trim_matches('|').split('|').collect_array().unwrap();
        let verdict = |cell: &'static str| cell.split(':').next().unwrap().trim();
        [feature.trim(), verdict(iceberg), verdict(delta)]
    };
    rows.map(cells).collect()
}

async fn check_column(column: usize, format: &str) {
    let (rows, probes) = (documented(), probes::all());
    assert_eq!(
        rows.iter().map(|row| row[0]).collect_vec(),
        probes.iter().map(|(feature, _)| *feature).collect_vec(),
        "each row needs a probe, and each probe a row"
    );
    for (row, (feature, probes)) in rows.iter().zip(probes) {
        println!("trying {feature}");
        let outcome = match &probes[column] {
            Some(probe) => probe.outcome(format).await,
            None => ABSENT,
        };
        assert_eq!(outcome, row[column + 1], "{feature}");
    }
}

#[tokio::test]
async fn what_is_documented_of_iceberg_is_true() {
    check_column(0, "iceberg").await;
}

#[tokio::test]
async fn what_is_documented_of_delta_is_true() {
    check_column(1, "delta").await;
}
