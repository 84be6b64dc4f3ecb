//! The clusters that a caller can choose among, and as whom they are reached.

use super::{Service, ServiceError};
use crate::auth::{Actor, Role};
use crate::cluster::Cluster;
use crate::wire::ClusterInfo;

impl Service {
    /// The clusters in which the actor has a role.
    pub fn clusters(&self, actor: &Actor) -> Vec<ClusterInfo> {
        let visible = self.clusters.iter().filter(|cluster| actor.may_in_cluster(Role::Viewer, cluster.name()));
        let info = |cluster: &Cluster| ClusterInfo {
            name: cluster.name().to_owned(),
            namespace: cluster.default_namespace().to_owned(),
            default: cluster.name() == self.config.default_cluster,
        };
        visible.map(info).collect()
    }

    /// The cluster as an author's plans reach it.
    pub(super) fn cluster_for(&self, author: &Actor, name: &str) -> Result<Cluster, ServiceError> {
        let Some(cluster) = self.clusters.iter().find(|cluster| cluster.name() == name) else {
            let known: Vec<String> = self.clusters(author).into_iter().map(|cluster| cluster.name).collect();
            return Err(ServiceError::Invalid(format!("there is no cluster {name:?}; use {}", known.join(" or "))));
        };
        let impersonate = self.config.clusters.iter().any(|config| config.name == name && config.impersonate);
        Ok(if impersonate {
            cluster.impersonating(&author.kubernetes_user(), &author.kubernetes_groups())
        } else {
            cluster.clone()
        })
    }
}
