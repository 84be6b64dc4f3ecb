//! The configuration file. Every setting is optional, and any mistake stops start-up with its line.

mod check;
mod read;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use serde::Deserialize;
use url::Url;

use crate::auth::{CiSettings, OidcSettings};
use crate::forge::ForgeSettings;
use crate::keyring::tls::ExtraRoots;
use crate::notify::Receiver;
use crate::plan::policy::Policy;
use crate::settings;

/// The name of the only cluster when the file lists none.
pub const DEFAULT_CLUSTER: &str = "default";

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the configuration file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}, line {line}: {message}", path.display())]
    Mistake { path: PathBuf, line: usize, message: String },
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// Where people and CI jobs reach the service.
    #[serde(deserialize_with = "read::public_url")]
    pub public_url: Option<Url>,
    /// Never empty after [`Config::load`].
    pub clusters: Vec<ClusterConfig>,
    /// The first cluster unless the file says otherwise. Never empty after [`Config::load`].
    pub default_cluster: String,
    pub plans: Plans,
    pub jobs: Jobs,
    pub metrics: Metrics,
    pub tls: Option<Tls>,
    /// Peers whose `X-Forwarded-For` is believed.
    #[serde(deserialize_with = "read::networks")]
    pub trusted_proxies: Vec<IpNet>,
    /// Certificate authorities of issuers, webhook receivers and forges, trusted besides the system's.
    extra_ca_file: Option<PathBuf>,
    /// What that file holds.
    #[serde(skip)]
    pub extra_roots: ExtraRoots,
    pub limits: Limits,
    pub sessions: Sessions,
    pub tokens: Tokens,
    pub oidc: Option<OidcSettings>,
    pub ci: Vec<CiSettings>,
    /// Each entry lists the names of one person.
    pub aliases: Vec<Vec<String>>,
    pub policy: Policy,
    pub notifications: Vec<Receiver>,
    /// Where the service itself keeps pull requests up to date.
    pub forges: Vec<ForgeSettings>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterConfig {
    pub name: String,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// Calls are made as the plan's author, so that Kubernetes RBAC decides.
    #[serde(default)]
    pub impersonate: bool,
    /// The most calls in flight to this cluster.
    pub concurrency: Option<NonZeroUsize>,
    /// A rollout's stages and targets can select clusters by these.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Plans {
    #[serde(deserialize_with = "read::duration")]
    pub expire_after: Duration,
    #[serde(deserialize_with = "read::some_duration")]
    pub retention: Option<Duration>,
    #[serde(deserialize_with = "read::some_duration")]
    pub drift_interval: Option<Duration>,
}

impl Default for Plans {
    fn default() -> Self {
        Self { expire_after: Duration::from_secs(7 * DAY), retention: None, drift_interval: None }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Jobs {
    #[serde(deserialize_with = "read::duration")]
    pub lease: Duration,
}

impl Default for Jobs {
    fn default() -> Self {
        Self { lease: Duration::from_secs(15) }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    pub public: bool,
}

/// PEM files.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// Each replica counts for itself.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// For one identity.
    pub requests_per_second: NonZeroU32,
    /// For one address.
    pub failed_sign_ins_per_minute: NonZeroU32,
    /// The bytes that uploads, planning, executions and reads may hold together.
    #[serde(deserialize_with = "read::memory")]
    pub memory: usize,
    /// How long a request's body may take to arrive.
    #[serde(deserialize_with = "read::duration")]
    pub upload_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let limit = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MAX);
        Self {
            requests_per_second: limit(5000),
            failed_sign_ins_per_minute: limit(60),
            memory: 640 << 20,
            upload_timeout: Duration::from_secs(300),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sessions {
    #[serde(deserialize_with = "read::duration")]
    pub lifetime: Duration,
}

impl Default for Sessions {
    fn default() -> Self {
        Self { lifetime: Duration::from_secs(12 * HOUR) }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Tokens {
    #[serde(deserialize_with = "read::duration")]
    pub default_lifetime: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub max_lifetime: Duration,
    /// A person's tokens work only this long after their last sign-in: a provider does not tell us when someone leaves.
    #[serde(deserialize_with = "read::duration")]
    pub owner_sign_in_within: Duration,
}

impl Default for Tokens {
    fn default() -> Self {
        let days = |count| Duration::from_secs(count * DAY);
        Self { default_lifetime: days(90), max_lifetime: days(366), owner_sign_in_within: days(14) }
    }
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let Some(path) = path else { return Ok(Self::default().completed(Path::new(""))) };
        let text =
            std::fs::read_to_string(path).map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })?;
        Self::parse(&text, path)
    }

    fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let mistake = |(line, message)| ConfigError::Mistake { path: path.into(), line, message };
        let mut config = settings::read::<Self>(text).map_err(mistake)?.completed(path.parent().unwrap_or(path));
        check::all(&config).map_err(|found| mistake((settings::line_of(text, &found.place), found.to_string())))?;
        if let Some(file) = &config.extra_ca_file {
            let roots = read::extra_roots(file);
            config.extra_roots = roots.map_err(|message| mistake((settings::line_of(text, "extraCaFile"), message)))?;
        }
        Ok(config)
    }

    /// Fills in the defaults that depend on other settings. Paths are relative to the file's `directory`.
    fn completed(mut self, directory: &Path) -> Self {
        if self.clusters.is_empty() {
            self.clusters.push(ClusterConfig { name: DEFAULT_CLUSTER.to_owned(), ..ClusterConfig::default() });
        }
        if let (true, Some(first)) = (self.default_cluster.is_empty(), self.clusters.first()) {
            self.default_cluster = first.name.clone();
        }
        let kubeconfigs = self.clusters.iter_mut().filter_map(|cluster| cluster.kubeconfig.as_mut());
        let tls_files = self.tls.iter_mut().flat_map(|tls| [&mut tls.certificate, &mut tls.key]);
        for path in kubeconfigs.chain(tls_files).chain(&mut self.extra_ca_file) {
            *path = directory.join(&path);
        }
        self
    }
}
