//! Real SQLite and Postgres databases.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;

use super::process::Script;
use super::unique;

/// Makes two tests, `NAME::sqlite` and `NAME::postgres`, of each named `fn(Database)`.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test($crate::harness::Database::sqlite());
            }

            #[test]
            fn postgres() {
                super::$test($crate::harness::Database::postgres());
            }
        }
    )+};
}

pub(crate) use on_both_databases;

/// A Postgres server. It ends with its last clone, and its last database.
#[derive(Clone)]
pub struct Postgres {
    script: Arc<Mutex<Script>>,
    url: String,
}

impl Postgres {
    /// One test's own, which it may stop.
    pub fn private() -> Self {
        // What a crashed Postgres has written still reaches the disk, unless the machine crashes too.
        let (script, url) = Script::start("postgres", &["-c", "fsync=off"]);
        Self { script: Arc::new(Mutex::new(script)), url }
    }

    /// Makes an empty database.
    pub fn database(&self) -> Database {
        let name = unique("test");
        query(&self.url, &format!("CREATE DATABASE \"{name}\""));
        let url = format!("{}/{name}", self.url.rsplit_once('/').unwrap().0);
        Database { postgres: Some((self.clone(), url)), ..Database::sqlite() }
    }

    /// Crashes the server.
    pub fn stop(&self) {
        self.script.lock().unwrap().order("stop");
    }

    /// Brings it back, at the same address.
    pub fn start(&self) {
        self.script.lock().unwrap().order("start");
    }
}

/// An empty data directory, and for Postgres an empty database too.
#[derive(Clone)]
pub struct Database {
    data_dir: Arc<TempDir>,
    postgres: Option<(Postgres, String)>,
}

impl Database {
    pub fn sqlite() -> Self {
        Self { data_dir: Arc::new(TempDir::new().unwrap()), postgres: None }
    }

    /// On a server that all tests share, started on first use.
    pub fn postgres() -> Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::private);
        SHARED.database()
    }

    pub fn data_dir(&self) -> &Path {
        self.data_dir.path()
    }

    /// `None` for SQLite.
    pub fn url(&self) -> Option<&str> {
        self.postgres.as_ref().map(|(_, url)| url.as_str())
    }

    /// Runs SQL behind the service's back, and gives the first column of each row, which must be text or an integer.
    pub fn sql(&self, sql: &str) -> Vec<String> {
        let sqlite = || format!("sqlite://{}", self.data_dir().join("kubeplan.db").display());
        let text = |row: &AnyRow| row.try_get(0).unwrap_or_else(|_| row.get::<i64, _>(0).to_string());
        query(&self.url().map_or_else(sqlite, str::to_owned), sql).iter().map(text).collect()
    }

    /// Whether these bytes are anywhere in the database's files.
    pub fn files_hold(&self, needle: &str) -> bool {
        let folder = if self.postgres.is_some() {
            self.sql("CHECKPOINT");
            let folder = "current_setting('data_directory') || '/base/' || oid";
            PathBuf::from(&self.sql(&format!("SELECT {folder} FROM pg_database WHERE datname = current_database()"))[0])
        } else {
            self.data_dir().to_owned()
        };
        let mut files = std::fs::read_dir(folder).unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(needle))
    }
}

fn query(url: &str, sql: &str) -> Vec<AnyRow> {
    sqlx::any::install_default_drivers();
    let rows = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut connection = AnyConnection::connect(url).await?;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
        connection.close().await.map(|()| rows)
    });
    rows.unwrap_or_else(|error| panic!("{sql}: {error}"))
}
