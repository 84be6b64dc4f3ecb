//! What a reader can do with a plan or a rollout, and why not.

use super::params::Params;
use crate::plan::string_enum;
use crate::service::{ServiceError, Verb};
use crate::wire::{NewExecution, NewOverride};

string_enum! {
    /// The word is the last part of the address that the button posts to.
    pub enum Command {
        Approve = "approve",
        Reject = "reject",
        Execute = "execute",
        Schedule = "schedule",
        Override = "override",
        TakeOver = "take-over",
        KeepLive = "keep-live",
        Replan = "replan",
        Revert = "revert",
        Cancel = "cancel",
    }
}

pub const VERBS: [Verb; 8] = [
    Verb::Approve,
    Verb::Reject,
    Verb::Execute,
    Verb::Schedule,
    Verb::Override,
    Verb::Replan,
    Verb::Revert,
    Verb::Cancel,
];

/// For each of `VERBS`, why the reader cannot do it.
pub type Obstacles = [Option<String>; VERBS.len()];

impl Command {
    pub fn named(word: &str) -> Result<Self, ServiceError> {
        word.parse().map_err(|_| ServiceError::NotFound("there is no such page or action".to_owned()))
    }

    fn verb(self) -> Verb {
        match self {
            Self::Approve => Verb::Approve,
            Self::Reject => Verb::Reject,
            Self::Execute => Verb::Execute,
            Self::Schedule => Verb::Schedule,
            Self::Override => Verb::Override,
            Self::TakeOver | Self::KeepLive | Self::Replan => Verb::Replan,
            Self::Revert => Verb::Revert,
            Self::Cancel => Verb::Cancel,
        }
    }

    pub fn obstacle(self, obstacles: &Obstacles) -> Option<&String> {
        VERBS.iter().zip(obstacles).find(|(verb, _)| **verb == self.verb())?.1.as_ref()
    }

    pub fn takes_comment(self) -> bool {
        matches!(self, Self::Approve | Self::Reject)
    }

    pub fn takes_input(self) -> bool {
        matches!(self, Self::Schedule | Self::Override)
    }

    /// The execution that its form asks for.
    pub fn execution(self, form: &Params) -> Result<NewExecution, ServiceError> {
        let mut asked = NewExecution::default();
        match self {
            Self::Override => asked.emergency = Some(NewOverride { reason: form.get("reason").to_owned() }),
            Self::Schedule => {
                let time = format!("{}Z", form.get("notBefore")).parse::<jiff::Timestamp>();
                let time = time.map_err(|_| ServiceError::Invalid("give a date and a time to start at".to_owned()))?;
                asked.not_before = Some(time.into());
            }
            _ => {}
        }
        Ok(asked)
    }
}

pub struct Button {
    pub command: Command,
    pub label: &'static str,
    pub class: &'static str,
    pub effect: String,
    pub obstacle: Option<String>,
}

impl Button {
    pub fn new(command: Command, label: &'static str, class: &'static str, effect: &str) -> Self {
        Self { command, label, class, effect: effect.to_owned(), obstacle: None }
    }

    /// For `Schedule` and `Override`.
    pub fn timing(command: Command) -> Self {
        match command {
            Command::Override => {
                Self::new(command, "Override", "danger", "Executes now, in spite of a freeze or missing approvals.")
            }
            _ => Self::new(command, "Schedule", "", "Executes then, if it still holds, or once a freeze has ended."),
        }
    }
}

pub struct Buttons {
    /// The next step.
    pub main: Vec<Button>,
    pub others: Vec<Button>,
    pub takes_comment: bool,
}

impl Buttons {
    /// Those that take an input are shown only to someone who can use them.
    pub fn new(all: impl Iterator<Item = Button>, next: &[Command], obstacles: &Obstacles) -> Self {
        let mut all: Vec<_> =
            all.map(|it| Button { obstacle: it.command.obstacle(obstacles).cloned(), ..it }).collect();
        all.retain(|button| !button.command.takes_input() || button.obstacle.is_none());
        all.sort_by_key(|button| next.iter().position(|command| *command == button.command));
        let takes_comment = all.iter().any(|button| button.command.takes_comment() && button.obstacle.is_none());
        let (main, mut others): (Vec<_>, Vec<_>) = all.into_iter().partition(|button| next.contains(&button.command));
        others.retain(|button| !button.command.takes_comment());
        Self { main, others, takes_comment }
    }

    /// Approving and rejecting stand side by side, and need no explanation.
    pub fn is_decision(&self) -> bool {
        self.main.iter().any(|button| button.command.takes_comment())
    }

    /// Whether it awaits an approval that the reader cannot give.
    pub fn needs_someone_else(&self) -> bool {
        self.main.iter().any(|button| button.command == Command::Approve && button.obstacle.is_some())
    }
}

/// What became of the reader's last request.
#[derive(Default)]
pub struct Feedback {
    /// Why it was refused.
    pub problem: Option<String>,
    /// What was typed and has not been recorded.
    pub comment: String,
    /// The stage of a rollout that was chosen.
    pub stage: String,
}
