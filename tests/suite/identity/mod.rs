//! Who may do what: tokens, sign-in, scopes, the approval policy, hardening and notifications.

mod loopback;
mod provider;

pub use provider::Provider;
