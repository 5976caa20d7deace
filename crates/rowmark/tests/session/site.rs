//! Where a file of SQL tests runs: in a warehouse on disk, or on the servers of `tests/servers`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rand::Rng;
use rowmark::Session;
use rowmark_store::{Options, Stores};
use rowmark_table::{Environment, Storage};
use tempfile::TempDir;

use crate::warehouse::{Connection, SECRET, Warehouse};

/// Those of the built-in catalogs, on which the files rely.
const TABLE_DEFAULTS: &str = r#"
    table-default.format-version = 3
    table-default.write.delete.mode = "merge-on-read"
    table-default.write.update.mode = "merge-on-read"
    table-default.write.merge.mode = "merge-on-read"
    table-default.delta.enableDeletionVectors = true"#;

const CLUSTER: &str = "ROWMARK_TEST_CLUSTER";
const S3_OPTIONS: [(&str, &str); 3] = [
    ("s3.endpoint", "ROWMARK_TEST_S3_ENDPOINT"),
    ("s3.access-key-id", "ROWMARK_TEST_S3_ACCESS_KEY"),
    ("s3.secret-access-key", "ROWMARK_TEST_S3_SECRET_KEY"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hosting {
    Disk,
    /// With its tables in S3. The server has one catalog, so only one test can use it.
    Rest,
    /// With its tables in S3.
    Postgres,
    /// Likewise, and every statement is sent to two executors.
    Cluster,
}

pub struct Site {
    disk: Warehouse,
    scratch: TempDir,
    /// The folder of the catalog `local`.
    pub warehouse: String,
    /// An empty folder elsewhere.
    pub outside: String,
    s3: Option<Stores>,
    hosting: Hosting,
}

impl Hosting {
    /// Says so if its servers are not running. In CI they have to be.
    pub fn is_available(self) -> bool {
        let Some(variable) = self.variable() else { return true };
        let cluster = (self == Self::Cluster).then_some(CLUSTER);
        let mut needed = [variable, S3_OPTIONS[0].1].into_iter().chain(cluster);
        let is_running = needed.all(|it| std::env::var(it).is_ok());
        if !is_running {
            assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "{variable} is not set");
            eprintln!("skipped: it needs the servers of `python tests/servers`");
        }
        is_running
    }

    /// For `onlyif` and `skipif`.
    pub fn labels(self) -> &'static [&'static str] {
        match self {
            Self::Disk => &["disk"],
            Self::Rest => &["s3", "rest"],
            Self::Postgres => &["s3", "postgres"],
            Self::Cluster => &["s3", "postgres", "cluster"],
        }
    }

    fn variable(self) -> Option<&'static str> {
        match self {
            Self::Disk => None,
            Self::Rest => Some("ROWMARK_TEST_REST"),
            Self::Postgres | Self::Cluster => Some("ROWMARK_TEST_POSTGRES"),
        }
    }
}

impl Site {
    /// It has no table, and no namespace but `default`.
    pub async fn new(hosting: Hosting) -> Self {
        let (disk, scratch) = (Warehouse::new(), TempDir::new().unwrap());
        let Some(uri) = hosting.variable() else {
            let [warehouse, outside] =
                [disk.path(), scratch.path()].map(|it| it.display().to_string());
            return Self { disk, scratch, warehouse, outside, s3: None, hosting };
        };
        let name = format!("suite-{:016x}", rand::rng().random::<u64>());
        let own = format!("s3://{}/{name}", variable("ROWMARK_TEST_S3_BUCKET"));
        let (warehouse, keys) = match hosting {
            Hosting::Rest => (
                variable("ROWMARK_TEST_REST_WAREHOUSE"),
                "type = 'rest'\nrest-page-size = 3".into(),
            ),
            _ => (
                format!("{own}/warehouse"),
                format!("type = 'sql'\ncatalog-name = '{name}'\nwarehouse = '{own}/warehouse'"),
            ),
        };
        let storage = S3_OPTIONS.map(|(key, name)| format!("{key} = '${{{name}}}'")).join("\n");
        let config = format!(
            "[storage]\n{storage}\n[catalogs.local]\nuri = '${{{uri}}}'\n{keys}{TABLE_DEFAULTS}"
        );
        let options = Options::from(S3_OPTIONS.map(|(key, name)| (key.to_owned(), variable(name))));
        let s3 = Some(Stores::new(&Environment::system(), &options).unwrap());

        let site =
            Self { disk, scratch, warehouse, outside: format!("{own}/outside"), s3, hosting };
        std::fs::write(site.config_file(), config).unwrap();
        if hosting == Hosting::Rest {
            site.clear().await;
        }
        site
    }

    pub async fn connect(&self) -> Connection {
        if self.s3.is_none() {
            return self.disk.connect().await;
        }
        let session =
            Session::builder(self.disk.path()).config_file(self.config_file()).secret(SECRET);
        match self.hosting {
            Hosting::Cluster => on_cluster(session).await,
            _ => Connection(session.open().await.unwrap()),
        }
    }

    /// While these stay the same, so does every table.
    pub async fn files(&self) -> BTreeSet<String> {
        let mut files = self.disk.files().await;
        if let Some(s3) = &self.s3 {
            files.extend(s3.list(&self.warehouse).await.unwrap());
        }
        files
    }

    async fn clear(&self) {
        let connection = self.connect().await;
        for namespace in connection.rows("SHOW NAMESPACES").await {
            connection.run(&format!("DROP NAMESPACE {namespace} CASCADE")).await;
        }
        connection.run("CREATE NAMESPACE default").await;
        let files = Vec::from_iter(self.files().await);
        self.s3.as_ref().unwrap().delete_many(&files).await.into_iter().for_each(Result::unwrap);
    }

    fn config_file(&self) -> PathBuf {
        self.scratch.path().join("rowmark.toml")
    }
}

pub async fn on_cluster(session: rowmark::SessionBuilder) -> Connection {
    let connection = Connection(session.cluster(variable(CLUSTER)).open().await.unwrap());
    connection.run("SET rowmark.cluster.min_bytes = 0").await;
    connection
}

/// Fails unless each executor starts tasks during `work`.
pub async fn on_both_executors(work: impl Future<Output = ()>) {
    // All tests share the cluster, and none may count another's tasks.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = TURN.lock().await;
    let tasks = || {
        [0, 1].map(|it| {
            let log = format!("{}/executor-{it}.log", variable("ROWMARK_TEST_CLUSTER_LOGS"));
            std::fs::read_to_string(log).unwrap().matches("running a task").count()
        })
    };
    let before = tasks();
    work.await;
    let after = tasks();
    assert!(
        after[0] > before[0] && after[1] > before[1],
        "tasks went from {before:?} to {after:?}"
    );
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}
