//! Why a command failed. A message's first line names the cause, and any further lines say what to do next.

use std::io;
use std::path::PathBuf;

use url::Url;

use crate::cluster::ConnectError;
use crate::forge::ForgeError;
use crate::manifest::ReadError;
use crate::plan::options::OptionError;
use crate::planner::PlanError;
use crate::server::ServerError;
use crate::wire::Problem;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    /// The command cannot do what it was asked to.
    #[error("{cause}\n{advice}")]
    Refused { cause: String, advice: String },
    #[error("{}:{line}: {message}", file.display())]
    Mistake { file: PathBuf, line: usize, message: String },
    #[error("cannot {task}: {source}")]
    Io { task: String, source: io::Error },
    #[error("cannot reach {url}: {cause}\n{}", advice_on_connecting(cause))]
    Unreachable { url: Url, cause: String },
    #[error("{}{}", .0.detail, advice(.0))]
    Problem(Box<Problem>),
    #[error("{url} does not answer as kubeplan does: {cause}\nCheck the address, and any proxy in between.")]
    Foreign { url: Url, cause: String },
    #[error(transparent)]
    Forge(Box<ForgeError>),
    #[error(transparent)]
    Option(#[from] OptionError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("cannot read the cluster's version and APIs, which the chart needs: {0}")]
    Capabilities(String),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Server(#[from] ServerError),
}

impl CliError {
    pub fn refused(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), advice: advice.into() }
    }

    /// The service's word for why it refused.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Problem(problem) => Some(&problem.reason),
            _ => None,
        }
    }

    /// Whether it is trouble with the service or the caller's rights, which any other request would have too.
    pub fn concerns_the_service(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Foreign { .. } => true,
            Self::Problem(problem) => {
                matches!(problem.status, 401 | 403 | 429 | 500) || problem.reason == "DatabaseUnavailable"
            }
            _ => false,
        }
    }

    /// For `map_err`. `task` completes "cannot …".
    pub fn io(task: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io { task: task.into(), source }
    }
}

impl From<ForgeError> for CliError {
    fn from(error: ForgeError) -> Self {
        Self::Forge(Box::new(error))
    }
}

fn advice(problem: &Problem) -> &'static str {
    match problem.status {
        401 => "\nSet KUBEPLAN_TOKEN to a valid token, or run `kubeplan login`.",
        403 if problem.detail.contains("someone else has to approve") => {
            "\nAn admin makes a reviewer with `kubeplan token create NAME --role approver`."
        }
        403 => "\n`kubeplan whoami` shows who you are signed in as, and your roles.",
        409 if problem.reason == "Frozen" => "\nWith --not-before now, it starts by itself when the freeze has ended.",
        500 => "\nThe service's log has the cause.",
        _ => "",
    }
}

fn advice_on_connecting(cause: &str) -> &'static str {
    match cause.contains("certificate") {
        true => "If a private authority signed the service's certificate, name it with --ca-file or KUBEPLAN_CA_FILE.",
        false => "Check the address, and that the service is running.",
    }
}
