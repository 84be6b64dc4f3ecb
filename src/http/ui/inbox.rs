//! The list of plans, with those that await the reader first.

use askama::Template;
use axum::extract::State;

use super::looks::Looks;
use super::page::{Frame, Rendered, render};
use super::params::Params;
use super::phrases::{Count, Headline, Moment};
use crate::auth::Role;
use crate::http::guard::Session;
use crate::plan::{PlanHeader, PlanState};
use crate::service::Service;
use crate::wire::{ClusterInfo, Page, PlanFilter};

/// In place of a state: the pending plans that the reader can approve.
const MINE: &str = "mine";
const MOST_AWAITING: u32 = 20;

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox<'a> {
    frame: Frame<'a>,
    params: Params,
    clusters: Vec<ClusterInfo>,
    awaiting: Page<PlanHeader>,
    others: Page<PlanHeader>,
}

impl Inbox<'_> {
    fn is_narrowed(&self) -> bool {
        ["state", "cluster", "set", "repository", "author"].iter().any(|name| self.params.has(name))
    }
}

pub async fn show(State(service): State<Service>, Session(actor): Session, params: Params) -> Rendered {
    let only_mine = params.is("state", MINE);
    let filter = PlanFilter {
        state: if only_mine { None } else { params.parsed("state")? },
        awaiting_me: Some(only_mine),
        cluster: params.optional("cluster"),
        set: params.optional("set"),
        repository: params.optional("repository"),
        author: params.optional("author"),
        search: params.optional("search"),
        cursor: params.optional("cursor"),
        ..PlanFilter::default()
    };
    let mut awaiting = Page { items: Vec::new(), next: None };
    if params.is_empty() && actor.has(Role::Approver) {
        let mine = PlanFilter { awaiting_me: Some(true), limit: Some(MOST_AWAITING), ..PlanFilter::default() };
        awaiting = service.plans(&actor, mine).await?;
    }
    let mut others = service.plans(&actor, filter).await?;
    others.items.retain(|plan| awaiting.items.iter().all(|shown| shown.id != plan.id));
    render(&Inbox { frame: Frame::new(&actor, "/"), params, clusters: service.clusters(&actor), awaiting, others })
}
