//! What all pages share: the header with its menu.

use askama::Template;
use axum::response::Html;

use super::assets;
use crate::auth::{Actor, Role};
use crate::service::ServiceError;

pub type Rendered = Result<Html<String>, ServiceError>;

pub fn render(page: &impl Template) -> Rendered {
    page.render().map(Html).map_err(|error| ServiceError::Internal(format!("a page cannot be rendered: {error}")))
}

#[derive(Default)]
pub struct Layout<'a> {
    pub actor: Option<&'a Actor>,
    /// The path of the menu's entry that the page belongs to.
    section: &'static str,
}

impl<'a> Layout<'a> {
    pub fn new(actor: &'a Actor, section: &'static str) -> Self {
        Self { actor: Some(actor), section }
    }

    pub fn sections(&self) -> Vec<(&'static str, &'static str)> {
        let mut sections = vec![
            ("/", "Plans"),
            ("/rollouts", "Rollouts"),
            ("/sets", "Sets"),
            ("/clusters", "Clusters"),
            ("/tokens", "Tokens"),
        ];
        if self.actor.is_some_and(|actor| actor.has_everywhere(Role::Admin)) {
            sections.push(("/audit", "Audit log"));
        }
        sections.push(("/docs/", "API"));
        sections
    }

    pub fn is_at(&self, path: &str) -> bool {
        self.section == path
    }

    pub fn has(&self, role: &Role) -> bool {
        self.actor.is_some_and(|actor| actor.has(*role))
    }

    pub fn version(&self) -> &'static str {
        &assets::VERSION
    }

    /// For a form, so that a double click or a reload takes effect once.
    pub fn idempotency_key(&self) -> uuid::Uuid {
        uuid::Uuid::now_v7()
    }
}
