//! One comment for each target or rollout, updated in place.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::http::{ATTEMPTS, Reply, back_off};
use super::status::cluster_and_set;
use super::{Forge, ForgeError, ForgeKind, variable};
use crate::plan::rollout::Rollout;
use crate::plan::{Execution, Plan, PlanHeader};
use crate::render::markdown;

/// The most characters that a GitLab note can hold.
const GITLAB_LIMIT: usize = 1_000_000;
/// The author of what a workflow writes with its own token.
const WORKFLOW_BOT: &str = "github-actions[bot]";
/// Far more than a pull request has, so that a forge that pages in a circle cannot hang a job.
const MOST_PAGES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Posted {
    Created,
    Updated,
    Unchanged,
    /// The comment shows a later plan, and stays.
    Outdated,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    /// Null for a deleted account.
    #[serde(alias = "author")]
    user: Option<User>,
}

/// GitHub has the first field, GitLab the second, and Gitea both.
#[derive(Deserialize)]
struct User {
    login: Option<String>,
    username: Option<String>,
}

impl User {
    fn name(&self) -> &str {
        self.login.as_deref().or(self.username.as_deref()).unwrap_or_default()
    }
}

/// The first line of a comment of ours: `<!-- kubeplan CLUSTER%2FSET MILLIS NAMESPACE -->`.
#[derive(Debug, PartialEq, Eq)]
struct Marker {
    cluster_and_set: String,
    /// When the plan was made.
    millis: i64,
    /// kubeplan 0.1 wrote none.
    namespace: Option<String>,
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// A comment that is to be written.
struct Draft {
    marker: Marker,
    /// Its plan or rollout has been superseded.
    is_superseded: bool,
    body: String,
}

impl Draft {
    /// `alert` is Markdown of our own, which is shown first.
    fn new(marker: Marker, is_superseded: bool, alert: Option<&str>) -> Self {
        let mut body = marker.line();
        body.extend(alert.map(|alert| format!("> ⛔ {alert}\n\n")));
        Self { marker, is_superseded, body }
    }
}

impl Marker {
    /// No cluster's name starts with a colon.
    fn of_rollout(rollout: &Rollout) -> Self {
        let name = encode(rollout.name.as_deref().unwrap_or_default());
        Self { cluster_and_set: ":rollout".to_owned(), millis: rollout.created_at.millis(), namespace: Some(name) }
    }

    fn of(plan: &PlanHeader) -> Self {
        Self {
            cluster_and_set: encode(&cluster_and_set(plan)),
            millis: plan.created_at.millis(),
            namespace: Some(encode(&plan.namespace)),
        }
    }

    fn read(comment: &Comment) -> Option<Self> {
        let (words, _) = comment.body.as_ref()?.strip_prefix("<!-- kubeplan ")?.split_once(" -->")?;
        let mut words = words.split(' ');
        Some(Self {
            cluster_and_set: words.next()?.to_owned(),
            millis: words.next()?.parse().ok()?,
            namespace: words.next().map(str::to_owned),
        })
    }

    fn line(&self) -> String {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        format!("<!-- kubeplan {} {} {namespace} -->\n\n", self.cluster_and_set, self.millis)
    }
}

impl Forge {
    /// Writes the plan's comment. `alert` is Markdown of our own, shown above the plan.
    pub async fn comment(
        &self,
        pull_request: &str,
        plan: &Plan,
        execution: Option<&Execution>,
        alert: Option<&str>,
    ) -> Result<Posted, ForgeError> {
        let mut draft = Draft::new(Marker::of(&plan.header), plan.header.superseded_by.is_some(), alert);
        let limit = if self.kind == ForgeKind::Gitlab { GITLAB_LIMIT } else { markdown::GITHUB_LIMIT };
        draft.body += markdown::plan(plan, execution, limit.saturating_sub(draft.body.len())).trim_end();
        self.post(pull_request, &draft).await
    }

    /// Writes a rollout's comment, of Markdown that is within `markdown::ROLLOUT_LIMIT`.
    pub async fn comment_on_rollout(
        &self,
        pull_request: &str,
        rollout: &Rollout,
        markdown: &str,
        alert: Option<&str>,
    ) -> Result<Posted, ForgeError> {
        let mut draft = Draft::new(Marker::of_rollout(rollout), rollout.superseded_by.is_some(), alert);
        draft.body += markdown.trim_end();
        self.post(pull_request, &draft).await
    }

    async fn post(&self, pull_request: &str, draft: &Draft) -> Result<Posted, ForgeError> {
        let author = self.own_login().await?;
        let mut attempt = 1;
        loop {
            // A failed write may have gone through, and a comment can be deleted under us: each try looks afresh.
            let existing = self.find(pull_request, &author, &draft.marker).await?;
            let deleted = |error: &ForgeError| existing.is_some() && error.status() == Some(StatusCode::NOT_FOUND);
            match self.write(pull_request, existing.as_ref(), draft).await {
                Err(error) if attempt < ATTEMPTS && (error.is_transient() || deleted(&error)) => {}
                ended => return ended,
            }
            tokio::time::sleep(back_off(attempt)).await;
            attempt += 1;
        }
    }

    async fn write(
        &self,
        pull_request: &str,
        existing: Option<&Comment>,
        Draft { marker, is_superseded, body }: &Draft,
    ) -> Result<Posted, ForgeError> {
        let payload = json!({"body": body});
        let Some(existing) = existing else {
            self.call_once(Method::POST, self.comments_url(pull_request), Some(&payload)).await?;
            return Ok(Posted::Created);
        };
        let shown = Marker::read(existing).map(|marker| marker.millis);
        let own = Some(marker.millis);
        // An old commit's plan can be the last to be made. The service knows, and has marked it as superseded.
        if shown > own || shown != own && *is_superseded {
            return Ok(Posted::Outdated);
        } else if existing.body.as_deref() == Some(body.as_str()) {
            return Ok(Posted::Unchanged);
        }
        let id = existing.id.to_string();
        let (method, url) = match self.kind {
            ForgeKind::Github | ForgeKind::Gitea => (Method::PATCH, self.repository_url(&["issues", "comments", &id])),
            ForgeKind::Gitlab => (Method::PUT, self.repository_url(&["merge_requests", pull_request, "notes", &id])),
        };
        self.call_once(method, url, Some(&payload)).await?;
        Ok(Posted::Updated)
    }

    fn comments_url(&self, pull_request: &str) -> Url {
        match self.kind {
            ForgeKind::Github | ForgeKind::Gitea => self.repository_url(&["issues", pull_request, "comments"]),
            ForgeKind::Gitlab => self.repository_url(&["merge_requests", pull_request, "notes"]),
        }
    }

    /// The target's comment, or else one that names no namespace. Anyone can copy a marker into a comment, so only the
    /// token's own comments count.
    async fn find(&self, pull_request: &str, author: &str, own: &Marker) -> Result<Option<Comment>, ForgeError> {
        let is_ours =
            |comment: &Comment| comment.user.as_ref().is_some_and(|user| user.name().eq_ignore_ascii_case(author));
        let mut first = self.comments_url(pull_request);
        first.set_query(Some("per_page=100"));
        let mut url = first.clone();
        let mut without_namespace = None;
        for _ in 0..MOST_PAGES {
            let reply = self.call(Method::GET, url, None).await?;
            for comment in reply.json::<Vec<Comment>>()?.into_iter().filter(is_ours) {
                match Marker::read(&comment).filter(|marker| marker.cluster_and_set == own.cluster_and_set) {
                    Some(marker) if marker.namespace == own.namespace => return Ok(Some(comment)),
                    Some(Marker { namespace: None, .. }) => without_namespace = Some(comment),
                    _ => {}
                }
            }
            let Some(next) = self.next_page(&first, &reply)? else { return Ok(without_namespace) };
            url = next;
        }
        Err(ForgeError::Unreadable { call: format!("GET {first}"), cause: format!("it has over {MOST_PAGES} pages") })
    }

    fn next_page(&self, first: &Url, reply: &Reply) -> Result<Option<Url>, ForgeError> {
        if self.kind == ForgeKind::Gitlab {
            let page = |page| first.clone().query_pairs_mut().append_pair("page", page).finish().clone();
            return Ok(reply.header("x-next-page").map(page));
        }
        let mut links = reply.header("link").into_iter().flat_map(|links| links.split('<'));
        let Some((next, _)) = links.find(|link| link.contains("rel=\"next\"")).and_then(|link| link.split_once('>'))
        else {
            return Ok(None);
        };
        match first.join(next) {
            Ok(next) if next.origin() == first.origin() => Ok(Some(next)),
            _ => Err(ForgeError::Unreadable {
                call: reply.call.clone(),
                cause: "its next page is on another host".into(),
            }),
        }
    }

    async fn own_login(&self) -> Result<String, ForgeError> {
        if let Some(login) = &self.login {
            return Ok(login.clone());
        }
        match self.call(Method::GET, self.url(["user"]), None).await {
            Ok(reply) => Ok(reply.json::<User>()?.name().to_owned()),
            // The token of a workflow or an app is no user's, but GraphQL knows the name of its bot.
            Err(error) if self.kind == ForgeKind::Github && error.is_denial() => {
                let Some(url) = variable("GITHUB_GRAPHQL_URL").and_then(|url| Url::parse(&url).ok()) else {
                    return Ok(WORKFLOW_BOT.into());
                };
                let reply = self.call(Method::POST, url, Some(&json!({"query": "{ viewer { login } }"}))).await?;
                Ok(reply.json::<Value>()?["data"]["viewer"]["login"].as_str().unwrap_or(WORKFLOW_BOT).into())
            }
            Err(error) => Err(error),
        }
    }
}
