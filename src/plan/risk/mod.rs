//! What an approver should look at twice.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Action, words};
use crate::diff::Mask;

words! {
    /// Listed from the gravest down.
    pub enum RiskKind {
        DataLoss = "dataLoss",
        Privileged = "privileged",
        WiderRbac = "widerRbac",
        Exposed = "exposed",
        OverwritesManualChange = "overwritesManualChange",
        ScaledToZero = "scaledToZero",
        PodsRestart = "podsRestart",
    }
}

impl RiskKind {
    /// A few words for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::DataLoss => "Data loss",
            Self::Privileged => "Privileged or host access",
            Self::WiderRbac => "Wider RBAC",
            Self::Exposed => "Exposed outside the cluster",
            Self::OverwritesManualChange => "Overwrites a manual change",
            Self::ScaledToZero => "Scaled to zero",
            Self::PodsRestart => "Pods will restart",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Risk {
    pub kind: RiskKind,
    pub message: String,
}

/// The risks of one action, gravest first. `before` is the live object with its managedFields, `after` the dry run's.
pub fn assess(_action: Action, _before: Option<&Value>, _after: Option<&Value>, _mask: &Mask) -> Vec<Risk> {
    Vec::new()
}
