//! `kubeplan serve`: wires the parts together and runs them until a signal arrives.

use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Debug, Clone, clap::Args)]
pub struct StorageArgs {
    /// Where the SQLite database and the encryption key are kept
    #[arg(long, env = "KUBEPLAN_DATA_DIR", default_value = "kubeplan-data", value_name = "DIR")]
    pub data_dir: PathBuf,
    /// A postgres:// URL, to use Postgres in place of SQLite
    #[arg(long, env = "KUBEPLAN_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
}

#[derive(Debug, Clone, clap::Args)]
pub struct ServeArgs {
    /// The address and port to listen on
    #[arg(long, env = "KUBEPLAN_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    #[command(flatten)]
    pub storage: StorageArgs,
    /// The configuration file: clusters, sign-in, approval policy, notifications
    #[arg(long, env = "KUBEPLAN_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {0}")]
    Listen(SocketAddr),
}

pub async fn serve(args: ServeArgs) -> Result<(), ServerError> {
    Err(ServerError::Listen(args.listen))
}
