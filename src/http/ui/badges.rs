//! The colour, icon and words of each state, action and risk. No colour goes without the other two.

use crate::plan::{
    Action, Decision, ExecutionState, Hook, HookTiming, Outcome, OutcomeResult, PlanState, ReadyState, RiskKind,
    Severity,
};
use crate::render::wording;
use crate::wire::{AuditEntry, ClusterInfo, Set};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Badge {
    /// A class of the style sheet.
    pub tone: &'static str,
    /// A symbol of `icons.html`.
    pub icon: &'static str,
    pub label: &'static str,
}

pub const fn badge(tone: &'static str, icon: &'static str, label: &'static str) -> Badge {
    Badge { tone, icon, label }
}

pub trait HasBadge {
    fn badge(&self) -> Badge;
}

impl HasBadge for PlanState {
    fn badge(&self) -> Badge {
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
        badge(tone, icon, wording::state(*self))
    }
}

impl HasBadge for Action {
    fn badge(&self) -> Badge {
        match self {
            Self::Create => badge("good", "plus", "Create"),
            Self::Patch => badge("change", "tilde", "Patch"),
            Self::Replace => badge("special", "swap", "Replace"),
            Self::Delete => badge("bad", "minus", "Delete"),
            Self::Unchanged => badge("plain", "equal", "Unchanged"),
            Self::Error => badge("bad", "cross", "Error"),
        }
    }
}

impl HasBadge for RiskKind {
    fn badge(&self) -> Badge {
        match self {
            Self::DataLoss | Self::Privileged | Self::WiderRbac | Self::Exposed => badge("bad", "alert", self.label()),
            Self::OverwritesManualChange | Self::ScaledToZero => badge("warn", "alert", self.label()),
            Self::PodsRestart => badge("warn", "undo", self.label()),
        }
    }
}

impl HasBadge for Severity {
    fn badge(&self) -> Badge {
        match self {
            Self::Breaking => badge("bad", "cross", "Breaking"),
            Self::Caution => badge("warn", "alert", "Caution"),
        }
    }
}

impl HasBadge for Hook {
    fn badge(&self) -> Badge {
        match self.when {
            _ if !self.runs => badge("plain", "stop", "Hook, not run"),
            Some(HookTiming::Before) => badge("special", "next", "Hook, before"),
            Some(HookTiming::After) => badge("special", "next", "Hook, after"),
            Some(HookTiming::During) | None => badge("special", "next", "Hook, during"),
        }
    }
}

impl HasBadge for Outcome {
    fn badge(&self) -> Badge {
        match self.readiness {
            Some(ReadyState::NotReady) => badge("bad", "clock", "Written, not ready"),
            Some(ReadyState::Interrupted) => badge("warn", "clock", "Written, not waited for"),
            Some(ReadyState::Ready) | None => self.result.badge(),
        }
    }
}

impl HasBadge for Decision {
    fn badge(&self) -> Badge {
        match self {
            Self::Approved => badge("good", "done", wording::decision(*self)),
            Self::Rejected => badge("bad", "cross", wording::decision(*self)),
        }
    }
}

impl HasBadge for ExecutionState {
    fn badge(&self) -> Badge {
        match self {
            Self::Queued => badge("change", "clock", "Execution queued"),
            Self::Running => badge("change", "busy", "Executing"),
            Self::Succeeded => badge("good", "done", "Execution succeeded"),
            Self::Failed => badge("bad", "cross", "Execution failed"),
            Self::Stale => badge("warn", "alert", "Execution stopped: the plan is stale"),
            Self::Cancelled => badge("plain", "stop", "Execution cancelled"),
        }
    }
}

impl HasBadge for OutcomeResult {
    fn badge(&self) -> Badge {
        match self {
            Self::Created => badge("good", "check", "Created"),
            Self::Patched => badge("good", "check", "Patched"),
            Self::Replaced => badge("good", "check", "Replaced"),
            Self::Deleted => badge("good", "check", "Deleted"),
            Self::Unchanged => badge("plain", "equal", "Unchanged"),
            Self::Failed => badge("bad", "cross", "Failed"),
            Self::Skipped => badge("plain", "stop", "Skipped"),
        }
    }
}

impl HasBadge for Set {
    fn badge(&self) -> Badge {
        match &self.drift {
            None => badge("plain", "guess", "Not checked"),
            Some(drift) if drift.skipped.is_some() => badge("warn", "stop", "Check skipped"),
            Some(drift) if drift.drifted > 0 => badge("warn", "alert", "Drifted"),
            Some(drift) if drift.errors > 0 => badge("bad", "cross", "Check failed"),
            Some(_) => badge("good", "done", "In sync"),
        }
    }
}

impl HasBadge for ClusterInfo {
    fn badge(&self) -> Badge {
        match &self.health {
            None => badge("plain", "guess", "Not checked yet"),
            Some(health) if health.healthy => badge("good", "done", "Healthy"),
            Some(_) => badge("bad", "cross", "Cannot be used"),
        }
    }
}

/// As an event in a plan's timeline.
impl HasBadge for AuditEntry {
    fn badge(&self) -> Badge {
        let named = match self.action.split_once('.').unwrap_or_default() {
            ("plan", "created") => Some(badge("plain", "plus", "Submitted")),
            ("plan", "planned") => Some(badge("plain", "tilde", "Planned")),
            ("plan", "approved") => Some(Decision::Approved.badge()),
            ("plan", "approvalCarried") => Some(badge("good", "done", "Approval carried over")),
            ("plan", state) => state.parse().ok().as_ref().map(PlanState::badge),
            ("execution", "requested") => Some(badge("change", "next", "Execution started")),
            ("execution", "scheduled") => Some(badge("change", "clock", "Execution scheduled")),
            ("execution", "overridden") => Some(badge("bad", "alert", "Emergency override")),
            ("rollout", "joined") => Some(badge("plain", "next", "Joined a rollout")),
            ("execution", "resumed") => Some(badge("change", "next", "Execution resumed")),
            ("execution", "cancelRequested") => Some(badge("plain", "stop", "Asked to stop")),
            ("execution", state) => state.parse().ok().as_ref().map(ExecutionState::badge),
            _ => None,
        };
        named.unwrap_or(badge("plain", "info", "Noted"))
    }
}
