//! The service's cookies. Scripts cannot read them, and other sites' forms do not send them.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::AppendHeaders;
use cookie::SameSite;

use super::is_https;
use crate::service::Service;
use crate::service::identity::SIGN_IN_TIME;

#[derive(Clone, Copy)]
pub(super) enum Cookie {
    Session,
    /// An OpenID Connect sign-in that is under way.
    Attempt,
    /// Why a sign-in failed, on its way to the form.
    Problem,
}

pub(super) type SetCookie = AppendHeaders<[(HeaderName, String); 1]>;

impl Cookie {
    fn name(self, service: &Service) -> String {
        // A browser lets no other host of the domain set a cookie with this prefix.
        let prefix = if is_https(service) { "__Host-" } else { "" };
        let name = match self {
            Self::Session => "session",
            Self::Attempt => "attempt",
            Self::Problem => "problem",
        };
        format!("{prefix}kubeplan-{name}")
    }

    pub fn read(self, headers: &HeaderMap, service: &Service) -> Option<String> {
        let name = self.name(service);
        // Lossy, since another application on this host may have set a cookie that is not ASCII.
        let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut cookies = lines.flat_map(cookie::Cookie::split_parse).flatten();
        cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    pub fn set(self, value: &str, service: &Service) -> SetCookie {
        let lifetime = if let Self::Session = self { service.config.sessions.lifetime } else { SIGN_IN_TIME };
        self.header(value, lifetime, service)
    }

    pub fn clear(self, service: &Service) -> SetCookie {
        self.header("", Duration::ZERO, service)
    }

    fn header(self, value: &str, lifetime: Duration, service: &Service) -> SetCookie {
        let cookie = cookie::Cookie::build((self.name(service), value))
            .path("/")
            .http_only(true)
            .secure(is_https(service))
            // Not `Strict`: a link from a pull request must arrive signed in.
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default());
        AppendHeaders([(SET_COOKIE, cookie.to_string())])
    }
}
