//! The page of one object of a plan, where a long diff goes on.

use askama::Template;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::card::{self, Card};
use super::flags::{Flag, PlanDetails};
use crate::diff::Op;
use crate::http::guard::Session;
use crate::http::ui::badges::HasBadge;
use crate::http::ui::diff::{DiffRange, Piece, Row, View};
use crate::http::ui::page::{Layout, Rendered, render};
use crate::http::ui::params::Params;
use crate::http::ui::phrases::{Count, Text, Titled};
use crate::manifest::to_yaml;
use crate::plan::PlanHeader;
use crate::render::printable_lines;
use crate::service::{Service, ServiceError, blocking};

const ROWS: usize = 1000;

#[derive(Template)]
#[template(path = "plan/object.html")]
struct ObjectPage<'a> {
    layout: Layout<'a>,
    params: &'a Params,
    view: View,
    plan: &'a PlanHeader,
    card: Card<'a>,
}

impl ObjectPage<'_> {
    fn plan_link(&self) -> String {
        self.params.in_same_view(&format!("/plans/{}", self.plan.id))
    }

    fn after_waiting(&self) -> Option<String> {
        self.card.outcome?.object.as_ref().map(to_yaml)
    }
}

pub async fn show(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, index)): Path<(String, usize)>,
    params: Params,
    headers: HeaderMap,
) -> Rendered {
    let (view, params) = View::chosen(params, &headers)?;
    let range = DiffRange { view, from: params.parsed("from")?.unwrap_or(0), rows: ROWS };
    let object = service.read_object(&actor, &id, index).await?;
    let executions = service.executions(&actor, &id).await?;
    blocking(move || {
        let (plan, planned) = &*object;
        let details = PlanDetails::of_one(plan, index, planned, executions.first());
        let mut card = Card::new(&details, index, planned, range);
        if let Some(stale) = card.stale.filter(|_| params.has("now")) {
            card.diff = card::diff_now(plan, stale, range);
        }
        render(&ObjectPage { layout: Layout::new(&actor, "/"), params: &params, view, plan, card })
    })
    .await?
}

/// The whole diff as plain text, with no line cut short.
pub async fn raw_diff(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, index)): Path<(String, usize)>,
) -> Result<impl IntoResponse, ServiceError> {
    let object = service.read_object(&actor, &id, index).await?;
    let text = blocking(move || object.render(|(_, planned)| as_text(&planned.diff).into_bytes())).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], text))
}

fn as_text(diff: &str) -> String {
    printable_lines(diff).flat_map(|line| [line, "\n".into()]).collect()
}
