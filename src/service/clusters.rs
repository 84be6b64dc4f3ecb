//! The clusters that a caller can choose among, and as whom they are reached.

use std::time::Duration;

use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::cluster::Cluster;
use crate::config::ClusterConfig;
use crate::plan::Time;
use crate::wire::{ClusterHealth, ClusterInfo};

const PROBE_WELL_EVERY: Duration = Duration::from_secs(30);
const PROBE_FAILING_EVERY: Duration = Duration::from_secs(5);

impl Service {
    /// The clusters in which the actor has a role.
    pub fn clusters(&self, actor: &Actor) -> Vec<ClusterInfo> {
        let visible = self.clusters.iter().filter(|cluster| actor.may_in_cluster(Role::Viewer, cluster.name()));
        let info = |cluster: &Cluster| ClusterInfo {
            name: cluster.name().to_owned(),
            namespace: default_namespace(actor, cluster).to_owned(),
            default: cluster.name() == self.config.default_cluster,
            labels: self.config_of(cluster.name()).map(|config| config.labels.clone()).unwrap_or_default(),
            health: cluster.health().map(|health| ClusterHealth {
                healthy: health.problem.is_none(),
                problem: health.problem,
                checked_at: health.checked_at,
            }),
        };
        visible.map(info).collect()
    }

    /// Keeps each cluster's health up to date until the service stops. A cluster that is in use needs no probe.
    pub async fn probe_clusters(self) {
        let probe = async |cluster: &Cluster| {
            loop {
                let well = cluster.health().filter(|health| health.problem.is_none());
                if well.is_none_or(|health| Time::now().since(health.checked_at) >= PROBE_WELL_EVERY) {
                    cluster.probe().await;
                }
                tokio::time::sleep(PROBE_FAILING_EVERY).await;
            }
        };
        self.stopping.run_until_cancelled(futures::future::join_all(self.clusters.iter().map(probe))).await;
    }

    fn config_of(&self, name: &str) -> Option<&ClusterConfig> {
        self.config.clusters.iter().find(|config| config.name == name)
    }

    /// The cluster as an author's plans reach it.
    pub(super) fn cluster_for(&self, author: &Actor, name: &str) -> Result<Cluster, ServiceError> {
        let Some(cluster) = self.clusters.iter().find(|cluster| cluster.name() == name) else {
            let known: Vec<String> = self.clusters(author).into_iter().map(|cluster| cluster.name).collect();
            return Err(ServiceError::Invalid(format!("there is no cluster {name:?}; use {}", known.join(" or "))));
        };
        let impersonate = self.config_of(name).is_some_and(|config| config.impersonate);
        Ok(if impersonate {
            cluster.impersonating(&author.kubernetes_user(), &author.kubernetes_groups())
        } else {
            cluster.clone()
        })
    }
}

/// The cluster's own, unless the actor may plan only elsewhere: then the first namespace that their roles name.
pub(super) fn default_namespace<'a>(actor: &'a Actor, cluster: &'a Cluster) -> &'a str {
    let own = cluster.default_namespace();
    if actor.may(Role::Planner, cluster.name(), Some(own)) {
        return own;
    }
    let grants = actor.grants_of(Role::Planner).filter(|grant| grant.clusters.matches(cluster.name()));
    let mut names = grants.flat_map(|grant| grant.namespaces.patterns().unwrap_or_default());
    names.find(|name| !name.ends_with('*')).map_or(own, String::as_str)
}
