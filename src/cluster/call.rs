//! Requests and replies, without I/O.

use std::fmt::Write;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ApiError, Live};
use crate::manifest::group_of;
use crate::plan::ObjectRef;

/// A kind, as one version of the API serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Whether `status` is a subresource, which a write of the object leaves alone.
    pub has_status: bool,
}

impl Resource {
    /// A namespaced kind of the core group.
    pub fn core(kind: &str, plural: &str) -> Self {
        Self { api_version: "v1".into(), kind: kind.into(), plural: plural.into(), namespaced: true, has_status: false }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    pub fn is_definition(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub(super) fn path(&self, namespace: Option<&str>) -> String {
        let mut path = version_path(&self.api_version);
        if let Some(namespace) = namespace {
            path.push_str("/namespaces");
            push_segment(&mut path, namespace);
        }
        push_segment(&mut path, &self.plural);
        path
    }
}

/// The address of one object.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: String,
}

impl Target {
    pub fn object_ref(&self) -> ObjectRef {
        let Resource { api_version, kind, .. } = self.resource.clone();
        ObjectRef { api_version, kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }

    fn path(&self) -> String {
        let mut path = self.resource.path(self.namespace.as_deref());
        push_segment(&mut path, &self.name);
        path
    }
}

pub(super) fn version_path(api_version: &str) -> String {
    let mut path = String::from(if api_version.contains('/') { "/apis" } else { "/api" });
    api_version.splitn(2, '/').for_each(|segment| push_segment(&mut path, segment));
    path
}

/// Names come from manifests, and none may reach another path than its own.
pub(super) fn push_segment(path: &mut String, segment: &str) {
    path.push('/');
    push_escaped(path, if matches!(segment, "" | "." | "..") { "%" } else { segment });
}

fn push_escaped(url: &mut String, text: &str) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~:".contains(&byte) {
            url.push(char::from(byte));
        } else {
            let _ = write!(url, "%{byte:02X}");
        }
    }
}

/// The ways to write an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Apply { force: bool },
    StrategicPatch,
    MergePatch,
    Create,
    Update,
    Delete,
}

/// One request.
#[derive(Clone)]
pub struct Call {
    pub(super) method: http::Method,
    pub(super) url: String,
    pub(super) content_type: &'static str,
    pub(super) body: Bytes,
    /// The verb in metrics.
    pub(super) label: &'static str,
}

impl Call {
    pub(super) fn read(label: &'static str, url: String) -> Self {
        Self { method: http::Method::GET, url, content_type: "", body: Bytes::new(), label }
    }

    pub fn get(target: &Target) -> Self {
        Self::read("get", target.path())
    }

    pub fn list(resource: &Resource, namespace: Option<&str>) -> Self {
        Self::read("list", resource.path(namespace))
    }

    /// A delete's options belong in `body`, `dryRun` too: the server ignores the query once there is a body.
    pub fn write(verb: Verb, target: &Target, body: Bytes) -> Self {
        use http::Method;
        let (method, content_type, label) = match verb {
            Verb::Apply { .. } => (Method::PATCH, "application/apply-patch+yaml", "apply"),
            Verb::StrategicPatch => (Method::PATCH, "application/strategic-merge-patch+json", "patch"),
            Verb::MergePatch => (Method::PATCH, "application/merge-patch+json", "patch"),
            Verb::Create => (Method::POST, "application/json", "create"),
            Verb::Update => (Method::PUT, "application/json", "update"),
            Verb::Delete => (Method::DELETE, "application/json", "delete"),
        };
        let url = if verb == Verb::Create { target.resource.path(target.namespace.as_deref()) } else { target.path() };
        let call = Self { method, url, content_type, body, label };
        if verb == (Verb::Apply { force: true }) { call.with("force", "true") } else { call }
    }

    /// The same write, with nothing stored.
    pub fn dry(mut self) -> Self {
        if self.method == http::Method::DELETE {
            self.body = Bytes::from_static(br#"{"dryRun":["All"],"propagationPolicy":"Background"}"#);
        }
        self.label = "dryRun";
        self.with("dryRun", "All")
    }

    /// Adds a query parameter.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        self.url.push_str(name);
        self.url.push('=');
        push_escaped(&mut self.url, value);
        self
    }
}

/// A successful reply.
pub struct Reply {
    pub code: u16,
    pub body: Bytes,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn value(&self) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.body).ok().filter(Value::is_object).ok_or_else(ApiError::unreadable)
    }

    pub fn live(&self) -> Result<Live, ApiError> {
        Live::new(self.body.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(namespace: &str, name: &str) -> Target {
        Target { resource: Resource::core("Pod", "pods"), namespace: Some(namespace.into()), name: name.into() }
    }

    #[test]
    fn a_name_stays_within_its_segment() {
        assert_eq!(Call::get(&target("a", "b/exec?x")).url, "/api/v1/namespaces/a/pods/b%2Fexec%3Fx");
        assert_eq!(Call::get(&target("..", "")).url, "/api/v1/namespaces/%25/pods/%25");
    }

    #[test]
    fn a_dry_delete_says_so_in_its_body() {
        let call = Call::write(Verb::Delete, &target("a", "b"), Bytes::from_static(b"{}")).dry();
        assert_eq!(serde_json::from_slice::<Value>(&call.body).unwrap()["dryRun"][0], "All");
    }
}
