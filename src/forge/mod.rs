//! GitHub and GitLab: the CI job that this process runs in, a plan's comment, and its commit status.

pub mod actions;
mod comment;
mod http;
mod job;
mod status;

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

pub use comment::Posted;
pub use http::{cause, client_for};
pub use job::{Job, variable};

use crate::auth::CiKind;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("there is no token for GitHub\nSet GITHUB_TOKEN: in a workflow, to ${{{{ github.token }}}}.")]
    NoGithubToken,
    #[error(
        "there is no token for GitLab, and CI_JOB_TOKEN can write neither notes nor statuses\n\
         Set GITLAB_TOKEN to a project access token with the api scope and the Developer role."
    )]
    NoGitlabToken,
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: Url, cause: String },
    #[error("{call} was answered with {status}: {message}{advice}")]
    Refused { call: String, status: StatusCode, message: String, advice: &'static str },
    #[error("{call} is rate-limited for another {}\nRun the command again after that.", humantime::format_duration(*wait))]
    RateLimited { call: String, wait: std::time::Duration },
    #[error("the reply to {call} cannot be used: {cause}")]
    Unreadable { call: String, cause: String },
}

impl ForgeError {
    /// Whether the token is missing or may not write, which is to be expected on a pull request from a fork.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::NoGithubToken | Self::NoGitlabToken) || self.status() == Some(StatusCode::FORBIDDEN)
    }

    fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether another try may succeed. The call that failed may have taken effect.
    fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || self.status().is_some_and(|status| status.is_server_error())
    }
}

/// One repository on one forge.
pub struct Forge {
    kind: CiKind,
    api: Url,
    repository: String,
    token: String,
    client: reqwest::Client,
    /// Tells the user why nothing happens for a while.
    announce: fn(&str),
}

impl Forge {
    /// `repository` is `owner/name`, or a GitLab project's path. The token comes from the environment.
    pub fn new(kind: CiKind, api: Url, repository: &str, announce: fn(&str)) -> Result<Self, ForgeError> {
        let token = match kind {
            CiKind::Github => variable("GITHUB_TOKEN").or(variable("GH_TOKEN")).ok_or(ForgeError::NoGithubToken)?,
            CiKind::Gitlab => variable("GITLAB_TOKEN")
                .filter(|token| Some(token) != variable("CI_JOB_TOKEN").as_ref())
                .ok_or(ForgeError::NoGitlabToken)?,
        };
        let client = client_for(&api).timeout(http::DEADLINE).build();
        let client = client.map_err(|error| ForgeError::Unreachable { url: api.clone(), cause: cause(error) })?;
        Ok(Self { kind, api, repository: repository.to_owned(), token, client, announce })
    }

    /// The merged pull request that brought this commit.
    pub async fn merged_by(&self, commit: &str) -> Result<Option<String>, ForgeError> {
        #[derive(Deserialize)]
        struct PullRequest {
            #[serde(alias = "iid")]
            number: u64,
            merged_at: Option<String>,
            state: String,
        }
        let url = match self.kind {
            CiKind::Github => self.repository_url(&["commits", commit, "pulls"]),
            CiKind::Gitlab => self.repository_url(&["repository", "commits", commit, "merge_requests"]),
        };
        let found: Vec<PullRequest> = self.call(Method::GET, url, None).await?.json()?;
        let merged = found.into_iter().filter(|each| each.merged_at.is_some() || each.state == "merged");
        Ok(merged.max_by(|one, other| one.merged_at.cmp(&other.merged_at)).map(|each| each.number.to_string()))
    }

    fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.api.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    fn repository_url(&self, rest: &[&str]) -> Url {
        let rest = rest.iter().copied();
        match self.kind {
            CiKind::Github => self.url(["repos"].into_iter().chain(self.repository.splitn(2, '/')).chain(rest)),
            CiKind::Gitlab => self.url(["projects", &self.repository].into_iter().chain(rest)),
        }
    }
}
