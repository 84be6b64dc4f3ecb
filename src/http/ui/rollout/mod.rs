//! The list of rollouts, and the page of one.

pub mod commands;
mod grid;

use askama::Template;
use axum::extract::{Path, State};

use super::badges::HasBadge;
use super::buttons::{self, Buttons, Command, Feedback};
use super::diff::{DiffRange, Piece, Row, View, Window};
use super::page::{Layout, Rendered, render};
use super::params::Params;
use super::phrases::{Count, Moment, Text, Titled};
use super::plan::Flag;
use crate::auth::Actor;
use crate::diff::Op;
use crate::http::guard::Session;
use crate::plan::rollout::Rollout;
use crate::plan::{PlanObject, PlanState, Time};
use crate::render::summary::fleet::{Fleet, Place};
use crate::render::{content_lines, summary, wording};
use crate::service::{Service, blocking};
use crate::wire::{Page, RolloutFilter};
use grid::Grid;

/// Of each kind of concern.
const MOST_LISTED: usize = 15;
const MOST_CHANGES: usize = 100;
const ROWS_PER_CHANGE: usize = 60;
const ROLLOUTS_PER_PAGE: u32 = 20;

#[derive(Template)]
#[template(path = "rollouts.html")]
struct Rollouts<'a> {
    layout: Layout<'a>,
    params: Params,
    page: Page<Rollout>,
}

pub async fn list(State(service): State<Service>, Session(actor): Session, params: Params) -> Rendered {
    let filter =
        RolloutFilter { limit: Some(ROLLOUTS_PER_PAGE), cursor: params.optional("cursor"), ..Default::default() };
    render(&Rollouts {
        layout: Layout::new(&actor, "/rollouts"),
        params,
        page: service.rollouts(&actor, filter).await?,
    })
}

#[derive(Template)]
#[template(path = "rollout/page.html")]
struct RolloutPage<'a> {
    layout: Layout<'a>,
    rollout: &'a Rollout,
    fleet: &'a Fleet,
    grid: Grid<'a>,
    changes: Vec<Change<'a>>,
    buttons: Buttons,
    feedback: Feedback,
}

struct Change<'a> {
    planned: &'a PlanObject,
    place: &'a Place,
    /// The object's own page, in the first plan that has it.
    link: String,
    diff: Window<'a>,
}

impl RolloutPage<'_> {
    fn has_concerns(&self) -> bool {
        self.lengths().iter().sum::<usize>() + self.fleet.unreachable.len() + self.fleet.omitted > 0
    }

    fn lengths(&self) -> [usize; 5] {
        let Fleet { findings, errors, differences, risks, warnings, .. } = self.fleet;
        [findings.len(), errors.len(), differences.len(), risks.len(), warnings.len()]
    }

    fn unlisted(&self) -> usize {
        self.fleet.omitted + self.lengths().iter().map(|length| length.saturating_sub(MOST_LISTED)).sum::<usize>()
    }

    fn pending_stages(&self) -> impl Iterator<Item = &str> {
        let stages = self.rollout.stages.iter();
        stages
            .filter(|it| it.members.iter().any(|member| member.state == PlanState::Pending))
            .map(|it| it.name.as_str())
    }
}

/// The gravest, in the summary's order.
fn changes(fleet: &Fleet) -> Vec<Change<'_>> {
    let mut all: Vec<_> = fleet.objects.iter().zip(&fleet.places).enumerate().collect();
    all.sort_by_key(|(_, (planned, _))| summary::gravity(planned));
    all.truncate(MOST_CHANGES);
    all.sort_by_key(|(position, _)| *position);
    let range = DiffRange { view: View::Unified, from: 0, rows: ROWS_PER_CHANGE };
    let changes = all.into_iter().filter_map(|(_, (planned, (place, index)))| {
        let link = format!("/plans/{}/objects/{index}", place.plan.as_ref()?.0);
        let diff = Window::new(&content_lines(planned), &planned.changes, range, &format!("{link}?"));
        Some(Change { planned, place, link, diff })
    });
    changes.collect()
}

pub async fn show(State(service): State<Service>, Session(actor): Session, Path(id): Path<String>) -> Rendered {
    let id = service.full_rollout_id(&actor, &id).await?;
    page(&service, actor, &id, Feedback::default()).await
}

async fn page(service: &Service, actor: Actor, id: &str, feedback: Feedback) -> Rendered {
    let rollout = service.rollout(&actor, id).await?;
    let fleet = service.fleet_summary(&actor, &rollout).await?;
    let obstacles = service.rollout_obstacles(&actor, id, buttons::VERBS).await?;
    blocking(move || {
        render(&RolloutPage {
            layout: Layout::new(&actor, "/rollouts"),
            rollout: &rollout,
            fleet: &fleet,
            grid: Grid::of(&rollout),
            changes: changes(&fleet),
            buttons: commands::buttons(&rollout, &obstacles),
            feedback,
        })
    })
    .await?
}

#[derive(Template)]
#[template(path = "rollout/grid.html")]
struct GridAlone<'a> {
    rollout: &'a Rollout,
    grid: Grid<'a>,
}

/// What the page's script asks for during an execution. It reads no plan's objects.
pub async fn show_grid(State(service): State<Service>, Session(actor): Session, Path(id): Path<String>) -> Rendered {
    let rollout = service.rollout(&actor, &id).await?;
    render(&GridAlone { rollout: &rollout, grid: Grid::of(&rollout) })
}
