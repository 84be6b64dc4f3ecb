//! A repository with a pull request, a service, and the environments of its CI jobs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Checkout;
use super::forge::{Forge, Kind, MERGE, PULL_REQUEST, REPOSITORY, WRITER};
use crate::harness::*;
use crate::identity::Provider;

pub const FIRST: &str = "1111111111111111111111111111111111111111";
pub const SECOND: &str = "2222222222222222222222222222222222222222";
/// What GitHub checks out for a pull request.
const TRIAL_MERGE: &str = "9999999999999999999999999999999999999999";

pub struct Ci {
    pub namespace: Namespace,
    pub server: Server,
    provider: Provider,
    pub forge: Forge,
    pub checkout: Checkout,
    /// The runner's own files.
    pub runner: Checkout,
}

/// A job's environment.
#[derive(Clone)]
pub struct Job {
    pub env: BTreeMap<String, String>,
    dir: std::path::PathBuf,
}

impl Job {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn of(&self, run: Run) -> Run {
        self.env.iter().fold(run.dir(&self.dir), |run, (name, value)| run.env(name, value))
    }

    /// Runs kubeplan with these words.
    pub fn run(&self, words: &str) -> Output {
        self.of(kubeplan(&words.split(' ').collect::<Vec<_>>())).output()
    }
}

impl Ci {
    pub fn start(kind: Kind) -> Self {
        Self::start_with(kind, |_, _| String::new())
    }

    /// `more` gives more of the service's configuration, from the forge's API and the CI system's issuer.
    pub fn start_with(kind: Kind, more: impl FnOnce(&str, &str) -> String) -> Self {
        let namespace = Namespace::fresh();
        let (provider, forge) = (Provider::start(), Forge::start(kind));
        let (name, owner, merged) = match kind {
            Kind::Github => ("github", "repository_id: 41", "event_name: push, ref: refs/heads/main"),
            Kind::Gitlab => ("gitlab", "project_id: 41", "pipeline_source: push, ref_path: refs/heads/main"),
        };
        let rules = format!(
            "[{{claims: {{{owner}}}, roles: [planner]}}, {{claims: {{{owner}, {merged}}}, roles: [executor]}}]"
        );
        let config = provider.ci_config(name, &rules) + "\n" + &more(&forge.api(), provider.url());
        let server = Server::with(&namespace).config(&config).start();
        Self { namespace, server, provider, forge, checkout: Checkout::new(), runner: Checkout::new() }
    }

    /// The job for a push to the pull request's branch.
    pub fn pushed(&self, head: &str) -> Job {
        self.pushed_from(REPOSITORY, head)
    }

    pub fn pushed_from(&self, source: &str, head: &str) -> Job {
        let title = "Paint it `green` @everyone";
        match self.forge.kind {
            Kind::Github => {
                let side = |repository: &str| json!({"sha": head, "repo": {"full_name": repository}});
                let pull_request = json!({"number": 7, "title": title, "head": side(source), "base": side(REPOSITORY)});
                self.job(TRIAL_MERGE, &json!({"pull_request": pull_request})).with("GITHUB_RUN_ID", &head[..3])
            }
            Kind::Gitlab => self
                .job(head, &json!({"pull_request": {}}))
                .with("CI_PROJECT_PATH", source)
                .with("CI_MERGE_REQUEST_PROJECT_PATH", REPOSITORY)
                .with("CI_MERGE_REQUEST_IID", PULL_REQUEST)
                .with("CI_MERGE_REQUEST_TITLE", title)
                .with("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", ""),
        }
    }

    /// The job for the push to the default branch that merged the pull request.
    pub fn merged(&self) -> Job {
        self.job(MERGE, &json!({"ref": "refs/heads/main"}))
    }

    pub fn job(&self, commit: &str, event: &Value) -> Job {
        let file = |name: &str, text: &str| self.runner.write(name, text).display().to_string();
        let (url, dir) = (&self.forge.url, self.checkout.path());
        let (key, token) = (unique("key"), self.id_token(commit, event.get("pull_request").is_some()));
        self.forge.data().id_tokens.insert((key.clone(), self.server.url()), token.clone());
        let env = match self.forge.kind {
            Kind::Github => vec![
                ("GITHUB_ACTIONS", "true".into()),
                ("GITHUB_API_URL", self.forge.api()),
                ("GITHUB_GRAPHQL_URL", format!("{url}/api/graphql")),
                ("GITHUB_REPOSITORY", REPOSITORY.into()),
                ("GITHUB_RUN_ID", commit.chars().take(3).collect()),
                ("GITHUB_SHA", commit.into()),
                ("GITHUB_TOKEN", WRITER.into()),
                ("GITHUB_WORKSPACE", dir.display().to_string()),
                ("GITHUB_EVENT_PATH", file(&unique("event"), &event.to_string())),
                ("GITHUB_OUTPUT", file("output", "")),
                ("GITHUB_STEP_SUMMARY", file("summary", "")),
                ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{url}/oidc?api-version=2.0")),
                ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", key),
            ],
            Kind::Gitlab => vec![
                ("GITLAB_CI", "true".into()),
                ("CI_API_V4_URL", self.forge.api()),
                ("CI_PROJECT_PATH", REPOSITORY.into()),
                ("CI_COMMIT_SHA", commit.into()),
                ("CI_PIPELINE_ID", commit.chars().take(3).collect()),
                ("CI_JOB_TOKEN", "the-jobs-own-token".into()),
                ("GITLAB_TOKEN", WRITER.into()),
                ("KUBEPLAN_TOKEN", token),
            ],
        };
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Job { env, dir: dir.to_owned() }.with("KUBEPLAN_URL", &self.server.url())
    }

    /// The token that the CI system signs for a job.
    fn id_token(&self, commit: &str, for_pull_request: bool) -> String {
        let mut claims = match self.forge.kind {
            Kind::Github => self.provider.github_claims(&self.server.url()),
            Kind::Gitlab => self.provider.gitlab_claims(&self.server.url()),
        };
        let own = match (self.forge.kind, for_pull_request) {
            (Kind::Github, true) => [("event_name", "pull_request"), ("ref", "refs/pull/7/merge")],
            (Kind::Github, false) => [("event_name", "push"), ("ref", "refs/heads/main")],
            (Kind::Gitlab, true) => [("pipeline_source", "merge_request_event"), ("ref_path", "refs/heads/paint")],
            (Kind::Gitlab, false) => [("pipeline_source", "push"), ("ref_path", "refs/heads/main")],
        };
        for (name, value) in
            own.into_iter().chain([("repository", REPOSITORY), ("project_path", REPOSITORY), ("sha", commit)])
        {
            claims[name] = value.into();
        }
        self.provider.sign(&claims)
    }

    /// The variable that holds the forge's token.
    pub fn token_variable(&self) -> &'static str {
        if self.forge.kind == Kind::Github { "GITHUB_TOKEN" } else { "GITLAB_TOKEN" }
    }

    pub fn set_colour(&self, colour: &str) {
        self.checkout.write("deploy/settings.yaml", &config_map("settings", colour));
    }

    /// The colour in the cluster.
    pub fn colour(&self) -> Option<String> {
        self.namespace.get("v1/configmaps/settings").map(|live| live["data"]["value"].as_str().unwrap().to_owned())
    }

    pub fn latest_plan(&self) -> Value {
        self.server.author().get("/api/v1/plans").expect(200)["items"][0].take()
    }
}

/// Makes two tests of a function that takes the kind of forge.
macro_rules! on_both_forges {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn github() {
                super::$test(super::Kind::Github);
            }

            #[test]
            fn gitlab() {
                super::$test(super::Kind::Gitlab);
            }
        }
    )+};
}

pub(crate) use on_both_forges;
