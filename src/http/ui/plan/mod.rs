//! The page of one plan.

mod buttons;
mod card;
pub mod commands;
mod contested;
mod flags;
mod highlights;
mod listing;
pub mod object;
mod origin;
mod outcomes;
mod related;
mod revision;
mod steps;

use askama::Template;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;

use super::badges::HasBadge;
use super::buttons::{Buttons, Command, Feedback, VERBS};
use super::diff::{DiffRange, Piece, Row, View, Window};
use super::page::{Layout, Rendered, render};
use super::params::Params;
use super::phrases::{Count, Headline, Moment, Text, Titled};
use crate::auth::{Actor, Role};
use crate::diff::Op;
use crate::http::guard::Session;
use crate::plan::{
    Action, Decision, Execution, HoldReason, Plan, PlanHeader, PlanObject, PlanState, StaleObject, Time, Trigger,
};
use crate::render::summary::Overview;
use crate::render::wording;
use crate::service::{Service, ServiceError, blocking};
use crate::wire::{AuditEntry, AuditFilter};
use contested::{ContestedFields, MovedField};
pub(super) use flags::Flag;
use flags::PlanDetails;
use highlights::Highlights;
use listing::Listing;
use outcomes::Outcomes;
use related::Related;
use revision::Revision;
use steps::Steps;

const MOST_STALE_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "plan/page.html")]
struct PlanPage<'a> {
    layout: Layout<'a>,
    params: &'a Params,
    view: View,
    plan: &'a PlanHeader,
    objects: &'a [PlanObject],
    /// Newest first.
    executions: &'a [Execution],
    overview: &'a Overview<'a>,
    highlights: Highlights<'a>,
    steps: Steps<'a>,
    related: &'a Related,
    revision: Option<&'a Revision<'a>>,
    stale: Vec<StaleCard<'a>>,
    contested: &'a ContestedFields,
    buttons: Buttons,
    /// Why the reader cannot edit the manifests.
    obstacle_to_editing: Option<&'static str>,
    feedback: Feedback,
    tab: Tab<'a>,
}

struct StaleCard<'a> {
    object: &'a StaleObject,
    moved: Vec<MovedField>,
    /// What a fresh plan would do.
    diff: Window<'a>,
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

    fn ended_execution(&self) -> Option<&Execution> {
        self.executions.first().filter(|execution| execution.state.has_ended())
    }

    fn object(&self, index: &usize) -> Option<&PlanObject> {
        self.objects.get(*index)
    }

    /// The object's card where this page has it, else the object's own page.
    fn link_to(&self, index: &usize) -> String {
        match (&self.tab, *index) {
            (Tab::Changes(listing), index) if listing.shows(index) => format!("#object-{index}"),
            (_, index) => self.params.in_same_view(&card::path(self.plan, index)),
        }
    }

    /// This page with another query, at its tabs.
    fn link(&self, query: &str) -> String {
        let address = format!("/plans/{}?{query}", self.plan.id);
        self.params.in_same_view(address.trim_end_matches('?')) + "#tabs"
    }
}

pub async fn show(
    State(service): State<Service>,
    Session(actor): Session,
    Path(id): Path<String>,
    params: Params,
    headers: HeaderMap,
) -> Rendered {
    let id = service.full_id(&actor, &id).await?;
    page(&service, actor, &id, params, &headers, Feedback::default()).await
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
    headers: &HeaderMap,
    feedback: Feedback,
) -> Rendered {
    let (view, params) = View::chosen(params, headers)?;
    let plans = service.read_with_earlier(&actor, id).await?;
    let executions = service.executions(&actor, id).await?;
    let obstacles = service.obstacles(&actor, id, VERBS).await?;
    let obstacle_to_editing = service.obstacle_to_editing(&actor, id).await?;
    let related = Related::of(service, &actor, &plans.0.header).await?;
    let mut timeline = None;
    if params.is("tab", "timeline") {
        let filter = AuditFilter { plan: Some(id.to_owned()), limit: Some(u32::MAX), ..AuditFilter::default() };
        timeline = Some(service.audit(&actor, filter).await?.items);
    }
    blocking(move || {
        let (Plan { header: plan, objects }, earlier) = &*plans;
        let revision = earlier.as_ref().map(|earlier| Revision::new(earlier, objects));
        let details = PlanDetails::new(plan, objects, executions.first(), revision.as_ref());
        let tab = match (timeline, Outcomes::chosen(&executions, &params)?) {
            (Some(entries), _) => Tab::Timeline(entries),
            (None, Some(outcomes)) => Tab::Outcomes(outcomes),
            (None, None) => Tab::Changes(Box::new(Listing::new(&details, &params, view)?)),
        };
        let stale = executions.iter().take(1).flat_map(|latest| &latest.stale).take(MOST_STALE_SHOWN);
        let stale = stale.map(|object| StaleCard {
            object,
            moved: objects
                .get(object.index)
                .map(|planned| contested::moved_fields(planned, object))
                .unwrap_or_default(),
            diff: card::diff_now(plan, object, DiffRange { view, from: 0, rows: listing::ROWS_PER_CARD }),
        });
        let contested = ContestedFields::of(objects, executions.first());
        render(&PlanPage {
            layout: Layout::new(&actor, "/"),
            params: &params,
            view,
            plan,
            objects,
            executions: &executions,
            overview: &details.overview,
            steps: Steps::of(objects),
            highlights: Highlights::new(&details),
            related: &related,
            revision: revision.as_ref(),
            stale: stale.collect(),
            contested: &contested,
            buttons: buttons::of(plan, &contested, &obstacles),
            obstacle_to_editing,
            feedback,
            tab,
        })
    })
    .await?
}
