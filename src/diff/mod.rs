//! What differs between two objects: field changes, unified text, and masking.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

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
