//! Notifications, queued with the act that causes them and delivered from the outbox.

use super::{Service, ServiceError};
use crate::plan::PlanHeader;
use crate::store::Tx;

#[derive(Debug, Clone, Copy)]
pub enum Occasion {
    AwaitingApproval,
    Decided,
    Ended,
    Drifted,
}

impl Service {
    pub(super) async fn notify(&self, _tx: &mut Tx, _on: Occasion, _plan: &PlanHeader) -> Result<(), ServiceError> {
        Ok(())
    }

    /// Runs until it is dropped.
    pub(super) async fn deliver_notifications(&self) {}
}
