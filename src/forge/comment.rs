//! One comment for each cluster and set, updated in place.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::http::{ATTEMPTS, Reply, back_off};
use super::{Forge, ForgeError, variable};
use crate::auth::CiKind;
use crate::plan::{Execution, Plan, PlanHeader};
use crate::render::{markdown, wording};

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

#[derive(Deserialize)]
struct User {
    #[serde(alias = "username")]
    login: String,
}

/// How a comment of ours starts. The time at which its plan was made follows.
fn marker(header: &PlanHeader) -> String {
    format!(
        "<!-- kubeplan {} ",
        form_urlencoded::byte_serialize(wording::target(header).as_bytes()).collect::<String>()
    )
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
        let mut body = format!("{}{} -->\n\n", marker(&plan.header), plan.header.created_at.millis());
        body.extend(alert.map(|alert| format!("> ⛔ {alert}\n\n")));
        let limit = if self.kind == CiKind::Github { markdown::GITHUB_LIMIT } else { GITLAB_LIMIT };
        body += markdown::plan(plan, execution, limit.saturating_sub(body.len())).trim_end();
        let author = self.own_login().await?;
        let mut attempt = 1;
        loop {
            // A failed write may have gone through, and a comment can be deleted under us: each try looks afresh.
            let existing = self.find(pull_request, &author, &marker(&plan.header)).await?;
            let deleted = |error: &ForgeError| existing.is_some() && error.status() == Some(StatusCode::NOT_FOUND);
            match self.write(pull_request, existing.as_ref(), &plan.header, &body).await {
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
        header: &PlanHeader,
        body: &str,
    ) -> Result<Posted, ForgeError> {
        let payload = json!({"body": body});
        let Some(existing) = existing else {
            self.call_once(Method::POST, self.comments_url(pull_request), Some(&payload)).await?;
            return Ok(Posted::Created);
        };
        let shown = existing.body.as_deref().unwrap_or_default();
        let made = shown.strip_prefix(&marker(header)).and_then(|rest| rest.split(' ').next()?.parse::<i64>().ok());
        if made > Some(header.created_at.millis()) {
            return Ok(Posted::Outdated);
        } else if shown == body {
            return Ok(Posted::Unchanged);
        }
        let id = existing.id.to_string();
        let (method, url) = match self.kind {
            CiKind::Github => (Method::PATCH, self.repository_url(&["issues", "comments", &id])),
            CiKind::Gitlab => (Method::PUT, self.repository_url(&["merge_requests", pull_request, "notes", &id])),
        };
        self.call_once(method, url, Some(&payload)).await?;
        Ok(Posted::Updated)
    }

    fn comments_url(&self, pull_request: &str) -> Url {
        match self.kind {
            CiKind::Github => self.repository_url(&["issues", pull_request, "comments"]),
            CiKind::Gitlab => self.repository_url(&["merge_requests", pull_request, "notes"]),
        }
    }

    /// Anyone can copy the marker into a comment, so only the token's own comments count.
    async fn find(&self, pull_request: &str, author: &str, marker: &str) -> Result<Option<Comment>, ForgeError> {
        let is_ours = |comment: &Comment| {
            comment.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(author))
                && comment.body.as_ref().is_some_and(|body| body.starts_with(marker))
        };
        let mut first = self.comments_url(pull_request);
        first.set_query(Some("per_page=100"));
        let mut url = first.clone();
        for _ in 0..MOST_PAGES {
            let reply = self.call(Method::GET, url, None).await?;
            if let Some(comment) = reply.json::<Vec<Comment>>()?.into_iter().find(is_ours) {
                return Ok(Some(comment));
            }
            let Some(next) = self.next_page(&first, &reply)? else { return Ok(None) };
            url = next;
        }
        Err(ForgeError::Unreadable { call: format!("GET {first}"), cause: format!("it has over {MOST_PAGES} pages") })
    }

    fn next_page(&self, first: &Url, reply: &Reply) -> Result<Option<Url>, ForgeError> {
        if self.kind == CiKind::Gitlab {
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
        match self.call(Method::GET, self.url(["user"]), None).await {
            Ok(reply) => Ok(reply.json::<User>()?.login),
            // The token of a workflow or an app is no user's, but GraphQL knows the name of its bot.
            Err(error) if self.kind == CiKind::Github && error.is_denial() => {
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
