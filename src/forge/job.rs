//! What a CI system's environment says about the job that this process runs in.

use serde_json::Value;

use crate::auth::CiKind;

/// An environment variable. CI systems pass an unset input as an empty one.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[derive(Debug, Clone)]
pub struct Job {
    pub kind: CiKind,
    pub api: Option<String>,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    pub title: Option<String>,
    /// What the job checked out: on a pull request, often a trial merge.
    pub commit: Option<String>,
    /// The tip of the pull request's branch. Without a pull request, `commit`.
    pub head: Option<String>,
    pub pipeline: Option<u64>,
    /// The job is denied secrets and the right to write: it runs for a fork, or for Dependabot.
    pub untrusted: bool,
    /// The job executes a pull request's plan after its merge. Only the command can tell.
    pub merged: bool,
}

impl Job {
    pub fn detect() -> Option<Self> {
        if variable("GITHUB_ACTIONS").is_some() {
            Some(Self::github())
        } else {
            variable("GITLAB_CI").map(|_| Self::gitlab())
        }
    }

    fn github() -> Self {
        let event = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let event: Value = serde_json::from_slice(&event).unwrap_or_default();
        let pull_request = &event["pull_request"];
        // A comment on a pull request arrives as a comment on an issue.
        let commented = Some(&event["issue"]).filter(|issue| issue["pull_request"].is_object());
        let subject = commented.unwrap_or(pull_request);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let repository = |side: &str| &pull_request[side]["repo"]["full_name"];
        Self {
            kind: CiKind::Github,
            api: variable("GITHUB_API_URL"),
            repository: variable("GITHUB_REPOSITORY"),
            pull_request: subject["number"].as_u64().map(|number| number.to_string()),
            title: text(&subject["title"]),
            commit: variable("GITHUB_SHA"),
            // Such a comment's job runs on the default branch, and its event does not name the pull request's head.
            head: text(&pull_request["head"]["sha"]).or(variable("GITHUB_SHA").filter(|_| commented.is_none())),
            pipeline: None,
            untrusted: repository("head") != repository("base")
                || variable("GITHUB_ACTOR").is_some_and(|actor| actor == "dependabot[bot]"),
            merged: false,
        }
    }

    fn gitlab() -> Self {
        let target = variable("CI_MERGE_REQUEST_PROJECT_PATH");
        Self {
            kind: CiKind::Gitlab,
            api: variable("CI_API_V4_URL"),
            untrusted: target.is_some() && target != variable("CI_PROJECT_PATH"),
            repository: target.or(variable("CI_PROJECT_PATH")),
            pull_request: variable("CI_MERGE_REQUEST_IID"),
            title: variable("CI_MERGE_REQUEST_TITLE"),
            commit: variable("CI_COMMIT_SHA"),
            head: variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or(variable("CI_COMMIT_SHA")),
            pipeline: variable("CI_PIPELINE_ID").and_then(|id| id.parse().ok()),
            merged: false,
        }
    }
}
