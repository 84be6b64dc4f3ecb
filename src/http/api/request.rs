//! Parts of a request that several routes read.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::Uri;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use crate::service::{IdempotencyKey, ServiceError};

/// A JSON body under any content type, since `curl -d` names another. No body, or `null`, reads as `{}`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ServiceError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ServiceError> {
        let bytes = Bytes::from_request(request, state).await.map_err(|refusal| match refusal.status().as_u16() {
            413 => ServiceError::TooLarge("a JSON body can have at most 2 MiB".to_owned()),
            _ => ServiceError::Invalid(refusal.body_text()),
        })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        let invalid =
            |cause: String| ServiceError::Invalid(format!("the body is not the JSON that this route takes: {cause}"));
        match json.first() {
            _ if matches!(json.trim_ascii_end(), b"" | b"null") => serde_json::from_slice(b"{}"),
            Some(b'{') => serde_json::from_slice(json),
            _ => return Err(invalid("expected an object".to_owned())),
        }
        .map(Self)
        .map_err(|error| invalid(error.to_string()))
    }
}

pub fn parse_query<T: DeserializeOwned>(pairs: Vec<(String, String)>) -> Result<T, ServiceError> {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let uri: Uri =
        format!("/?{query}").parse().map_err(|_| ServiceError::Invalid("the query is too long".to_owned()))?;
    Query::try_from_uri(&uri).map(|Query(parsed)| parsed).map_err(|error| ServiceError::Invalid(error.body_text()))
}

impl<S: Send + Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let key = parts.headers.get("idempotency-key").filter(|key| !key.is_empty());
        Ok(Self(key.map(|key| key.as_bytes().escape_ascii().to_string())))
    }
}

/// The header `Kubeplan-Run`.
pub struct CiRun(pub Option<u64>);

impl<S: Send + Sync> FromRequestParts<S> for CiRun {
    type Rejection = ServiceError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ServiceError> {
        let Some(header) = parts.headers.get("kubeplan-run").filter(|run| !run.is_empty()) else {
            return Ok(Self(None));
        };
        let run = header.to_str().ok().and_then(|run| run.parse().ok());
        run.map(Some)
            .map(Self)
            .ok_or_else(|| ServiceError::Invalid("the header Kubeplan-Run is not a whole number".into()))
    }
}

const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

/// The `Prefer` header (RFC 7240), whose unknown or malformed preferences are to be ignored.
#[derive(Debug, Default, PartialEq)]
pub struct Prefer {
    pub respond_async: bool,
    pub wait: Duration,
}

impl Prefer {
    fn parse<'a>(headers: impl Iterator<Item = &'a str>) -> Self {
        let mut prefer = Self::default();
        for preference in headers.flat_map(|header| header.split([',', ';'])) {
            let (name, value) = preference.split_once('=').unwrap_or((preference, ""));
            match (name.trim().to_ascii_lowercase().as_str(), value.trim().trim_matches('"').parse()) {
                ("respond-async", _) => prefer.respond_async = true,
                ("wait", Ok(seconds)) => prefer.wait = Duration::from_secs(seconds).min(LONGEST_WAIT),
                _ => {}
            }
        }
        prefer
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Prefer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(parts.headers.get_all("prefer").iter().filter_map(|header| header.to_str().ok())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preferences_are_read_in_any_spelling() {
        let both = Prefer { respond_async: true, wait: Duration::from_secs(30) };
        assert_eq!(Prefer::parse(["Respond-Async, wait = \"30\""].into_iter()), both);
        assert_eq!(Prefer::parse(["wait=30", "handling=lenient,respond-async"].into_iter()), both);
        assert_eq!(Prefer::parse(["wait=soon, wait=-1"].into_iter()), Prefer::default());
    }
}
