//! The audit log.

use askama::Template;
use axum::extract::State;

use super::page::{Frame, Rendered, render};
use super::params::Params;
use super::phrases::{Moment, Text};
use crate::http::guard::Session;
use crate::service::Service;
use crate::wire::{AuditEntry, AuditFilter, Page};

#[derive(Template)]
#[template(path = "audit.html")]
struct Audit<'a> {
    frame: Frame<'a>,
    params: Params,
    entries: Page<AuditEntry>,
}

pub async fn show(State(service): State<Service>, Session(actor): Session, params: Params) -> Rendered {
    let [plan, by, action, cursor] = ["plan", "actor", "action", "cursor"].map(|name| params.optional(name));
    let entries = service.audit(&actor, AuditFilter { plan, actor: by, action, cursor, limit: None }).await?;
    render(&Audit { frame: Frame::new(&actor, "/audit"), params, entries })
}
