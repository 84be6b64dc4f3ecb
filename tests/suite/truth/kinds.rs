//! Random valid manifests of many kinds.

use fastrand::Rng;
use serde_json::{Value, json};

pub const KINDS: [&str; 16] = [
    "ConfigMap",
    "Secret",
    "Service",
    "ServiceAccount",
    "LimitRange",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Ingress",
    "NetworkPolicy",
    "Role",
    "RoleBinding",
    "PodDisruptionBudget",
    "HorizontalPodAutoscaler",
];

/// The choices that make one manifest. Drawing a few again is an edit.
pub struct Recipe {
    kind: &'static str,
    name: String,
    choices: Vec<usize>,
    used: usize,
}

impl Recipe {
    pub fn new(kind: &'static str, name: String, random: &mut Rng) -> Self {
        Self { kind, name, choices: (0..200).map(|_| random.usize(..)).collect(), used: 0 }
    }

    pub fn edit(&mut self, random: &mut Rng) {
        for _ in 0..random.usize(..=self.used / 3 + 1) {
            self.choices[random.usize(..self.used)] = random.usize(..);
        }
    }

    pub fn manifest(&mut self) -> Value {
        self.used = 0;
        let (api_version, mut manifest) = self.body();
        manifest["apiVersion"] = json!(api_version);
        manifest["kind"] = json!(self.kind);
        manifest["metadata"] = json!({"name": self.name, "labels": self.tags(), "annotations": self.tags()});
        drop_nulls(&mut manifest);
        manifest
    }

    /// One of the values of a list. Null stands for leaving the field out.
    fn pick(&mut self, options: Value) -> Value {
        self.used += 1;
        options[self.choices[self.used - 1] % options.as_array().unwrap().len()].clone()
    }

    fn maybe(&mut self, value: Value) -> Value {
        self.pick(json!([null, value]))
    }

    /// Some of the items, in either order.
    fn some(&mut self, options: Value) -> Value {
        let options = options.as_array().unwrap().iter();
        let mut chosen: Vec<_> = options.map(|item| self.maybe(item.clone())).filter(|item| !item.is_null()).collect();
        if self.pick(json!([false, false, true])) == true {
            chosen.reverse();
        }
        chosen.into()
    }

    fn tags(&mut self) -> Value {
        json!({"team": self.pick(json!([null, "red", "blue"])), "example.com/tier": self.pick(json!([null, "", "1"]))})
    }

    fn quantity(&mut self) -> Value {
        self.pick(json!([null, "1", 1, "1000m", 0.5, "500m", "1024Mi", "1Gi"]))
    }

    fn pod(&mut self, restart: Option<&str>) -> Value {
        let variables = json!([
            {"name": "MODE", "value": self.pick(json!([null, "", "fast"]))},
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ]);
        let main = json!({
            "name": "main",
            "image": self.pick(json!(["shop:1", "shop:2", "shop"])),
            "args": self.some(json!(["--verbose", "--port=80"])),
            "env": self.some(variables),
            "ports": self.some(json!([{"containerPort": 80, "name": "web"}, {"containerPort": 9090, "protocol": "TCP"}])),
            "resources": {"requests": {"cpu": self.quantity(), "memory": self.quantity()}},
            "readinessProbe": self.pick(json!([null, {"httpGet": {"port": 80}}, {"httpGet": {"port": "web", "path": "/up"}}])),
        });
        let sidecar = self.maybe(json!({"name": "sidecar", "image": "proxy:1"}));
        json!({
            "metadata": {"labels": {"app": self.name}, "annotations": self.tags()},
            "spec": {
                "containers": if sidecar.is_null() { json!([main]) } else { json!([main, sidecar]) },
                "restartPolicy": restart,
                "hostNetwork": self.maybe(json!(false)),
                "nodeSelector": self.tags(),
                "tolerations": self.some(json!([{"key": "spot", "operator": "Exists"}, {"key": "gpu", "value": "yes"}])),
                "volumes": self.some(json!([{"name": "cache", "emptyDir": {}}, {"name": "files", "configMap": {"name": "a"}}])),
            },
        })
    }

    fn workload(&mut self, mut spec: Value) -> (&'static str, Value) {
        spec["selector"] = json!({"matchLabels": {"app": self.name}});
        spec["template"] = self.pod(None);
        spec["minReadySeconds"] = self.pick(json!([null, 0, 5]));
        ("apps/v1", json!({"spec": spec}))
    }

    fn body(&mut self) -> (&'static str, Value) {
        let replicas = self.pick(json!([null, 0, 1, 3]));
        let text = self.pick(json!([null, "", "one\ntwo\n", "one\nthree", "yes", "007", "grüße \u{85}\u{1f600}"]));
        match self.kind {
            "ConfigMap" => {
                ("v1", json!({"data": {"notes.txt": text}, "binaryData": {"icon": self.maybe(json!("AAE="))}}))
            }
            "Secret" => (
                "v1",
                json!({"stringData": {"phrase": text}, "data": {"key": self.pick(json!([null, "YQ==", "Yg=="]))}}),
            ),
            "Service" => {
                let web = json!({"name": "web", "port": 80, "targetPort": self.pick(json!([null, 8080, "web"]))});
                let ports = self.pick(json!([[web], [web, {"name": "dns", "port": 53, "protocol": "UDP"}]]));
                let kind = self.pick(json!([null, "ClusterIP", "NodePort"]));
                ("v1", json!({"spec": {"type": kind, "ports": ports, "selector": self.tags()}}))
            }
            "ServiceAccount" => (
                "v1",
                json!({
                    "automountServiceAccountToken": self.pick(json!([null, true, false])),
                    "imagePullSecrets": self.some(json!([{"name": "first"}, {"name": "second"}])),
                }),
            ),
            "LimitRange" => {
                ("v1", json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": self.quantity()}}]}}))
            }
            "PersistentVolumeClaim" => {
                let size = self.pick(json!(["1Gi", "1024Mi", 1 << 30]));
                (
                    "v1",
                    json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}}),
                )
            }
            "Deployment" => {
                let surge = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}});
                let strategy = self.pick(json!([null, {}, surge]));
                self.workload(json!({"replicas": replicas, "strategy": strategy}))
            }
            "StatefulSet" => {
                let size = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
                let claims = json!([{"metadata": {"name": "data"}, "spec": size}]);
                self.workload(json!({"replicas": replicas, "serviceName": "db", "volumeClaimTemplates": claims}))
            }
            "DaemonSet" => self.workload(json!({"revisionHistoryLimit": replicas})),
            "CronJob" => (
                "batch/v1",
                json!({"spec": {
                    "schedule": self.pick(json!(["@daily", "*/5 * * * *"])),
                    "suspend": self.pick(json!([null, true, false])),
                    "jobTemplate": {"spec": {"backoffLimit": replicas, "template": self.pod(Some("Never"))}},
                }}),
            ),
            "Ingress" => {
                let backend =
                    json!({"service": {"name": "web", "port": self.pick(json!([{"number": 80}, {"number": 81}]))}});
                let http = json!({"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]});
                let rules = self.some(json!([{"host": "a.example.com", "http": http}, {"host": "b.example.com"}]));
                ("networking.k8s.io/v1", json!({"spec": {"defaultBackend": backend, "rules": rules}}))
            }
            "NetworkPolicy" => (
                "networking.k8s.io/v1",
                json!({"spec": {
                    "podSelector": {"matchLabels": self.tags()},
                    "ingress": self.some(json!([{}, {"ports": [{"port": 80}]}])),
                    "egress": self.some(json!([{"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}])),
                }}),
            ),
            "Role" => {
                let rule = |resource, verbs| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
                let rules =
                    json!([rule("pods", self.pick(json!([["get"], ["get", "list"]]))), rule("events", json!(["get"]))]);
                ("rbac.authorization.k8s.io/v1", json!({"rules": self.some(rules)}))
            }
            "RoleBinding" => (
                "rbac.authorization.k8s.io/v1",
                json!({
                    "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
                    "subjects": self.some(json!([{"kind": "Group", "name": "readers"}, {"kind": "ServiceAccount", "name": "a"}])),
                }),
            ),
            "PodDisruptionBudget" => {
                let mut spec = self.pick(json!([{"minAvailable": 1}, {"minAvailable": "50%"}]));
                spec["selector"] = json!({"matchLabels": self.tags()});
                ("policy/v1", json!({"spec": spec}))
            }
            _ => {
                let target = json!({"type": "Utilization", "averageUtilization": self.pick(json!([50, 80]))});
                let metric = |name| json!({"type": "Resource", "resource": {"name": name, "target": target}});
                (
                    "autoscaling/v2",
                    json!({"spec": {
                        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
                        "maxReplicas": self.pick(json!([3, 9])),
                        "metrics": self.some(json!([metric("cpu"), metric("memory")])),
                        "behavior": self.maybe(json!({"scaleDown": {"stabilizationWindowSeconds": 60}})),
                    }}),
                )
            }
        }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
