//! What a CI system's environment says about the job that this process runs in.

use serde_json::Value;

use super::ForgeKind;

/// An environment variable. CI systems pass an unset input as an empty one.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[derive(Debug, Clone)]
pub struct Job {
    pub kind: ForgeKind,
    pub api: Option<String>,
    pub repository: Option<String>,
    pub pull_request: Option<String>,
    pub title: Option<String>,
    /// What the job checked out: on a pull request, often a trial merge.
    pub commit: Option<String>,
    /// The tip of the pull request's branch. Without a pull request, `commit`.
    pub head: Option<String>,
    /// The commit that the pull request starts from. Without a pull request, the branch's tip before the push.
    pub base: Option<String>,
    /// The id of the workflow run or the pipeline. A later push has a higher one.
    pub run: Option<u64>,
    /// The job is denied secrets and the right to write: it runs for a fork, or for Dependabot.
    pub untrusted: bool,
    pub phase: Phase,
}

/// How far the job's pull request has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Review,
    /// In GitHub's merge queue.
    Queued,
    /// Only the command can tell: the job executes the pull request's plan.
    Merged,
}

pub(super) fn is_on_gitea() -> bool {
    variable("GITEA_ACTIONS").or(variable("FORGEJO_ACTIONS")).is_some()
}

/// A merge queue's branch is named `gh-readonly-queue/BASE/pr-NUMBER-SHA`.
fn queued_pull_request(branch: &str) -> Option<u64> {
    branch.rsplit('/').next()?.strip_prefix("pr-")?.split('-').next()?.parse().ok()
}

impl Job {
    pub fn detect() -> Option<Self> {
        if is_on_gitea() {
            Some(Self::actions(ForgeKind::Gitea))
        } else if variable("GITHUB_ACTIONS").is_some() {
            Some(Self::actions(ForgeKind::Github))
        } else {
            variable("GITLAB_CI").map(|_| Self::gitlab())
        }
    }

    /// The runners of Gitea and Forgejo imitate GitHub's.
    fn actions(kind: ForgeKind) -> Self {
        let event = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let event: Value = serde_json::from_slice(&event).unwrap_or_default();
        let pull_request = &event["pull_request"];
        // A comment on a pull request arrives as a comment on an issue.
        let commented = Some(&event["issue"]).filter(|issue| issue["pull_request"].is_object());
        let subject = commented.unwrap_or(pull_request);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let repository = |side: &str| &pull_request[side]["repo"]["full_name"];
        let queued = event["merge_group"]["head_ref"].as_str().and_then(queued_pull_request);
        Self {
            kind,
            api: variable("GITHUB_API_URL"),
            repository: variable("GITHUB_REPOSITORY"),
            pull_request: subject["number"].as_u64().or(queued).map(|number| number.to_string()),
            title: text(&subject["title"]),
            commit: variable("GITHUB_SHA"),
            // Such a comment's job runs on the default branch, and its event does not name the pull request's head.
            head: text(&pull_request["head"]["sha"]).or(variable("GITHUB_SHA").filter(|_| commented.is_none())),
            base: [&pull_request["base"]["sha"], &event["merge_group"]["base_sha"], &event["before"]]
                .into_iter()
                .find_map(text),
            run: variable("GITHUB_RUN_ID").and_then(|id| id.parse().ok()),
            untrusted: repository("head") != repository("base")
                || variable("GITHUB_ACTOR").is_some_and(|actor| actor == "dependabot[bot]"),
            phase: if queued.is_some() { Phase::Queued } else { Phase::Review },
        }
    }

    fn gitlab() -> Self {
        let target = variable("CI_MERGE_REQUEST_PROJECT_PATH");
        Self {
            kind: ForgeKind::Gitlab,
            api: variable("CI_API_V4_URL"),
            untrusted: target.is_some() && target != variable("CI_PROJECT_PATH"),
            repository: target.or(variable("CI_PROJECT_PATH")),
            pull_request: variable("CI_MERGE_REQUEST_IID"),
            title: variable("CI_MERGE_REQUEST_TITLE"),
            commit: variable("CI_COMMIT_SHA"),
            head: variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or(variable("CI_COMMIT_SHA")),
            base: variable("CI_MERGE_REQUEST_DIFF_BASE_SHA").or(variable("CI_COMMIT_BEFORE_SHA")),
            run: variable("CI_PIPELINE_ID").and_then(|id| id.parse().ok()),
            phase: Phase::Review,
        }
    }
}
