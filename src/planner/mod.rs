//! Works out what writing a set of manifests would do, without writing anything.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::manifest::Manifest;
use crate::plan::{PlanObject, PlanOptions};

/// Whether the author may plan objects of a namespace. `None` stands for cluster-scoped objects.
pub type Scope = Arc<dyn Fn(Option<&str>) -> bool + Send + Sync>;

/// What to plan.
pub struct Request {
    pub cluster: Cluster,
    pub options: PlanOptions,
    pub manifests: Vec<Manifest>,
    pub digest_key: [u8; 32],
    /// Plans as another field manager. Such a plan is only for reading.
    pub field_manager: Option<String>,
    pub scope: Scope,
    /// The manifests that the set last executed, which tell drift from intended changes.
    pub baseline: Option<Vec<Manifest>>,
    /// Counts the objects that are worked out.
    pub progress: Arc<AtomicUsize>,
}

pub struct Planned {
    pub objects: Vec<PlanObject>,
    /// `steps[i]` belongs to `objects[i]`.
    pub steps: Vec<Step>,
    pub digest: String,
    pub warnings: Vec<String>,
}

/// What the executor needs to know about one object. It is stored, and may hold Secret values.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Step {}

/// Why there is no plan at all. What is wrong with one object is that object's error.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{object} is outside the namespaces that you may plan for")]
    OutOfScope { object: String },
    /// The request cannot be planned as it stands, such as an unconfirmed prune of a whole set.
    #[error("{0}")]
    Refused(String),
    /// The cluster did not give what the whole plan depends on.
    #[error("{0}")]
    Unavailable(String),
}

/// Dropping the future cancels the work.
pub async fn plan(_request: Request) -> Result<Planned, PlanError> {
    Err(PlanError::Unavailable("the planner is not built".into()))
}
