//! Planning manifests that are pasted or dropped, or edited from those of an earlier plan.

mod editing;

use std::hash::{DefaultHasher, Hash, Hasher};

use askama::Template;
use axum::extract::{FromRequest, Path, Request, State};
use axum::response::Redirect;

use super::page::{Layout, Rendered, render};
use super::params::Params;
use super::phrases::{Count, Text, Titled};
use crate::auth::{Actor, Role};
use crate::http::guard::Session;
use crate::http::upload::Upload;
use crate::manifest::Input;
use crate::plan::options::{OptionDoc, OptionKind};
use crate::plan::{Failure, Plan, PlanOptions};
use crate::service::{IdempotencyKey, Service, ServiceError, Submission, blocking};
use crate::wire::ClusterInfo;
use editing::{EditableFile, Edits, FileEdit};

const PASTED: &str = "pasted text";
/// These have a field of their own, or belong to another page or to the command line.
const NOT_FURTHER_OPTIONS: [&str; 6] = ["title", "cluster", "namespace", "destroy", "pruneKept", "chart"];

#[derive(Template)]
#[template(path = "new_plan.html")]
struct NewPlan<'a> {
    layout: Layout<'a>,
    clusters: Vec<ClusterInfo>,
    /// The options that the form starts with.
    options: Params,
    earlier: Option<&'a Plan>,
    files: Vec<EditableFile>,
}

impl NewPlan<'_> {
    fn further_options(&self) -> impl Iterator<Item = &'static OptionDoc> {
        PlanOptions::DOCS.iter().filter(|doc| !NOT_FURTHER_OPTIONS.contains(&doc.name))
    }

    fn has_further_options(&self) -> bool {
        self.further_options().any(|doc| self.options.has(doc.name))
    }

    fn is_chosen(&self, cluster: &ClusterInfo) -> bool {
        if self.options.has("cluster") { self.options.is("cluster", &cluster.name) } else { cluster.default }
    }

    fn errors_in(&self, file: &EditableFile) -> Vec<&Failure> {
        let objects = self.earlier.iter().flat_map(|plan| &plan.objects);
        let own = objects.filter(|planned| planned.source.as_ref().is_some_and(|source| source.file == file.name));
        own.filter_map(|planned| planned.error.as_ref()).collect()
    }
}

pub async fn show(State(service): State<Service>, Session(actor): Session) -> Rendered {
    render(&NewPlan {
        layout: Layout::new(&actor, "/"),
        clusters: service.clusters(&actor),
        options: Params::default(),
        earlier: None,
        files: Vec::new(),
    })
}

pub async fn edit(State(service): State<Service>, Session(actor): Session, Path(id): Path<String>) -> Rendered {
    let options = service.plan_header(&actor, &id).await?.options;
    let stored = service.inputs_to_edit(&actor, &id).await?;
    let room = service.reserve_to_parse(&stored).await?;
    let files = blocking(move || editing::files(&room.hold(stored), &options)).await??;
    let earlier = service.read_plan(&actor, &id).await?;
    // Edited manifests are no longer those of the commit, so they must not speak for its pull request.
    let options = PlanOptions {
        cluster: Some(earlier.header.cluster.clone()),
        namespace: Some(earlier.header.namespace.clone()),
        pull_request: None,
        commit: None,
        ..earlier.header.options.clone()
    };
    render(&NewPlan {
        layout: Layout::new(&actor, "/"),
        clusters: service.clusters(&actor),
        options: Params::of_pairs(options.to_pairs()),
        earlier: Some(&earlier),
        files,
    })
}

pub async fn create(
    State(service): State<Service>,
    Session(actor): Session,
    request: Request,
) -> Result<Redirect, ServiceError> {
    service.check_may_plan(&actor)?;
    let Upload(parts) = Upload::from_request(request, &service).await?;
    submit(&service, &actor, PlanForm::read(parts)?).await
}

pub async fn resubmit(
    State(service): State<Service>,
    Session(actor): Session,
    Path(id): Path<String>,
    request: Request,
) -> Result<Redirect, ServiceError> {
    let options = service.plan_header(&actor, &id).await?.options;
    let stored = service.inputs_to_edit(&actor, &id).await?;
    let Upload(parts) = Upload::from_request(request, &service).await?;
    let mut form = PlanForm::read(parts)?;
    // Text that is pasted here adds to what was pasted before.
    for input in form.inputs.iter_mut().filter(|input| input.name == PASTED) {
        input.name = format!("text added to plan {}", id.short_id());
    }
    let edits = Edits { of_files: std::mem::take(&mut form.edits), added: std::mem::take(&mut form.inputs) };

    let typed = edits.typed(&stored);
    let room = service.reserve_to_parse(&typed).await?;
    let given = blocking(move || editing::names(&room.hold(typed))).await??;
    let room = service.reserve_to_parse(&stored).await?;
    form.inputs = blocking(move || edits.apply(&room.hold(stored), &options, &given)).await??;
    submit(&service, &actor, form).await
}

async fn submit(service: &Service, actor: &Actor, form: PlanForm) -> Result<Redirect, ServiceError> {
    let PlanForm { options, inputs, key, .. } = form;
    if inputs.is_empty() && !options.allow_empty {
        return Err(ServiceError::Invalid("paste some manifests, or choose files".to_owned()));
    }
    let plan =
        service.create_plan(actor, &key, Submission { options, inputs, background: true, for_rollout: false }).await?;
    Ok(Redirect::to(&format!("/plans/{}", plan.header.id)))
}

struct PlanForm {
    options: PlanOptions,
    inputs: Vec<Input>,
    /// By the position of the earlier plan's file.
    edits: Vec<(usize, FileEdit)>,
    key: IdempotencyKey,
}

impl PlanForm {
    fn read(parts: Vec<Input>) -> Result<Self, ServiceError> {
        let mut inputs = Vec::new();
        let mut edits = Vec::new();
        let mut pairs = Vec::new();
        let mut content = DefaultHasher::new();
        let mut key = None;
        for part in parts {
            (&part.name, &part.bytes).hash(&mut content);
            // The names of the form's fields start with a slash, as no file's name does.
            let Some(field) = part.name.strip_prefix('/') else {
                inputs.push(part);
                continue;
            };
            let text = String::from_utf8_lossy(&part.bytes).replace("\r\n", "\n");
            match field.split_once('/').unwrap_or((field, "")) {
                ("text", file) => edits.push((position(file)?, FileEdit::Text(text))),
                ("remove", file) => edits.push((position(file)?, FileEdit::Remove)),
                _ if text.trim().is_empty() => {}
                ("once", _) => key = Some(text),
                ("manifests", _) => inputs.push(Input { name: PASTED.to_owned(), bytes: text.into() }),
                _ => pairs.push((field.to_owned(), text)),
            }
        }
        let options = PlanOptions::from_pairs(pairs).map_err(|error| ServiceError::Invalid(error.to_string()))?;
        // A form that is changed and sent again is another request, not a double click.
        let key = IdempotencyKey(key.map(|key| format!("{key} {:x}", content.finish())));
        Ok(Self { options, inputs, edits, key })
    }
}

fn position(text: &str) -> Result<usize, ServiceError> {
    text.parse().map_err(|_| ServiceError::Invalid("the form names a file that the plan does not have".to_owned()))
}
