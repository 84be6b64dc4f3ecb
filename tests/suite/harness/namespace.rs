//! One test's place in a cluster, and what the test does there behind kubeplan's back.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Cluster, Reply, Run, tool};

/// Displays as its name. Its methods take short paths: `v1/configmaps`, `apps/v1/deployments/web/status`.
#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub cluster: Cluster,
    /// The admin's, with this namespace as its default.
    pub kubeconfig: PathBuf,
}

impl Namespace {
    /// On the shared control plane.
    pub fn fresh() -> Self {
        Cluster::shared().namespace()
    }

    pub fn create(cluster: &Cluster, name: &str) -> Self {
        let api = cluster.api();
        api.post("/api/v1/namespaces", &json!({"metadata": {"name": name}})).expect(201);
        let kubeconfig = cluster.write_kubeconfig(&api.url(), &api.token, name);
        let namespace = Self { name: name.to_owned(), cluster: cluster.clone(), kubeconfig };
        // No Pod is admitted without it. Where controllers run, they may be first.
        let account = api.post(&namespace.path("v1/serviceaccounts"), &json!({"metadata": {"name": "default"}}));
        assert!(matches!(account.status, 201 | 409), "{account:?}");
        namespace
    }

    /// The API server's path for a short one.
    pub fn path(&self, short: &str) -> String {
        match short.splitn(3, '/').collect::<Vec<_>>()[..] {
            ["v1", ..] => format!("/api/v1/namespaces/{self}{}", &short[2..]),
            [group, version, rest] => format!("/apis/{group}/{version}/namespaces/{self}/{rest}"),
            _ => panic!("{short} is neither v1/RESOURCE nor GROUP/VERSION/RESOURCE"),
        }
    }

    /// An object or a list. `None` if it does not exist.
    #[track_caller]
    pub fn get(&self, short: &str) -> Option<Value> {
        let reply = self.cluster.api().get(&self.path(short));
        if reply.status == 404 { None } else { Some(reply.expect(200)) }
    }

    /// A forced server-side apply of one YAML or JSON document, as the manager `outsider`.
    #[track_caller]
    pub fn apply(&self, short: &str, manifest: &str) -> Value {
        let path = self.path(short) + "?fieldManager=outsider&force=true";
        let request = self.cluster.api().request("PATCH", &path).header("content-type", "application/apply-patch+yaml");
        let reply = Reply::to(request.body(manifest.to_owned()));
        reply.expect(if reply.status == 201 { 201 } else { 200 })
    }

    /// A JSON merge patch, as the manager `outsider`.
    #[track_caller]
    pub fn patch(&self, short: &str, patch: &Value) -> Value {
        let request = self.cluster.api().request("PATCH", &(self.path(short) + "?fieldManager=outsider"));
        Reply::to(request.header("content-type", "application/merge-patch+json").body(patch.to_string())).expect(200)
    }

    #[track_caller]
    pub fn delete(&self, short: &str) {
        let reply = self.cluster.api().delete(&self.path(short));
        assert!(matches!(reply.status, 200 | 202), "{reply:?}");
    }

    /// kubectl as the admin, in this namespace. Far slower than the calls above.
    pub fn kubectl(&self, args: &[&str]) -> Run {
        let home = self.kubeconfig.parent().unwrap();
        Run::new(tool("kubectl")).env("KUBECONFIG", &self.kubeconfig).env("HOME", home).args(args)
    }

    /// A kubeconfig for a service account of this namespace, which is made if it does not exist.
    pub fn kubeconfig_of(&self, account: &str) -> PathBuf {
        let (api, accounts) = (self.cluster.api(), self.path("v1/serviceaccounts"));
        api.post(&accounts, &json!({"metadata": {"name": account}}));
        let issued = api.post(&format!("{accounts}/{account}/token"), &json!({"spec": {}})).expect(201);
        self.cluster.write_kubeconfig(&api.url(), issued["status"]["token"].as_str().unwrap(), &self.name)
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
