//! Situations in which diff tools are known to mislead, told step by step in `stories/`.
//!
//! A step is one of:
//!
//! - `plan`: manifests, with `options`. Planning must write nothing, execution must do exactly what was planned, and
//!   the next plan must be empty. `action`, `has` (values by JSON pointer) and `refused` (part of the error) speak of
//!   the first manifest.
//!   With `migrates`, a definition in the plan alters the first object too, so `has` stands in for its changes.
//! - `edit`: the same, for the previous manifests with a JSON merge patch on the first.
//! - `create`: manifests that the manager `by` creates.
//! - `patch`: a strategic merge patch that the manager `by` sends for the first manifest, or for its `subresource`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use super::exact::assert_exact;
use super::{address, items, stream, yaml};
use crate::harness::*;

const CLUSTER_SCOPED: [&str; 8] = [
    "ClusterRole",
    "CustomResourceDefinition",
    "IngressClass",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
];

struct Story<'a> {
    server: &'a Server,
    namespace: Namespace,
    manifests: Vec<Value>,
}

impl Story<'_> {
    fn path(&self, manifest: &Value) -> String {
        let own = format!("/namespaces/{}/", self.namespace);
        let place = match manifest["metadata"]["namespace"].as_str() {
            _ if CLUSTER_SCOPED.iter().any(|kind| manifest["kind"] == *kind) => "/".to_owned(),
            Some(other) => format!("/namespaces/{other}/"),
            None => own.clone(),
        };
        self.namespace.path(&address(manifest)).replace(&own, &place)
    }

    fn live(&self) -> Vec<Option<Value>> {
        let replies = self.manifests.iter().map(|manifest| self.namespace.cluster.api().get(&self.path(manifest)));
        replies.map(|reply| (reply.status != 404).then(|| reply.expect(200))).collect()
    }

    fn take(&mut self, step: &Value) {
        let (api, manager) = (self.namespace.cluster.api(), step["by"].as_str().unwrap_or("outsider"));
        if let Some(manifests) = step["plan"].as_array().or(step["create"].as_array()) {
            self.manifests.clone_from(manifests);
        }
        if step["create"].is_array() {
            for manifest in &self.manifests {
                let path = self.path(manifest);
                api.post(&format!("{}?fieldManager={manager}", path.rsplit_once('/').unwrap().0), manifest).expect(201);
            }
        } else if step["patch"].is_object() {
            let subresource = step["subresource"].as_str().map(|name| format!("/{name}")).unwrap_or_default();
            let path = format!("{}{subresource}?fieldManager={manager}", self.path(&self.manifests[0]));
            let style = if self.manifests[0]["kind"] == "Gadget" { "merge" } else { "strategic-merge" };
            let request = api.request("PATCH", &path).header("content-type", format!("application/{style}-patch+json"));
            Reply::to(request.body(step["patch"].to_string())).expect(200);
        } else {
            step.get("edit").inspect(|edit| merge(&mut self.manifests[0], edit));
            self.plan(step);
        }
    }

    fn plan(&self, step: &Value) {
        let options = format!("namespace={}&{}", self.namespace, step["options"].as_str().unwrap_or_default());
        // A definition's status changes by itself.
        let settled = |live: &[Option<Value>]| {
            let is_settled = |object: &&Value| object["kind"] != "CustomResourceDefinition";
            live.iter().flatten().filter(is_settled).cloned().collect::<Vec<_>>()
        };
        let before = self.live();
        let plan = self.server.plan(&stream(&self.manifests), &options);
        assert_eq!(settled(&self.live()), settled(&before), "planning wrote to the cluster");
        let planned = |manifest: &Value| {
            object(&plan, manifest["kind"].as_str().unwrap(), manifest["metadata"]["name"].as_str().unwrap())
        };
        let first = planned(&self.manifests[0]);
        if let Some(words) = step["refused"].as_str() {
            return assert!(first["error"]["message"].as_str().is_some_and(|text| text.contains(words)), "{first}");
        }
        assert_eq!(plan["summary"]["error"], 0, "{}", plan["objects"]);
        assert!(step["action"].is_null() || step["action"] == first["action"], "{first}");
        if plan["state"] != "empty" {
            self.server.approve(&plan);
            let execution = self.server.execute(&plan);
            assert_eq!(execution["state"], "succeeded", "{execution}");
            assert!(items(&execution["outcomes"]).iter().all(|outcome| outcome["asPlanned"] != false), "{execution}");
        }
        let after = self.live();
        let compared = self.manifests.iter().zip(&before).zip(&after).skip((step["migrates"] == true).into());
        for ((manifest, before), after) in compared {
            assert_exact(planned(manifest), before.as_ref(), after.as_ref().unwrap());
        }
        for (pointer, expected) in step["has"].as_object().into_iter().flatten() {
            assert_eq!(after[0].as_ref().unwrap().pointer(pointer).unwrap_or(&Value::Null), expected, "{pointer}");
        }
        let next = self.server.plan(&stream(&self.manifests), &options);
        assert_eq!(next["state"], "empty", "the next plan has {}", next["objects"]);
    }
}

fn merge(value: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return value.clone_from(patch) };
    if !value.is_object() {
        *value = json!({});
    }
    for (name, patch) in fields {
        match patch {
            Value::Null => drop(value.as_object_mut().unwrap().remove(name)),
            _ => merge(&mut value[name], patch),
        }
    }
}

/// Tells each story in a namespace of its own, for which `HERE` stands.
fn tell(cluster: &Cluster, book: &str) {
    let (server, mut untrue) = (Server::start(&cluster.namespace()), Vec::new());
    for (title, steps) in yaml(book)["stories"].as_object().unwrap() {
        let mut story = Story { server: &server, namespace: cluster.namespace(), manifests: Vec::new() };
        let steps: Value = serde_json::from_str(&steps.to_string().replace("HERE", &story.namespace.name)).unwrap();
        let failed = items(&steps).iter().position(|step| catch_unwind(AssertUnwindSafe(|| story.take(step))).is_err());
        untrue.extend(
            failed.map(|index| format!("step {} of: {title}", index + 1)).inspect(|line| println!("^ {line}\n")),
        );
    }
    assert!(untrue.is_empty(), "{untrue:#?}");
}

#[test]
fn workloads() {
    tell(&Cluster::shared(), include_str!("stories/workloads.yaml"));
}

#[test]
fn other_kinds() {
    tell(&Cluster::shared(), include_str!("stories/other-kinds.yaml"));
}

#[test]
fn custom_resources() {
    tell(&Cluster::shared(), include_str!("stories/custom-resources.yaml"));
}

/// Node ports and default classes belong to a whole cluster, so these get their own.
#[test]
fn first_installs() {
    tell(&Cluster::private(&[]), include_str!("stories/first-installs.yaml"));
}
