//! What a plan and an execution are, and the rules about them. No I/O.

mod string_enum;

mod execution;
pub mod finding;
mod header;
mod hold;
pub mod hook;
pub mod lifecycle;
pub mod locks;
mod object;
pub mod options;
pub mod policy;
pub mod readiness;
mod reason;
pub mod revision;
pub mod risk;
pub mod rollout;
pub mod schedule;
mod state;
mod target;
mod time;

pub use crate::object::ObjectRef;
pub use execution::{Execution, ExecutionState, Outcome, OutcomeResult, ReadyState, StaleObject, Waiting, WaitingFor};
pub use finding::{Check, Finding, Severity};
pub use header::*;
pub use hold::{Hold, HoldReason, Override};
pub use hook::{Hook, HookTiming};
pub use lifecycle::PlanEvent;
pub use object::{Action, Excerpt, Failure, PlanObject, Summary, Verification};
pub use options::PlanOptions;
pub use reason::Reason;
pub use risk::{Risk, RiskKind};
pub use state::PlanState;
pub use string_enum::UnknownWord;
pub(crate) use string_enum::string_enum;
pub use target::Target;
pub use time::{Time, parse_duration};

/// The field manager of everything that kubeplan writes.
pub const MANAGER: &str = "kubeplan";

/// The label with which a Namespace enforces a Pod Security level.
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
