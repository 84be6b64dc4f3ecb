//! Takes off a manifest what an API server put there, so that `kubectl get -o yaml` output applies anywhere.

use serde_json::Value;

/// Client-side `kubectl apply` keeps the whole manifest here, a Secret's values included.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const SERVER_METADATA: &[&str] = &[
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

const CONTROLLER_ANNOTATIONS: &[&str] = &[
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
];

const JOB_LABELS: &[&str] = &["controller-uid", "batch.kubernetes.io/controller-uid"];

/// Gives a warning if something went that the author may have meant.
pub fn strip(object: &mut Value) -> Option<String> {
    let metadata = &object["metadata"];
    let is_export = ["uid", "resourceVersion", "creationTimestamp"]
        .iter()
        .any(|key| metadata[key].as_str().is_some_and(|text| !text.is_empty()));
    let last_applied: Value =
        metadata["annotations"][LAST_APPLIED].as_str().and_then(|json| json.parse().ok()).unwrap_or_default();
    remove(object, "", "metadata", SERVER_METADATA);
    remove(object, "/metadata", "annotations", &[LAST_APPLIED]);
    if !is_export {
        return None;
    }
    // Only in an export: a custom resource without the status subresource stores the status that it is given.
    object.as_object_mut()?.remove("status");
    remove(object, "/metadata", "annotations", CONTROLLER_ANNOTATIONS);
    match (object["apiVersion"].as_str()?, object["kind"].as_str()?) {
        ("batch/v1", "Job") if object["spec"]["manualSelector"] != true => {
            remove(object, "", "spec", &["selector"]);
            remove(object, "/metadata", "labels", JOB_LABELS);
            remove(object, "/spec/template/metadata", "labels", JOB_LABELS);
        }
        ("v1", "PersistentVolume") => remove(object, "/spec", "claimRef", &["uid", "resourceVersion"]),
        ("v1", "Service") => {
            let address = &object["spec"]["clusterIP"];
            if address.is_string() && address != "None" && *address != last_applied["spec"]["clusterIP"] {
                remove(object, "", "spec", &["clusterIP", "clusterIPs"]);
                return Some(
                    "this is an export, so spec.clusterIP is left to the cluster; to ask for that address, remove uid, \
                     resourceVersion and creationTimestamp from its metadata"
                        .to_owned(),
                );
            }
        }
        _ => {}
    }
    None
}

/// Removes keys from the map `name` of `parent`, and that map too if nothing else is in it.
fn remove(object: &mut Value, parent: &str, name: &str, keys: &[&str]) {
    if let Some(Value::Object(parent)) = object.pointer_mut(parent)
        && let Some(Value::Object(map)) = parent.get_mut(name)
        && keys.iter().filter_map(|key| map.remove(*key)).count() > 0
        && map.is_empty()
    {
        parent.remove(name);
    }
}
