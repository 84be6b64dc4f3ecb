//! Reads manifests as kubectl does, keeping where each object came from.

mod path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub use path::{FieldPath, ItemKey, PathError, Segment, scalar_text};

/// The most text that one set may hold, after gzip is undone.
pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_OBJECTS: usize = 20_000;

/// One file as it was sent.
#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub bytes: bytes::Bytes,
}

/// Where an object starts. Documents and lines count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub file: String,
    pub document: usize,
    pub line: usize,
}

/// One object of the input. Lists are unwrapped, and what a server adds to an export is taken off.
#[derive(Debug, Clone)]
pub struct Manifest {
    pub source: Source,
    /// Always a map. Without a `problem` it has an apiVersion, a kind, and a name or generateName.
    pub value: Value,
    pub warnings: Vec<String>,
    /// Why this is no valid object. It quotes no value and does not repeat the source.
    pub problem: Option<String>,
}

impl Manifest {
    /// A manifest that was not read from text.
    pub fn new(source: Source, value: Value) -> Self {
        Self { source, value, warnings: Vec::new(), problem: None }
    }

    /// Empty if absent, as are `kind` and `name`.
    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// The line of a field, spelled as the API server or a change spells it; of its nearest parent if it is absent.
    pub fn line_of(&self, _field: &str) -> Option<usize> {
        None
    }

    /// The number of the first line, and the object's own lines around `line`. Not for an object with masked values.
    pub fn excerpt(&self, _line: usize) -> Option<(usize, Vec<String>)> {
        None
    }
}

/// Why the input as a whole cannot be read. It never quotes a value.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the reader is not built yet")]
pub struct ReadError;

impl ReadError {
    pub fn place(&self) -> Option<Source> {
        None
    }

    pub fn is_too_large(&self) -> bool {
        false
    }
}

/// Reads every object of the inputs, in the order given.
pub fn read(_inputs: &[Input]) -> Result<Vec<Manifest>, ReadError> {
    Err(ReadError)
}

/// Objects of one stage depend only on earlier stages, so they can be written at once. Deletes go in reverse.
pub fn stage(_api_version: &str, _kind: &str) -> u8 {
    0
}

/// Sorts by stage if `by_dependency`, then by namespace, name and kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey(u8, [String; 4]);

impl SortKey {
    pub fn new(by_dependency: bool, api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let stage = if by_dependency { stage(api_version, kind) } else { 0 };
        Self(stage, [namespace.unwrap_or_default(), name, kind, api_version].map(str::to_owned))
    }
}

/// Suffixes the name of each ConfigMap and Secret whose index is `wanted` with kubectl's hash of its content, and makes
/// the references to it within the set follow.
pub fn append_hashes(_manifests: &mut [Manifest], _default_namespace: &str, _wanted: impl Fn(usize) -> bool) {}

/// The set as one YAML stream that is the same for any order of the input. Secret values are not masked.
pub fn render(_manifests: &[Manifest], _by_dependency: bool) -> String {
    String::new()
}

/// YAML that kubectl and `read` take for the same value.
pub fn to_yaml(value: &Value) -> String {
    value.to_string()
}
