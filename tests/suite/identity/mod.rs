//! Who may do what: tokens, sign-in, scopes, the approval policy, hardening and notifications.

mod browser;
mod ci;
mod hardening;
mod loopback;
mod notifications;
mod people;
mod policy;
mod provider;
mod real_provider;
mod routes;
mod scopes;
mod sessions;
mod tokens;

use serde_json::Value;

use crate::harness::{Client, Reply};
pub use provider::Provider;

const TOKENS: &str = "/api/v1/tokens";
const WHOAMI: &str = "/api/v1/whoami";

/// Asserts the status of a problem, and gives its text.
#[track_caller]
fn detail(reply: &Reply, status: u16) -> String {
    reply.expect(status)["detail"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn id_of(holder: &Client) -> String {
    holder.get(WHOAMI).expect(200)["tokenId"].as_str().unwrap().to_owned()
}

#[track_caller]
fn mint(maker: &Client, body: &Value) -> Client {
    maker.with_token(maker.post(TOKENS, body).expect(201)["token"].as_str().unwrap())
}
