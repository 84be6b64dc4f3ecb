//! Where a plan writes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::PlanHeader;

/// A cluster, a namespace and a set (or none). Plans supersede each other, and are looked up, only within one target.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    pub cluster: String,
    /// The namespace for objects that name none, which also holds the set's record.
    pub namespace: String,
    pub set: Option<String>,
}

impl PlanHeader {
    pub fn target(&self) -> Target {
        Target { cluster: self.cluster.clone(), namespace: self.namespace.clone(), set: self.set.clone() }
    }
}

/// `cluster/namespace`, or `cluster/namespace/set`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.namespace)?;
        match &self.set {
            Some(set) => write!(f, "/{set}"),
            None => Ok(()),
        }
    }
}
