//! The options of a plan, and those that an annotation can set for one object.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::words;

/// The options that a plan was made with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanOptions {
    pub cluster: Option<String>,
    pub namespace: Option<String>,
    pub title: Option<String>,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    pub commit: Option<String>,
    pub validation: Validation,
    pub continue_on_error: bool,
    pub order: Order,
    pub set: Option<String>,
    pub prune: bool,
    /// Confirms that pruning with no manifests is meant to delete every member of the set.
    pub allow_empty: bool,
    pub reuse: bool,
}

words! {
    /// What an unknown field leads to.
    #[derive(Default)]
    pub enum Validation {
        #[default]
        Strict = "strict",
        Warn = "warn",
        Ignore = "ignore",
    }
}

words! {
    /// How a plan lists its objects. Execution always follows dependencies.
    #[derive(Default)]
    pub enum Order {
        #[default]
        Dependency = "dependency",
        Alphabetical = "alphabetical",
    }
}
