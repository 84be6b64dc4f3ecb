//! The page of one plan.

mod buttons;
mod card;
mod flags;
mod listing;
pub mod object;
mod origin;
mod outcomes;
mod overview;
mod revision;

use askama::Template;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};

use super::diff::{Piece, Row, Stretch, View, Window};
use super::looks::Looks;
use super::page::{Frame, Rendered, render};
use super::params::{Params, Sent};
use super::phrases::{Count, Headline, Moment, Text};
use crate::auth::Actor;
use crate::diff::Op;
use crate::http::guard::Session;
use crate::http::problem::describe;
use crate::plan::{Action, Execution, Plan, PlanHeader, PlanState, StaleObject, Trigger};
use crate::render::wording;
use crate::service::{Service, ServiceError, blocking};
use crate::wire::{AuditEntry, AuditFilter};
use buttons::Buttons;
use flags::{Facts, Flag};
use listing::Listing;
use outcomes::Outcomes;
use overview::Overview;
use revision::Revision;

const MOST_STALE_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "plan/page.html")]
struct PlanPage<'a> {
    frame: Frame<'a>,
    params: &'a Params,
    view: View,
    plan: &'a PlanHeader,
    /// Newest first.
    executions: &'a [Execution],
    overview: Overview<'a>,
    revision: Option<&'a Revision<'a>>,
    stale: Vec<(&'a StaleObject, Window<'a>)>,
    buttons: Buttons,
    /// Why the reader's last request was refused, and the comment that went with it.
    problem: Option<String>,
    comment: String,
    tab: Tab<'a>,
}

enum Tab<'a> {
    Changes(Box<Listing<'a>>),
    Outcomes(Outcomes<'a>),
    /// Newest first.
    Timeline(Vec<AuditEntry>),
}

impl PlanPage<'_> {
    fn is_running(&self) -> bool {
        matches!(self.plan.state, PlanState::Planning | PlanState::Executing)
    }

    /// The object's card where this page has it, else the object's own page.
    fn link_to(&self, index: &usize) -> String {
        match (&self.tab, *index) {
            (Tab::Changes(listing), index) if listing.shows(index) => format!("#object-{index}"),
            (_, index) => card::path(self.plan, index),
        }
    }
}

pub async fn show(
    State(service): State<Service>,
    Session(actor): Session,
    Path(id): Path<String>,
    params: Params,
    headers: HeaderMap,
) -> Rendered {
    let view = View::chosen(&params, &headers)?;
    page(&service, actor, &id, params, view, None).await
}

/// Does what a button says. A refusal shows the plan as it stands, with the reason.
pub async fn act(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, verb)): Path<(String, String)>,
    headers: HeaderMap,
    Sent(sent): Sent,
) -> Result<Response, ServiceError> {
    match buttons::press(&service, &actor, &id, &verb, &sent).await {
        Ok(next) => Ok(Redirect::to(&format!("/plans/{next}")).into_response()),
        Err(error) => {
            let (status, problem) = describe(&error);
            let (params, refusal) =
                (Params::new(&format!("/plans/{id}"), b""), (problem, sent.get("comment").to_owned()));
            let view = View::chosen(&params, &headers)?;
            Ok((status, page(&service, actor, &id, params, view, Some(refusal)).await?).into_response())
        }
    }
}

pub async fn events(
    State(service): State<Service>,
    Session(actor): Session,
    Path(id): Path<String>,
) -> Result<Response, ServiceError> {
    crate::http::events::stream(&service, &actor, &id).await
}

async fn page(
    service: &Service,
    actor: Actor,
    id: &str,
    params: Params,
    view: View,
    refusal: Option<(String, String)>,
) -> Rendered {
    let Plan { header: plan, objects } = service.plan(&actor, id).await?;
    let executions = service.executions(&actor, id).await?;
    let buttons = Buttons::of(service, &actor, &plan).await?;
    let earlier = superseded(service, &actor, &plan).await?;
    let mut timeline = None;
    if params.is("tab", "timeline") {
        let filter = AuditFilter { plan: Some(plan.id.clone()), limit: Some(u32::MAX), ..AuditFilter::default() };
        timeline = Some(service.audit(&actor, filter).await?.items);
    }
    blocking(move || {
        let revision = earlier.as_ref().map(|earlier| Revision::new(earlier, &objects));
        let facts = Facts::new(&plan, &objects, executions.first(), revision.as_ref());
        let stretch = Stretch { view, from: 0, rows: listing::ROWS_PER_CARD };
        let tab = match (timeline, Outcomes::chosen(&executions, &params)?) {
            (Some(entries), _) => Tab::Timeline(entries),
            (None, Some(outcomes)) => Tab::Outcomes(outcomes),
            (None, None) => Tab::Changes(Box::new(Listing::new(&facts, &params, view)?)),
        };
        let stale = executions.first().into_iter().flat_map(|latest| &latest.stale).take(MOST_STALE_SHOWN);
        let (problem, comment) = refusal.unzip();
        render(&PlanPage {
            frame: Frame::new(&actor, "/"),
            params: &params,
            view,
            plan: &plan,
            executions: &executions,
            overview: Overview::new(&facts),
            revision: revision.as_ref(),
            stale: stale.map(|object| (object, card::diff_now(&plan, object, stretch))).collect(),
            buttons,
            problem,
            comment: comment.unwrap_or_default(),
            tab,
        })
    })
    .await?
}

/// The plan that this one took the place of, if it was worked out, is still stored and is within the reader's scope.
async fn superseded(service: &Service, actor: &Actor, plan: &PlanHeader) -> Result<Option<Plan>, ServiceError> {
    let Some(id) = plan.supersedes.as_ref().filter(|_| !plan.digest.is_empty()) else { return Ok(None) };
    match service.plan(actor, id).await {
        Ok(earlier) => Ok(Some(earlier).filter(|earlier| !earlier.header.digest.is_empty())),
        Err(ServiceError::NotFound(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
