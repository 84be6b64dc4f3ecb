//! The colour, icon and words of each state, action and risk. No colour goes without the other two.

use crate::plan::{Action, Decision, ExecutionState, OutcomeResult, PlanState, RiskKind};
use crate::render::wording;
use crate::wire::{AuditEntry, Set};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Look {
    /// A class of the style sheet.
    pub tone: &'static str,
    /// A symbol of `icons.html`.
    pub icon: &'static str,
    pub label: &'static str,
}

pub const fn look(tone: &'static str, icon: &'static str, label: &'static str) -> Look {
    Look { tone, icon, label }
}

pub trait Looks {
    fn look(&self) -> Look;
}

impl Looks for PlanState {
    fn look(&self) -> Look {
        let (tone, icon) = match self {
            Self::Planning | Self::Executing => ("change", "busy"),
            Self::Pending => ("warn", "clock"),
            Self::Approved => ("change", "check"),
            Self::Succeeded => ("good", "done"),
            Self::Invalid | Self::Failed | Self::Rejected => ("bad", "cross"),
            Self::Stale => ("warn", "alert"),
            Self::Empty => ("plain", "equal"),
            Self::Cancelled | Self::Expired => ("plain", "stop"),
            Self::Superseded => ("plain", "next"),
        };
        look(tone, icon, wording::state(*self))
    }
}

impl Looks for Action {
    fn look(&self) -> Look {
        match self {
            Self::Create => look("good", "plus", "Create"),
            Self::Patch => look("change", "tilde", "Patch"),
            Self::Replace => look("special", "swap", "Replace"),
            Self::Delete => look("bad", "minus", "Delete"),
            Self::Unchanged => look("plain", "equal", "Unchanged"),
            Self::Error => look("bad", "cross", "Error"),
        }
    }
}

impl Looks for RiskKind {
    fn look(&self) -> Look {
        match self {
            Self::DataLoss | Self::Privileged | Self::WiderRbac | Self::Exposed => look("bad", "alert", self.label()),
            Self::OverwritesManualChange | Self::ScaledToZero => look("warn", "alert", self.label()),
            Self::PodsRestart => look("warn", "undo", self.label()),
        }
    }
}

impl Looks for Decision {
    fn look(&self) -> Look {
        match self {
            Self::Approved => look("good", "done", wording::decision(*self)),
            Self::Rejected => look("bad", "cross", wording::decision(*self)),
        }
    }
}

impl Looks for ExecutionState {
    fn look(&self) -> Look {
        match self {
            Self::Queued => look("change", "clock", "Execution queued"),
            Self::Running => look("change", "busy", "Executing"),
            Self::Succeeded => look("good", "done", "Execution succeeded"),
            Self::Failed => look("bad", "cross", "Execution failed"),
            Self::Stale => look("warn", "alert", "Execution stopped: the plan is stale"),
            Self::Cancelled => look("plain", "stop", "Execution cancelled"),
        }
    }
}

impl Looks for OutcomeResult {
    fn look(&self) -> Look {
        match self {
            Self::Created => look("good", "check", "Created"),
            Self::Patched => look("good", "check", "Patched"),
            Self::Replaced => look("good", "check", "Replaced"),
            Self::Deleted => look("good", "check", "Deleted"),
            Self::Unchanged => look("plain", "equal", "Unchanged"),
            Self::Failed => look("bad", "cross", "Failed"),
            Self::Skipped => look("plain", "stop", "Skipped"),
        }
    }
}

impl Looks for Set {
    fn look(&self) -> Look {
        match &self.drift {
            None => look("plain", "guess", "Not checked"),
            Some(drift) if drift.drifted > 0 => look("warn", "alert", "Drifted"),
            Some(drift) if drift.errors > 0 => look("bad", "cross", "Check failed"),
            Some(_) => look("good", "done", "In sync"),
        }
    }
}

/// As an event in a plan's timeline.
impl Looks for AuditEntry {
    fn look(&self) -> Look {
        let named = match self.action.split_once('.').unwrap_or_default() {
            ("plan", "created") => Some(look("plain", "plus", "Submitted")),
            ("plan", "planned") => Some(look("plain", "tilde", "Planned")),
            ("plan", "approved") => Some(Decision::Approved.look()),
            ("plan", state) => state.parse().ok().as_ref().map(PlanState::look),
            ("execution", "requested") => Some(look("change", "next", "Execution started")),
            ("execution", "resumed") => Some(look("change", "next", "Execution resumed")),
            ("execution", "cancelRequested") => Some(look("plain", "stop", "Asked to stop")),
            ("execution", state) => state.parse().ok().as_ref().map(ExecutionState::look),
            _ => None,
        };
        named.unwrap_or(look("plain", "info", "Noted"))
    }
}
