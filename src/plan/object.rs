//! One object of a plan, as users see it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Finding, Hook, Reason, Risk, string_enum};
use crate::diff::Change;
use crate::manifest::Source;
use crate::object::ObjectRef;

string_enum! {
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

string_enum! {
    /// How an object's action and changes are known: from the API server's dry run, predicted here (a warning says
    /// why), or reused from an earlier dry run.
    pub enum Verification {
        DryRun = "dryRun",
        Predicted = "predicted",
        Reused = "reused",
    }
}

/// Why something cannot be planned or written. It never holds a masked value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    /// One UpperCamelCase word for programs, such as `Invalid`, `Forbidden` or `UnknownKind`.
    #[schema(value_type = String)]
    pub reason: Reason,
    /// For people: the object, its place, the cause, and what to do next.
    pub message: String,
    /// What is wrong, without the object, its place or the advice. Plans made by 0.1 have only the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The path of the offending field, where one is to blame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// For a `Conflict`, every field that another manager owns, as the option `ignore` takes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// What to do next, in whole sentences.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    /// The line in the object's file: of the offending field, or else of the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The source around that line. Left out for objects that hold masked values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
}

impl Failure {
    pub fn new(reason: impl Into<Reason>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), ..Self::default() }
    }

    /// What is wrong, or the whole message of a failure that does not keep that apart.
    pub fn cause(&self) -> &str {
        self.cause.as_deref().unwrap_or(&self.message)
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
    /// The step of the execution in which it is written, from 1. Null if it is not written, and in plans made by 0.1.
    #[serde(default)]
    pub stage: Option<u32>,
    #[serde(default)]
    pub hook: Option<Hook>,
    #[serde(default)]
    pub findings: Vec<Finding>,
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

impl std::iter::Sum for Summary {
    fn sum<I: Iterator<Item = Self>>(summaries: I) -> Self {
        summaries.fold(Self::default(), |sum, more| Self {
            create: sum.create + more.create,
            patch: sum.patch + more.patch,
            replace: sum.replace + more.replace,
            delete: sum.delete + more.delete,
            unchanged: sum.unchanged + more.unchanged,
            error: sum.error + more.error,
        })
    }
}
