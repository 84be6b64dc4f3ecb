//! The service's HTTP API, as a client sees it.

pub mod credentials;
mod events;
mod plans;
mod rollouts;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;
use uuid::Uuid;

pub use events::Event;

use super::CliError;
use crate::forge::{cause, client_for};
use crate::wire::{Page, Problem};
use credentials::{Credential, Logins};

/// How long to keep trying a service that has not answered yet. The address may simply be wrong.
const PATIENCE_AT_FIRST: Duration = Duration::from_secs(3);
/// The same once it has answered: long enough for a restart.
const PATIENCE: Duration = Duration::from_secs(120);
const DEADLINE: Duration = Duration::from_secs(600);
/// The most items that the service puts on a page.
const PAGE: usize = 500;

/// Where the service is.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Service")]
pub struct Remote {
    /// The service's address [default: that of the last login]
    #[arg(long, env = "KUBEPLAN_URL", hide_env_values = true)]
    url: Option<String>,
    /// Certificates in PEM to trust for the service, in place of the system's
    #[arg(long, env = "KUBEPLAN_CA_FILE", hide_env_values = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl Remote {
    pub fn is_named(&self) -> Result<bool, CliError> {
        Ok(self.url.as_ref().is_some_and(|url| !url.is_empty()) || Logins::load()?.current.is_some())
    }

    pub fn connect(self) -> Result<Api, CliError> {
        let url = match self.url.filter(|url| !url.is_empty()) {
            Some(url) => web_address(&url)?,
            None => Logins::load()?.current.ok_or_else(|| {
                CliError::refused("no service is named", "Set KUBEPLAN_URL, pass --url, or run `kubeplan login URL`.")
            })?,
        };
        let credential = Credential::find(&url)?;
        Api::new(url, credential, self.ca_file)
    }
}

pub fn web_address(text: &str) -> Result<Url, CliError> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
    let mut url = url.ok_or_else(|| {
        CliError::refused(
            "the address is no http:// or https:// URL, or holds a password",
            "It reads like https://HOST[:PORT].",
        )
    })?;
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty();
    }
    Ok(url)
}

pub struct Api {
    url: Url,
    credential: Credential,
    client: reqwest::Client,
    patience: Cell<Duration>,
}

impl Api {
    pub fn new(url: Url, credential: Credential, ca_file: Option<PathBuf>) -> Result<Self, CliError> {
        let mut client = client_for(&url);
        if let Some(file) = ca_file {
            let pem = std::fs::read(&file).map_err(CliError::io(format!("read {}", file.display())))?;
            let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
            client = client.tls_certs_only(certificates.ok_or_else(|| {
                CliError::refused(format!("{} holds no certificate", file.display()), "--ca-file takes a file in PEM.")
            })?);
        }
        let client = client.build().map_err(|error| CliError::Unreachable { url: url.clone(), cause: cause(error) })?;
        Ok(Self { url, credential, client, patience: Cell::new(PATIENCE_AT_FIRST) })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, CliError> {
        self.call(Method::GET, path, |request| request).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T, CliError> {
        self.call(Method::POST, path, |request| request.json(body)).await
    }

    /// Gives the text of the reply's `Warning` header, if it has one.
    pub async fn delete(&self, path: &[&str]) -> Result<Option<String>, CliError> {
        let reply = self.send(Method::DELETE, path, |call| call.timeout(DEADLINE), async |reply| Ok(reply)).await?;
        let warning = reply.headers().get("warning").and_then(|warning| warning.to_str().ok());
        Ok(warning.and_then(|warning| serde_json::from_str(warning.strip_prefix("299 - ")?).ok()))
    }

    /// Up to `limit` items, from as many pages as that takes. `filter` sets neither `limit` nor `cursor`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        filter: &impl Serialize,
        limit: usize,
    ) -> Result<Page<T>, CliError> {
        let mut all = Page { items: Vec::new(), next: None };
        loop {
            let size = [("limit", PAGE.min(limit - all.items.len()))];
            let cursor = [("cursor", all.next.take())];
            let page: Page<T> =
                self.call(Method::GET, path, |call| call.query(filter).query(&size).query(&cursor)).await?;
            // A page can be empty and not the last, for a caller who can see few of many plans.
            all.next = page.next;
            all.items.extend(page.items);
            if all.next.is_none() || all.items.len() >= limit {
                return Ok(all);
            }
        }
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, CliError> {
        let body =
            self.send(method, path, |call| fill(call).timeout(DEADLINE), async |reply| reply.bytes().await).await?;
        // An empty reply reads as null, for callers that expect nothing.
        let json: &[u8] = if body.is_empty() { b"null" } else { &body };
        serde_json::from_slice(json).map_err(|error| self.foreign(error.to_string()))
    }

    /// Sends a request until the service has answered it and `read` has the reply. Every try of a POST carries the
    /// same Idempotency-Key, so it takes effect once.
    async fn send<T>(
        &self,
        method: Method,
        path: &[&str],
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
        read: impl AsyncFn(Response) -> reqwest::Result<T>,
    ) -> Result<T, CliError> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        let key = Uuid::now_v7().to_string();
        let mut failing_since = None;
        let mut pause = Duration::from_millis(200);
        loop {
            let mut request =
                self.client.request(method.clone(), url.clone()).bearer_auth(self.credential.token().await?);
            if method == Method::POST {
                request = request.header("idempotency-key", &key);
            }
            let (error, wait) = match fill(request).send().await {
                Ok(reply) if reply.status().is_success() => {
                    self.patience.set(PATIENCE);
                    match read(reply).await {
                        Ok(value) => return Ok(value),
                        Err(error) => (self.unreachable(error), Some(pause)),
                    }
                }
                Ok(reply) => self.refusal(reply, pause).await,
                Err(error) => (self.unreachable(error), Some(pause)),
            };
            let failing = failing_since.get_or_insert_with(Instant::now).elapsed();
            match wait {
                Some(wait) if failing + wait <= self.patience.get() => tokio::time::sleep(wait).await,
                _ => return Err(error),
            }
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    /// The error, and the time after which another try may do better.
    async fn refusal(&self, reply: Response, pause: Duration) -> (CliError, Option<Duration>) {
        let status = reply.status();
        let header = |name| reply.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let told = header("retry-after").and_then(|seconds| seconds.parse::<u32>().ok());
        let told = told.map(|seconds| Duration::from_secs(seconds.into()).max(pause));
        let moved = header("location").map(|location| format!(", to {location}")).unwrap_or_default();
        let problem = reply.json::<Problem>().await;
        // Without a problem document, these come from a proxy whose service is restarting.
        let is_gateway = problem.is_err() && matches!(status.as_u16(), 502..=504);
        let wait = told.or((is_gateway || status == StatusCode::TOO_MANY_REQUESTS).then_some(pause));
        if wait.is_some() {
            self.patience.set(PATIENCE);
        }
        (problem.map_or_else(|_| self.foreign(format!("{status}{moved}")), |it| CliError::Problem(it.into())), wait)
    }

    fn unreachable(&self, error: reqwest::Error) -> CliError {
        // The service may have had the request, and only another try tells what became of it.
        if !error.is_connect() && !error.is_builder() {
            self.patience.set(self.patience.get().max(PATIENCE / 4));
        }
        CliError::Unreachable { url: self.url.clone(), cause: cause(error) }
    }

    fn foreign(&self, cause: String) -> CliError {
        CliError::Foreign { url: self.url.clone(), cause }
    }
}
