//! HTTP calls, to kubeplan and to the API server.

use std::sync::{Arc, RwLock};

use reqwest::blocking::RequestBuilder;
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Method};
use serde_json::{Value, json};

use super::{PATIENCE, Run, eventually, kubeplan};

/// `/api/v1/plans/ID` followed by `rest`, such as `/approvals` or `?format=text`.
#[track_caller]
pub fn plan_path(plan: &Value, rest: &str) -> String {
    format!("/api/v1/plans/{}{rest}", plan["id"].as_str().unwrap_or_else(|| panic!("not a plan: {plan:#}")))
}

/// One caller of one server, also after a restart on another port. Paths are whole: `/api/v1/plans`, `/healthz`.
/// It follows no redirect and keeps no cookie.
#[derive(Clone)]
pub struct Client {
    http: reqwest::blocking::Client,
    url: Arc<RwLock<String>>,
    /// Empty for an anonymous caller.
    pub token: String,
}

impl Client {
    /// An anonymous caller that trusts only these certificates, in PEM.
    pub fn new(url: &str, certificates: &[u8]) -> Self {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback tests do not need")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::blocking::Client::builder()
            .tls_certs_only(Certificate::from_pem_bundle(certificates).unwrap())
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .timeout(PATIENCE * 2);
        Self { http: http.build().unwrap(), url: Arc::new(RwLock::new(url.to_owned())), token: String::new() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn url(&self) -> String {
        self.url.read().unwrap().clone()
    }

    pub(super) fn move_to(&self, url: &str) {
        url.clone_into(&mut self.url.write().unwrap());
    }

    /// For headers, other bodies or streaming. `Reply::to` sends it.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), self.url() + path);
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        Reply::to(self.request("GET", path))
    }

    /// Posts JSON, or nothing for `Value::Null`.
    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        let request = self.request("POST", path);
        Reply::to(if body.is_null() { request } else { request.json(body) })
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request("DELETE", path))
    }

    /// Posts manifests. `options` is a query string, such as `set=shop&prune=true`.
    #[track_caller]
    pub fn plan(&self, manifests: &str, options: &str) -> Reply {
        Reply::to(self.request("POST", &format!("/api/v1/plans?{options}")).body(manifests.to_owned()))
    }

    #[track_caller]
    pub fn approve(&self, plan: &Value) -> Reply {
        self.post(&plan_path(plan, "/approvals"), &json!({"digest": plan["digest"]}))
    }

    /// Asks for an execution without waiting for it.
    #[track_caller]
    pub fn start_execution(&self, plan: &Value) -> Reply {
        self.post(&plan_path(plan, "/executions"), &Value::Null)
    }

    /// Waits until the plan's latest execution has ended, and gives it.
    #[track_caller]
    pub fn ended_execution(&self, plan: &Value) -> Value {
        eventually("the execution to end", || {
            let latest = self.get(&plan_path(plan, "/executions")).expect(200)["items"][0].take();
            (!matches!(latest["state"].as_str(), None | Some("queued" | "running"))).then_some(latest)
        })
    }

    /// The command line, signed in as this caller.
    pub fn cli(&self, args: &[&str]) -> Run {
        kubeplan(args).env("KUBEPLAN_URL", self.url()).env("KUBEPLAN_TOKEN", &self.token)
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).unwrap()
    }

    /// For a server that may be gone.
    pub fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        Ok(Self { status: response.status().as_u16(), headers: response.headers().clone(), text: response.text()? })
    }

    /// Asserts the status, and gives the body: JSON if it is JSON, else a string.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "wrong status, with the body {}", self.text);
        serde_json::from_str(&self.text).unwrap_or_else(|_| self.text.clone().into())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// Empty when the header is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}
