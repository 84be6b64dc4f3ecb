//! Planning manifests that are pasted or dropped.

use askama::Template;
use axum::extract::State;
use axum::response::Redirect;

use super::page::{Frame, Rendered, render};
use crate::auth::Role;
use crate::http::guard::Session;
use crate::http::upload::Upload;
use crate::manifest::Input;
use crate::plan::PlanOptions;
use crate::plan::options::{OptionDoc, OptionKind};
use crate::service::{IdempotencyKey, Service, ServiceError, Submission};
use crate::wire::ClusterInfo;

#[derive(Template)]
#[template(path = "new_plan.html")]
struct NewPlan<'a> {
    frame: Frame<'a>,
    clusters: Vec<ClusterInfo>,
}

impl NewPlan<'_> {
    fn further_options(&self) -> impl Iterator<Item = &'static OptionDoc> {
        PlanOptions::DOCS.iter().filter(|doc| !["title", "cluster", "namespace"].contains(&doc.name))
    }
}

pub async fn show(State(service): State<Service>, Session(actor): Session) -> Rendered {
    render(&NewPlan { frame: Frame::new(&actor, "/"), clusters: service.clusters(&actor) })
}

pub async fn create(
    State(service): State<Service>,
    Session(actor): Session,
    Upload(parts): Upload,
) -> Result<Redirect, ServiceError> {
    let (mut inputs, mut pairs) = (Vec::new(), Vec::new());
    // The names of the form's fields start with a slash, as no file's name does.
    for part in parts {
        match part.name.strip_prefix('/') {
            None => inputs.push(part),
            Some(_) if part.bytes.trim_ascii().is_empty() => {}
            Some("manifests") => inputs.push(Input { name: "pasted text".to_owned(), ..part }),
            Some(option) => pairs.push((option.to_owned(), String::from_utf8_lossy(&part.bytes).into_owned())),
        }
    }
    let options = PlanOptions::from_pairs(pairs).map_err(|error| ServiceError::Invalid(error.to_string()))?;
    if inputs.is_empty() && !options.allow_empty {
        return Err(ServiceError::Invalid("paste some manifests, or choose files".to_owned()));
    }
    let submission = Submission { options, inputs, background: true };
    let plan = service.create_plan(&actor, &IdempotencyKey::default(), submission).await?;
    Ok(Redirect::to(&format!("/plans/{}", plan.header.id)))
}
