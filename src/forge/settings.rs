//! A forge that the service itself writes to, as the configuration file describes it.

use serde::Deserialize;
use url::Url;

use super::app::GithubApp;
use super::{Forge, ForgeError, ForgeKind, client_for};
use crate::auth::{Actor, ActorKind};
use crate::keyring::Secret;
use crate::keyring::tls::ExtraRoots;
use crate::plan::CiOrigin;
use crate::plan::policy::matches;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct ForgeSettings {
    kind: ForgeKind,
    api: Url,
    credential: Credential,
    repositories: Vec<String>,
    /// Who signs the tokens of this forge's CI jobs.
    issuer: Option<String>,
    /// The names of API tokens whose word on repository and pull request is believed.
    planners: Vec<String>,
}

#[derive(Debug, Clone)]
enum Credential {
    Token(Secret),
    App(GithubApp),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    kind: ForgeKind,
    url: Option<Url>,
    token: Option<Secret>,
    app: Option<GithubApp>,
    repositories: Vec<String>,
    issuer: Option<String>,
    #[serde(default)]
    planners: Vec<String>,
}

impl TryFrom<Written> for ForgeSettings {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, &'static str> {
        let Written { kind, url, token, app, repositories, issuer, planners } = written;
        let public = match kind {
            ForgeKind::Github => Some(("https://api.github.com", "https://token.actions.githubusercontent.com")),
            ForgeKind::Gitlab => Some(("https://gitlab.com/api/v4", "https://gitlab.com")),
            ForgeKind::Gitea => None,
        };
        let api = url
            .or_else(|| Url::parse(public?.0).ok())
            .ok_or("a forge needs the url of its API, such as https://HOST/api/v1")?;
        if !matches!(api.scheme(), "http" | "https") || api.password().is_some() {
            return Err("a forge's url starts with https:// or http://, and holds no password");
        }
        // Another server's repositories can have the same names as the public one's.
        let is_public = |(url, _): &(&str, &str)| api.as_str().trim_end_matches('/') == *url;
        let issuer = issuer.or(public.filter(is_public).map(|(_, issuer)| issuer.to_owned()));
        if issuer.is_none() && planners.is_empty() {
            return Err("say whose plans belong to this forge: issuer for its CI jobs, or planners for API tokens");
        }
        if repositories.is_empty() {
            return Err("a forge needs repositories, such as [acme/shop] or [acme/*]");
        }
        let credential = match (token, app) {
            (Some(token), None) => Credential::Token(token),
            (None, Some(app)) if kind == ForgeKind::Github => Credential::App(app),
            _ => return Err("a forge needs a token, or on GitHub an app in its place"),
        };
        Ok(Self { kind, api, credential, repositories, issuer, planners })
    }
}

impl ForgeSettings {
    /// Whether a plan or a rollout is known to be for this repository on this forge. `author` is who sent it.
    pub fn covers(&self, repository: &str, verified: Option<&CiOrigin>, author: &Actor) -> bool {
        let is_believed = match verified {
            Some(origin) => self.issuer.as_ref() == Some(&origin.issuer) && origin.repository == repository,
            None => author.kind == ActorKind::Token && self.planners.contains(&author.name),
        };
        is_believed && self.repositories.iter().any(|pattern| matches(pattern, repository))
    }

    /// Tells it from other forges, across restarts and changes of the configuration.
    pub fn name(&self) -> String {
        format!("forge {}", self.api)
    }

    pub async fn connect(&self, repository: &str, roots: &ExtraRoots, announce: fn(&str)) -> Result<Forge, ForgeError> {
        let client = if self.api.scheme() == "http" { client_for(&self.api) } else { roots.http_client() };
        let with = |token: String| Forge::new(self.kind, self.api.clone(), repository, token, client, announce);
        match &self.credential {
            Credential::Token(token) => with(token.expose().to_owned()),
            Credential::App(app) => with(app.token()?)?.into_installation().await,
        }
    }
}
