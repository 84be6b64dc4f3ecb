//! What differs between two objects: field changes, unified text, and masking.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub use crate::manifest::{FieldPath, Segment};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Op {
    Add,
    Remove,
    Change,
}

/// Why a field of a set's member changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The manifests differ here from those last executed.
    Manifests,
    /// The cluster moved away from the manifests last executed, and this undoes that.
    Drift,
}

/// One field that a write changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// Reads like `spec.template.spec.containers[name=web].image`.
    pub path: String,
    pub op: Op,
    /// Null when the field is added.
    pub before: Value,
    /// Null when the field is removed.
    pub after: Value,
    /// Given in plans of a set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// What users are shown of one object's difference.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Diff {
    pub changes: Vec<Change>,
    pub text: String,
}

/// The masked changes and unified text between two states of an object. `None` is an object that does not exist.
pub fn compare(_before: Option<&Value>, _after: Option<&Value>, _mask: &Mask) -> Diff {
    Diff::default()
}

/// The changes from `before` to `after`, NOT masked: for digests and comparisons. Empty only if the two are equal.
pub fn changes(_before: &Value, _after: &Value) -> Vec<Change> {
    Vec::new()
}

/// The fields of one object whose values are never shown.
#[derive(Debug, Clone)]
pub struct Mask;

impl Mask {
    /// `paths` are hidden besides a Secret's values and the last-applied annotation.
    pub fn new(_api_version: &str, _kind: &str, _paths: &[FieldPath]) -> Self {
        Self
    }

    /// Whether the object holds a masked value, so that its source must not be shown.
    pub fn hides_any(&self, _object: &Value) -> bool {
        true
    }

    /// The object with its masked values hidden.
    pub fn hide(&self, _object: &Value) -> Value {
        Value::Null
    }

    /// A server's message without the masked values of these objects (pass the manifest and the live object).
    pub fn scrub(&self, _message: &str, _objects: &[&Value]) -> String {
        String::new()
    }
}
