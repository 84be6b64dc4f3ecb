//! Connecting, migrating, and unlocking the keys that the database holds.

mod address;
mod postgres;
mod readiness;
mod relay;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, Executor, SqlSafeStr};

use super::{Backend, Sealer, Store, StoreError};
use crate::keyring::{self, Keyring};

/// Version, description and SQL of each file in `migrations/`.
type Migrations = &'static [(i64, &'static str, &'static str)];

/// sqlx's macro would compile sqlx, SQLite and TLS a second time. A build script's list can be a stale one when
/// `cargo install --git` reuses a target folder.
macro_rules! migrations {
    ($backend:literal) => {
        migrations!($backend: 1 "plans", 2 "identity", 3 "outbox", 4 "search", 5 "crashes", 6 "sets", 7 "rollouts")
    };
    ($backend:literal: $($version:literal $name:literal),+) => {
        &[$(($version, $name, include_str!(concat!("../../migrations/", $backend, "/000", $version, "_", $name, ".sql")))),+]
    };
}

const SQLITE: Migrations = migrations!("sqlite");
const POSTGRES: Migrations = migrations!("postgres");

fn migrator(files: Migrations) -> Migrator {
    let migrations = files.iter().map(|&(version, description, sql)| {
        Migration::new(version, description.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}

/// Where the database is.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(address::Address),
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the database URL must start with postgres://, postgresql:// or sqlite://")]
    Url,
    #[error(
        "the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME; in a password, write / ? # % as \
         %2F %3F %23 %25"
    )]
    PostgresUrl,
    #[error("cannot open {place}: {source}")]
    Connect { place: String, source: sqlx::Error },
    #[error(
        "{place} has schema version {version}, from a newer kubeplan than this one; run that release, or restore a \
         backup made before the upgrade"
    )]
    NewerSchema { place: String, version: i64 },
    #[error("cannot bring the schema of {place} up to date: {source}")]
    Migrate { place: String, source: MigrateError },
    #[error(
        "wrong encryption key for {0}: set KUBEPLAN_ENCRYPTION_KEY to the key that it was used with, or restore the \
         key file in the data directory. To change keys, also put the former one in KUBEPLAN_OLD_ENCRYPTION_KEYS"
    )]
    WrongKey(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Location {
    pub const SQLITE_FILE: &str = "kubeplan.db";

    pub fn new(data_dir: &Path, url: Option<&str>) -> Result<Self, OpenError> {
        let Some(url) = url.filter(|url| !url.is_empty()) else {
            return Ok(Self::Sqlite(data_dir.join(Self::SQLITE_FILE)));
        };
        if let Some(rest) = url.strip_prefix("sqlite:") {
            let path = rest.strip_prefix("//").unwrap_or(rest);
            let path = path.split_once('?').map_or(path, |(path, _)| path);
            return if matches!(path, "" | ":memory:") { Err(OpenError::Url) } else { Ok(Self::Sqlite(path.into())) };
        }
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        let error = if is_postgres { OpenError::PostgresUrl } else { OpenError::Url };
        address::Address::parse(url).map(Self::Postgres).ok_or(error)
    }

    async fn connect(&self) -> Result<AnyPool, OpenError> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().acquire_timeout(Duration::from_secs(15));
        let pool = match self {
            Self::Sqlite(path) => {
                let path = path.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
                let options = options.max_connections(8).test_before_acquire(false).after_connect(|connection, _| {
                    // FULL: an acknowledged write survives a power cut too.
                    let pragmas = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                                   PRAGMA journal_size_limit = 67108864";
                    Box::pin(async move { connection.execute(pragmas).await.map(drop) })
                });
                options.connect(&format!("sqlite:{path}?mode=rwc")).await
            }
            Self::Postgres(address) => postgres::connect(address, options).await,
        };
        pool.map_err(|source| OpenError::Connect { place: self.to_string(), source })
    }

    /// Writes a consistent copy of a SQLite database, even one in use, without migrating it.
    pub async fn snapshot(&self, to: &Path) -> Result<(), OpenError> {
        let pool = self.connect().await?;
        let copied = sqlx::query("VACUUM INTO $1").bind(to.to_string_lossy().into_owned()).execute(&pool).await;
        pool.close().await;
        Ok(copied.map(drop).map_err(StoreError::from)?)
    }
}

/// Without the credentials that a URL may hold.
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "the SQLite database {}", path.display()),
            Self::Postgres(address) => write!(f, "the Postgres database at {address}"),
        }
    }
}

impl Store {
    pub async fn open(location: &Location, keyring: &Keyring) -> Result<Self, OpenError> {
        let pool = location.connect().await?;
        let (backend, migrator) = match location {
            Location::Sqlite(_) => (Backend::Sqlite, migrator(SQLITE)),
            Location::Postgres(_) => (Backend::Postgres, migrator(POSTGRES)),
        };
        let place = location.to_string();
        migrate(&pool, backend, migrator).await.map_err(|source| match source {
            MigrateError::VersionMissing(version) => OpenError::NewerSchema { place: place.clone(), version },
            source => OpenError::Migrate { place: place.clone(), source },
        })?;
        let wrong_key = || OpenError::WrongKey(place.clone());
        let data_key = unlock(&pool, keyring, "data_key").await?.ok_or_else(wrong_key)?;
        let digest_key = unlock(&pool, keyring, "digest_key").await?.ok_or_else(wrong_key)?;
        Ok(Self { pool, backend, writer: Arc::default(), sealer: Sealer::new(data_key), digest_key })
    }
}

async fn migrate(pool: &AnyPool, backend: Backend, mut migrator: Migrator) -> Result<(), MigrateError> {
    if backend == Backend::Sqlite {
        return migrator.run(pool).await;
    }
    // The migrator's own lock lasts for a session, which PgBouncer may hand to someone else between transactions.
    let mut tx = pool.begin().await?;
    let lock = sqlx::query("SELECT 1 FROM pg_advisory_xact_lock($1)").bind(super::lock_id("migrations"));
    lock.execute(&mut *tx).await?;
    migrator.set_locking(false).run_direct(None, &mut *tx, false).await?;
    Ok(tx.commit().await?)
}

/// Reads a key that the operator's key protects, making it on the first start. Rotation rewrites only these rows.
async fn unlock(pool: &AnyPool, keyring: &Keyring, name: &'static str) -> Result<Option<[u8; 32]>, StoreError> {
    sqlx::query("INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING")
        .bind(name)
        .bind(keyring.seal(name, keyring::random::<32>().to_vec()))
        .execute(pool)
        .await?;
    let sealed: Vec<u8> =
        sqlx::query_scalar("SELECT value FROM settings WHERE name = $1").bind(name).fetch_one(pool).await?;
    let current = keyring.is_current(&sealed);
    let Ok(key) = keyring.open_sealed(name, sealed) else { return Ok(None) };
    if !current {
        let update = sqlx::query("UPDATE settings SET value = $2 WHERE name = $1");
        update.bind(name).bind(keyring.seal(name, key.clone())).execute(pool).await?;
        tracing::info!(key = name, "protected with the new encryption key");
    }
    Ok(key.try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_migration_is_listed() {
        for (backend, listed) in [("sqlite", SQLITE), ("postgres", POSTGRES)] {
            let files = std::fs::read_dir(format!("{}/migrations/{backend}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            assert_eq!(files.count(), listed.len(), "{backend}");
        }
    }

    #[test]
    fn both_databases_have_the_same_migrations() {
        let names = |m: &Migrator| m.iter().map(|m| (m.version, m.description.to_string())).collect::<Vec<_>>();
        assert_eq!(names(&migrator(SQLITE)), names(&migrator(POSTGRES)));
    }

    #[test]
    fn a_location_is_shown_without_its_password() {
        let location = Location::new(Path::new("data"), Some("postgres://app:hunter2@db/plans?password=hunter2"));
        assert_eq!(location.unwrap().to_string(), "the Postgres database at db:5432/plans");
    }

    #[test]
    fn a_database_that_would_not_last_is_refused() {
        for url in ["sqlite::memory:", "sqlite://", "mysql://db/plans", "db:5432"] {
            assert!(matches!(Location::new(Path::new("data"), Some(url)), Err(OpenError::Url)), "{url}");
        }
    }
}
