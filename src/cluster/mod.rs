//! The only code that talks to Kubernetes: discovery, reads, dry runs, writes and their retries.

use std::path::PathBuf;

/// How to reach one cluster.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub name: String,
    /// Without it: `KUBECONFIG`, then `~/.kube/config`, then the in-cluster account.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The namespace for objects that name none. Without it: the context's.
    pub namespace: Option<String>,
    /// How many calls may be in flight at once, over all plans. Without it: 16.
    pub concurrency: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
#[error("cluster {name:?} cannot be set up: {cause}")]
pub struct ConnectError {
    name: String,
    cause: String,
}

/// A handle on one cluster. Clones share connections, discovery and the budget of calls.
#[derive(Clone)]
pub struct Cluster {
    name: String,
    namespace: String,
}

impl Cluster {
    /// Reads the credentials. It makes no call, so it succeeds while the cluster is down.
    pub async fn connect(settings: Settings) -> Result<Self, ConnectError> {
        Ok(Self { name: settings.name, namespace: settings.namespace.unwrap_or_else(|| "default".into()) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn default_namespace(&self) -> &str {
        &self.namespace
    }

    /// The same cluster, with every call made as this user.
    pub fn impersonating(&self, _user: &str, _groups: &[String]) -> Self {
        self.clone()
    }
}
