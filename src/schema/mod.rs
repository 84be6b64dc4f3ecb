//! What the API server will make of a custom resource, worked out from its definition alone.
//!
//! A resource whose definition arrives in the same plan cannot be dry-run. [`Version::admit`] takes the server's
//! steps in the server's order: prune, default, validate against the OpenAPI schema, run the CEL rules.

mod crd;
mod node;

use std::fmt;

use serde_json::Value;

pub use crd::{Crd, CrdError, Version};
pub use node::{Merging, Shape};

/// The server's answer to a write, as predicted.
#[derive(Debug, Clone, Default)]
pub struct Admission {
    /// The object as it would be stored: pruned and defaulted, without the metadata that the server allocates.
    pub object: Value,
    /// Paths of the fields that were pruned because the schema does not declare them, such as `spec.rules[0].bogus`.
    pub unknown_fields: Vec<String>,
    /// Why the server would refuse the write. Empty if it would accept it.
    pub violations: Vec<Violation>,
    /// Checks that could not be made here. The server makes them at execution.
    pub warnings: Vec<String>,
}

/// One cause of a refusal, like an entry of a `Status`'s `details.causes`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    /// Such as `spec.rules[0].port` or `spec.limits[cpu]`. Empty for the object as a whole.
    pub field: String,
    /// Such as `Required value` or `Invalid value: "x": must be lower case`. May quote the field's value.
    pub message: String,
    /// The cause is a rule that compares with the live object, so the same object may be valid as a new one.
    pub transition: bool,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.field, self.message) }
    }
}
