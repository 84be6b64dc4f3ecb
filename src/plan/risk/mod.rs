//! What an approver should look at twice.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::words;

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
