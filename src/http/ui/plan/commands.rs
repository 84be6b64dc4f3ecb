//! What the buttons of a plan's page do.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};

use super::page;
use crate::auth::Actor;
use crate::http::guard::Session;
use crate::http::problem::describe;
use crate::http::ui::buttons::{Command, Feedback};
use crate::http::ui::params::{FormFields, Params};
use crate::plan::Decision;
use crate::service::{Service, ServiceError};

/// A refusal shows the plan as it stands, with the reason. A comment that was not recorded is shown again.
pub async fn post(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, word)): Path<(String, String)>,
    headers: HeaderMap,
    FormFields(form): FormFields,
) -> Result<Response, ServiceError> {
    let command = Command::named(&word)?;
    let (status, id, problem) = match run(&service, &actor, &id, command, &form).await {
        Ok(next) if command.takes_comment() || !form.has("comment") => {
            return Ok(Redirect::to(&format!("/plans/{next}")).into_response());
        }
        Ok(next) => (StatusCode::OK, next, None),
        Err(error) => {
            let (status, problem) = describe(&error);
            (status, id, Some(problem))
        }
    };
    let params = Params::new(&format!("/plans/{id}"), b"");
    let feedback = Feedback { problem, comment: form.get("comment").to_owned(), ..Feedback::default() };
    Ok((status, page(&service, actor, &id, params, &headers, feedback).await?).into_response())
}

/// Opening a button's address does nothing but lead to the plan.
pub async fn get(
    State(service): State<Service>,
    Session(actor): Session,
    Path((id, word)): Path<(String, String)>,
) -> Result<Redirect, ServiceError> {
    Command::named(&word)?;
    Ok(Redirect::to(&format!("/plans/{}", service.plan_header(&actor, &id).await?.id)))
}

/// Gives the id of the plan to show next.
async fn run(
    service: &Service,
    actor: &Actor,
    id: &str,
    command: Command,
    form: &Params,
) -> Result<String, ServiceError> {
    let key = form.idempotency_key(command.as_str());
    let decide =
        |decision| service.decide(actor, &key, id, decision, Some(form.get("digest")), form.optional("comment"));
    let replan = async |options| Ok(service.replan_with(actor, &key, id, options).await?.header.id);
    match command {
        Command::Approve => drop(decide(Decision::Approved).await?),
        Command::Reject => drop(decide(Decision::Rejected).await?),
        Command::Execute | Command::Schedule | Command::Override => {
            service.execute(actor, &key, id, command.execution(form)?).await?;
        }
        Command::Cancel => drop(service.cancel(actor, &key, id).await?),
        Command::Replan => return replan(Vec::new()).await,
        Command::TakeOver => return replan(vec![("forceConflicts".to_owned(), "true".to_owned())]).await,
        Command::KeepLive => {
            return replan(form.all("field").map(|path| ("ignore".to_owned(), path.to_owned())).collect()).await;
        }
        Command::Revert => return Ok(service.revert(actor, &key, id).await?.header.id),
    }
    Ok(id.to_owned())
}
