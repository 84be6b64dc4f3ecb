//! What keeps an approved plan from running, and the way past that in an emergency.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Time, string_enum};

string_enum! {
    pub enum HoldReason {
        Stage = "stage",
        Promotion = "promotion",
        Freeze = "freeze",
    }
}

/// Something besides approvals that an execution has to wait for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Hold {
    /// `stage` (of its rollout), `promotion` or `freeze`. Later releases may add more.
    #[schema(value_type = String)]
    pub reason: HoldReason,
    /// Of the stage, the rule or the freeze.
    pub name: String,
    pub message: String,
    /// When a freeze begins, which may be in the future.
    pub from: Option<Time>,
    pub until: Option<Time>,
}

impl Hold {
    pub fn new(reason: HoldReason, name: &str, message: String) -> Self {
        Self { reason, name: name.to_owned(), message, from: None, until: None }
    }

    pub fn is_in_force(&self, now: Time) -> bool {
        self.from.is_none_or(|from| from <= now)
    }
}

/// Someone's word that an execution is an emergency, and so waits for neither a freeze nor approvals.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Override {
    pub by: String,
    pub reason: String,
    pub at: Time,
}
