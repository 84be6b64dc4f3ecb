//! The HTTP doors: the API and the web UI.

mod api;
mod guard;
mod ui;
