//! `kubeplan backup`: a copy of the data directory that is consistent even while the service runs.

use std::path::Path;

use super::{ServerError, StorageArgs, cannot, make_private_dir};
use crate::keyring::KEY_FILE;
use crate::store::Location;

/// What a backup holds.
pub struct Backup {
    /// False when the key comes from the environment, and has to be kept some other way.
    pub with_key: bool,
}

/// The folder `to` becomes a data directory of its own: to restore, serve from it.
pub async fn backup(storage: StorageArgs, to: &Path) -> Result<Backup, ServerError> {
    let location = Location::new(&storage.data_dir, storage.database_url.as_deref())?;
    let Location::Sqlite(database) = &location else {
        let advice = "back Postgres up with pg_dump, and keep the encryption key with the dump";
        return Err(ServerError::Refused(advice.to_owned()));
    };
    if !database.is_file() {
        let missing = database.display();
        return Err(ServerError::Refused(format!(
            "there is no database at {missing}; name its folder with --data-dir"
        )));
    }
    if to.read_dir().is_ok_and(|mut files| files.next().is_some()) {
        return Err(ServerError::Refused(format!("{} is not empty; back up into a new folder", to.display())));
    }
    make_private_dir(to)?;
    location.snapshot(&to.join(Location::SQLITE_FILE)).await?;
    let key = storage.data_dir.join(KEY_FILE);
    let with_key = key.is_file();
    if with_key {
        std::fs::copy(&key, to.join(KEY_FILE)).map_err(cannot(format!("copy {}", key.display())))?;
    }
    Ok(Backup { with_key })
}
