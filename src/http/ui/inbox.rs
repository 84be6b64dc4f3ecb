//! The list of plans, with those that await the reader first. A rollout stands for its plans, except in a search.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::State;

use super::badges::HasBadge;
use super::page::{Layout, Rendered, render};
use super::params::Params;
use super::phrases::{Count, Headline, Moment, Titled};
use crate::auth::{Actor, Role};
use crate::http::guard::Session;
use crate::plan::rollout::Rollout;
use crate::plan::{PlanHeader, PlanState};
use crate::render::wording;
use crate::service::{Service, ServiceError};
use crate::wire::{ClusterInfo, Page, PlanFilter, RolloutFilter};

/// In place of a state: the pending plans that the reader can approve.
const MINE: &str = "mine";
const MOST_AWAITING_SHOWN: usize = 20;
const MOST_AWAITING_COUNTED: u32 = 500;
const MOST_ROLLOUTS_SHOWN: u32 = 5;
/// The filters offer the values of so many of the latest plans.
const PLANS_FOR_CHOICES: u32 = 200;
const FILTERS: [&str; 7] = ["state", "cluster", "set", "repository", "author", "kind", "name"];
const COMMON_KINDS: [&str; 9] =
    ["ConfigMap", "CronJob", "DaemonSet", "Deployment", "Ingress", "Job", "Secret", "Service", "StatefulSet"];

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox<'a> {
    layout: Layout<'a>,
    params: Params,
    clusters: Vec<ClusterInfo>,
    choices: Choices,
    /// The first of them, on the first page.
    awaiting: Vec<PlanHeader>,
    awaiting_count: String,
    has_more_awaiting: bool,
    others: Page<PlanHeader>,
    awaiting_rollouts: Vec<Rollout>,
    /// The latest others.
    rollouts: Vec<Rollout>,
}

#[derive(Default)]
struct Choices {
    sets: BTreeSet<String>,
    repositories: BTreeSet<String>,
    authors: BTreeSet<String>,
}

impl Inbox<'_> {
    fn is_narrowed(&self) -> bool {
        is_narrowed(&self.params)
    }

    fn list_heading(&self) -> String {
        let params = &self.params;
        if params.has("kind") || params.has("name") {
            format!("Plans that change {}", [params.get("kind"), params.get("name")].join(" ").trim())
        } else if params.is("state", MINE) {
            "Awaiting your approval".to_owned()
        } else if self.is_narrowed() || params.has("search") {
            "Matching plans".to_owned()
        } else if params.has("cursor") {
            "Older plans".to_owned()
        } else if self.awaiting.is_empty() {
            "Latest plans".to_owned()
        } else {
            "Other plans".to_owned()
        }
    }
}

fn is_narrowed(params: &Params) -> bool {
    FILTERS.iter().any(|name| params.has(name))
}

pub async fn show(State(service): State<Service>, Session(actor): Session, params: Params) -> Rendered {
    let mut awaiting = Page { items: Vec::new(), next: None };
    let is_plain = !is_narrowed(&params) && !params.has("search");
    if is_plain && actor.has(Role::Approver) {
        let mine = PlanFilter { awaiting_me: Some(true), limit: Some(MOST_AWAITING_COUNTED), ..filter(&params)? };
        awaiting = service.plans(&actor, PlanFilter { cursor: None, ..mine }).await?;
    }
    let is_front = is_plain && !params.has("cursor");
    let (awaiting_rollouts, rollouts) = if is_front { rollouts(&service, &actor).await? } else { Default::default() };
    let others = plans_except(&service, &actor, filter(&params)?, &awaiting.items).await?;
    let count = awaiting.items.len();
    awaiting.items.truncate(if params.has("cursor") { 0 } else { MOST_AWAITING_SHOWN });
    render(&Inbox {
        layout: Layout::new(&actor, "/"),
        params,
        clusters: service.clusters(&actor),
        choices: choices(&service, &actor).await?,
        awaiting: awaiting.items,
        awaiting_count: (count + awaiting_rollouts.len()).grouped() + if awaiting.next.is_some() { "+" } else { "" },
        has_more_awaiting: count > MOST_AWAITING_SHOWN,
        others,
        awaiting_rollouts,
        rollouts,
    })
}

/// Those that await the reader, and the latest others.
async fn rollouts(service: &Service, actor: &Actor) -> Result<(Vec<Rollout>, Vec<Rollout>), ServiceError> {
    let mut awaiting = Vec::new();
    if actor.has(Role::Approver) {
        let mine = RolloutFilter { awaiting_me: Some(true), limit: Some(MOST_AWAITING_COUNTED), ..Default::default() };
        awaiting = service.rollouts(actor, mine).await?.items;
    }
    let latest = RolloutFilter { limit: Some(MOST_ROLLOUTS_SHOWN), ..RolloutFilter::default() };
    let mut others = service.rollouts(actor, latest).await?.items;
    others.retain(|other| other.superseded_by.is_none() && awaiting.iter().all(|listed| listed.id != other.id));
    Ok((awaiting, others))
}

fn filter(params: &Params) -> Result<PlanFilter, ServiceError> {
    let only_mine = params.is("state", MINE);
    Ok(PlanFilter {
        state: if only_mine { None } else { params.parsed("state")? },
        awaiting_me: Some(only_mine),
        standalone: Some(!is_narrowed(params) && !params.has("search")),
        cluster: params.optional("cluster"),
        set: params.optional("set"),
        repository: params.optional("repository"),
        author: params.optional("author"),
        kind: params.optional("kind"),
        name: params.optional("name"),
        search: params.optional("search"),
        cursor: params.optional("cursor"),
        ..PlanFilter::default()
    })
}

/// The first page that holds any other plan than those listed.
async fn plans_except(
    service: &Service,
    actor: &Actor,
    mut filter: PlanFilter,
    listed: &[PlanHeader],
) -> Result<Page<PlanHeader>, ServiceError> {
    loop {
        let mut page = service.plans(actor, filter.clone()).await?;
        let found = page.items.len();
        page.items.retain(|plan| listed.iter().all(|other| other.id != plan.id));
        if found == 0 || !page.items.is_empty() || page.next.is_none() {
            return Ok(page);
        }
        filter.cursor = page.next;
    }
}

async fn choices(service: &Service, actor: &Actor) -> Result<Choices, ServiceError> {
    let latest = PlanFilter { limit: Some(PLANS_FOR_CHOICES), ..PlanFilter::default() };
    let mut choices = Choices::default();
    for plan in service.plans(actor, latest).await?.items {
        choices.sets.extend(plan.set);
        choices.repositories.extend(plan.repository);
        choices.authors.insert(plan.author);
    }
    Ok(choices)
}
