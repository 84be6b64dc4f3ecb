//! Manifests in a request's body: one stream under any content type, or multipart with one part per file.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, EXPECT};
use axum::http::request::Parts;
use futures::StreamExt;

use crate::manifest::{self, Input, MAX_BYTES, MAX_OBJECTS};
use crate::service::{ServiceError, blocking};

/// The manifests' own limit, with room for multipart's headers.
pub const MAX_BODY: usize = MAX_BYTES + (8 << 20);
const MAX_FILE_NAME: usize = 1024;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct Upload(pub Vec<Input>);

impl<S: Send + Sync> FromRequest<S> for Upload {
    type Rejection = ServiceError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ServiceError> {
        let (parts, body) = request.into_parts();
        let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_ascii_lowercase);
        let mut bytes = receive(&parts, body).await?;
        match header(CONTENT_ENCODING).as_deref() {
            None | Some("identity") => {}
            Some("gzip" | "x-gzip") => bytes = blocking(move || gunzip(&bytes)).await??,
            Some(other) => {
                return Err(ServiceError::Invalid(format!("Content-Encoding {other:?} is not supported; use gzip")));
            }
        }
        if header(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("multipart/form-data")) {
            return files(Request::from_parts(parts, Body::from(bytes))).await.map(Self);
        }
        Ok(Self(vec![Input { name: "request body".to_owned(), bytes }]))
    }
}

fn too_large() -> ServiceError {
    ServiceError::TooLarge(format!(
        "the manifests are over the limit of {} MiB; split them into several plans",
        MAX_BYTES >> 20
    ))
}

async fn receive(parts: &Parts, body: Body) -> Result<Bytes, ServiceError> {
    let declared = parts.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    let (mut stream, mut bytes) = (body.into_data_stream(), Vec::new());
    let broken = || ServiceError::Invalid("the request's body did not arrive whole".to_owned());
    while declared.unwrap_or(bytes.len()) <= MAX_BODY {
        match tokio::time::timeout(LONGEST_SILENCE, stream.next()).await.map_err(|_| broken())? {
            Some(chunk) => bytes.extend_from_slice(&chunk.map_err(|_| broken())?),
            None => return Ok(bytes.into()),
        }
    }
    // A client that is still sending would see a reset connection in place of the refusal.
    if !bytes.is_empty() || !parts.headers.contains_key(EXPECT) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(10), stream.for_each(|_| async {})));
    }
    Err(too_large())
}

fn gunzip(compressed: &[u8]) -> Result<Bytes, ServiceError> {
    let invalid = |error| ServiceError::Invalid(format!("the body is not valid gzip: {error}"));
    let bytes = manifest::gunzip(compressed, MAX_BODY).map_err(invalid)?;
    if bytes.len() > MAX_BODY { Err(too_large()) } else { Ok(bytes) }
}

async fn files(mut request: Request) -> Result<Vec<Input>, ServiceError> {
    let invalid = |cause: String| ServiceError::Invalid(format!("the multipart body cannot be read: {cause}"));
    DefaultBodyLimit::disable().apply(&mut request);
    let mut form = Multipart::from_request(request, &()).await.map_err(|error| invalid(error.body_text()))?;
    let mut inputs = Vec::new();
    while let Some(part) = form.next_field().await.map_err(|error| invalid(error.body_text()))? {
        let name =
            part.file_name().filter(|name| !name.is_empty()).or(part.name()).unwrap_or("request body").to_owned();
        if name.len() > MAX_FILE_NAME {
            return Err(invalid(format!("part {} has a name of over {MAX_FILE_NAME} bytes", inputs.len() + 1)));
        } else if inputs.len() == MAX_OBJECTS {
            return Err(ServiceError::TooLarge(format!("a plan can have at most {MAX_OBJECTS} files")));
        }
        inputs.push(Input { name, bytes: part.bytes().await.map_err(|error| invalid(error.body_text()))? });
    }
    Ok(inputs)
}
