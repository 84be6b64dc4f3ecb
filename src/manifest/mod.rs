//! Reads manifests as kubectl does, keeping where each object came from.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
