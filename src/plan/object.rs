//! One object of a plan, as users see it.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Risk, words};
use crate::diff::Change;
use crate::manifest::{Source, group_of};

/// Names an object. In a plan, a part that a broken manifest lacks is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    /// Null for a cluster-scoped object.
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectRef {
    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// The same for every API version under which the object can be addressed.
    pub fn identity(&self) -> String {
        format!("{}/{}/{}/{}", self.group(), self.kind, self.namespace.as_deref().unwrap_or_default(), self.name)
    }
}

/// `Deployment shop/web`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

words! {
    /// What executing the plan does to an object.
    pub enum Action {
        Create = "create",
        Patch = "patch",
        Replace = "replace",
        Delete = "delete",
        Unchanged = "unchanged",
        Error = "error",
    }
}

impl Action {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Error)
    }
}

words! {
    /// How an object's action and changes are known: from the API server's dry run, predicted here (a warning says
    /// why), or reused from an earlier dry run.
    pub enum Verification {
        DryRun = "dryRun",
        Predicted = "predicted",
        Reused = "reused",
    }
}

/// Why something cannot be planned or written. It never holds a masked value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    /// One UpperCamelCase word for programs, such as `Invalid`, `Forbidden` or `UnknownKind`.
    pub reason: String,
    /// For people: the object, its place, the cause, and what to do next.
    pub message: String,
    /// The line of the offending field in the object's file, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The source around that line. Left out for objects that hold masked values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
}

impl Failure {
    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), line: None, excerpt: None }
    }
}

/// A few consecutive lines of a manifest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    pub first_line: usize,
    pub lines: Vec<String>,
}

/// What executing the plan would do to one object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanObject {
    #[serde(flatten)]
    pub object: ObjectRef,
    pub action: Action,
    pub verification: Verification,
    /// Null for an object that is pruned, which no manifest lists.
    pub source: Option<Source>,
    pub changes: Vec<Change>,
    /// The changes as a unified diff of YAML.
    pub diff: String,
    pub warnings: Vec<String>,
    pub risks: Vec<Risk>,
    pub error: Option<Failure>,
}

/// How many objects have each action.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub create: usize,
    pub patch: usize,
    pub replace: usize,
    pub delete: usize,
    pub unchanged: usize,
    pub error: usize,
}

impl Summary {
    pub fn of(actions: impl IntoIterator<Item = Action>) -> Self {
        let mut summary = Self::default();
        for action in actions {
            *match action {
                Action::Create => &mut summary.create,
                Action::Patch => &mut summary.patch,
                Action::Replace => &mut summary.replace,
                Action::Delete => &mut summary.delete,
                Action::Unchanged => &mut summary.unchanged,
                Action::Error => &mut summary.error,
            } += 1;
        }
        summary
    }

    pub fn count(&self, action: Action) -> usize {
        match action {
            Action::Create => self.create,
            Action::Patch => self.patch,
            Action::Replace => self.replace,
            Action::Delete => self.delete,
            Action::Unchanged => self.unchanged,
            Action::Error => self.error,
        }
    }

    pub fn writes(&self) -> usize {
        self.create + self.patch + self.replace + self.delete
    }

    pub fn total(&self) -> usize {
        self.writes() + self.unchanged + self.error
    }
}
