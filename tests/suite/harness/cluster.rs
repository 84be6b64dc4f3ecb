//! A real etcd and kube-apiserver.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};

use super::process::Script;
use super::{Client, Namespace, unique};

/// A control plane without nodes. It ends with its last clone, and its last namespace.
#[derive(Clone)]
pub struct Cluster {
    script: Arc<Mutex<Script>>,
    kubeconfig: PathBuf,
    api: Client,
}

impl Cluster {
    /// Started on first use. It runs no controllers: nothing is collected, and no status changes by itself.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::private(&[]));
        SHARED.clone()
    }

    /// A second shared one, with the garbage collector and the controllers for namespaces, service accounts,
    /// Deployments, ReplicaSets, Jobs and aggregated roles. Pods stay pending unless a test sets their status.
    pub fn with_controllers() -> Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::private(&["--controllers"]));
        SHARED.clone()
    }

    /// One test's own. The arguments are `--controllers`, if wanted, and then flags for kube-apiserver.
    pub fn private(args: &[&str]) -> Self {
        let (script, kubeconfig) = Script::start("control-plane", args);
        let config = read_json(kubeconfig.as_ref());
        let cluster = &config["clusters"][0]["cluster"];
        let certificates = std::fs::read(cluster["certificate-authority"].as_str().unwrap()).unwrap();
        let api = Client::new(cluster["server"].as_str().unwrap(), &certificates)
            .with_token(config["users"][0]["user"]["token"].as_str().unwrap());
        Self { script: Arc::new(Mutex::new(script)), kubeconfig: kubeconfig.into(), api }
    }

    /// Makes a fresh namespace.
    pub fn namespace(&self) -> Namespace {
        Namespace::create(self, &unique("test"))
    }

    /// The API server, as its admin.
    pub fn api(&self) -> &Client {
        &self.api
    }

    /// The 34 of Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        let version = self.api.get("/version").expect(200);
        version["gitVersion"].as_str().unwrap().split('.').nth(1).unwrap().parse().unwrap()
    }

    /// Writes a kubeconfig for another address, token or default namespace.
    pub fn write_kubeconfig(&self, url: &str, token: &str, namespace: &str) -> PathBuf {
        let mut config = read_json(&self.kubeconfig);
        config["clusters"][0]["cluster"]["server"] = json!(url);
        config["users"][0]["user"]["token"] = json!(token);
        config["contexts"][0]["context"]["namespace"] = json!(namespace);
        let path = self.kubeconfig.with_file_name(unique("kubeconfig"));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Kills the API server of a private control plane. etcd keeps the objects.
    pub fn stop(&self) {
        self.script.lock().unwrap().order("stop");
    }

    /// Brings it back, at the same address.
    pub fn start(&self) {
        self.script.lock().unwrap().order("start");
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
