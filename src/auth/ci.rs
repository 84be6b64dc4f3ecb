//! Signs CI jobs in by the tokens that GitHub Actions and GitLab issue to them.

use url::Url;

use super::issuer::{AuthError, Claims, Issuer, refused};
use super::{Actor, ActorKind, CiKind, CiRule, CiSettings, Grant};
use crate::plan::CiOrigin;
use crate::plan::policy::matches;

pub struct CiSystems(Vec<CiSystem>);

struct CiSystem {
    settings: CiSettings,
    issuer: Issuer,
    audience: Vec<String>,
}

/// Whether a bearer token is a JWT rather than an API token.
pub fn is_jwt(token: &str) -> bool {
    token.starts_with("eyJ") && token.matches('.').count() == 2
}

impl CiSystems {
    pub fn new(settings: &[CiSettings], public_url: &Url) -> Result<Self, AuthError> {
        let own = vec![public_url.as_str().trim_end_matches('/').to_owned(), public_url.to_string()];
        let system = |settings: &CiSettings| {
            let audience = settings.audience.clone().map_or_else(|| own.clone(), |audience| vec![audience]);
            Ok(CiSystem { issuer: Issuer::new(settings.issuer())?, settings: settings.clone(), audience })
        };
        settings.iter().map(system).collect::<Result<_, _>>().map(Self)
    }

    pub async fn authenticate(&self, token: &str) -> Result<Actor, AuthError> {
        // Unchecked claims only choose among the configured issuers, so a token cannot make the service call out.
        let unchecked = jsonwebtoken::dangerous::insecure_decode_claims::<Claims>(token);
        let named = unchecked.map_err(|_| refused("the token is malformed"))?.text("iss");
        let system = self.0.iter().find(|system| named.as_deref() == Some(system.settings.issuer()));
        let system = system.ok_or_else(|| refused("the token's issuer is not among those configured under `ci`"))?;
        job(&system.settings, &system.issuer.verify(token, &system.audience).await?)
    }
}

fn job(settings: &CiSettings, claims: &Claims) -> Result<Actor, AuthError> {
    let (repository, login, reference) = match settings.kind {
        CiKind::Github => ("repository", "actor", "ref"),
        CiKind::Gitlab => ("project_path", "user_login", "ref_path"),
    };
    let required = |claim| claims.text(claim).ok_or_else(|| refused(format!("the token lacks the claim {claim}")));
    // Without the login, nothing would keep whoever started the job from approving its plan.
    let (repository, login) = (required(repository)?, required(login)?);
    let rules: Vec<_> = settings.rules.iter().filter(|rule| accepts(rule, claims)).collect();
    if rules.is_empty() {
        let subject = claims.text("sub").unwrap_or_default();
        return Err(refused(format!("the token is genuine, but no rule under `ci` accepts the claims of {subject:?}")));
    }

    let grant = |rule: &&CiRule| Grant {
        roles: rule.roles.clone(),
        clusters: rule.clusters.clone(),
        namespaces: rule.namespaces.clone(),
    };
    let (key, name) = (format!("{}:{repository}", settings.short_name()), format!("{login} via {repository}"));
    let mut actor = Actor::new(ActorKind::Ci, &key, &name, rules.iter().map(grant).collect());
    actor.also_known_as([login.as_str()].into_iter().chain(claims.text("user_email").as_deref()));
    actor.groups = rules.iter().flat_map(|rule| rule.groups.clone()).collect();
    actor.ci = Some(CiOrigin {
        issuer: settings.issuer().to_owned(),
        repository,
        commit: claims.text("sha"),
        pull_request: claims.text(reference).as_deref().and_then(pull_request).map(str::to_owned),
        actor: Some(login),
    });
    Ok(actor)
}

fn accepts(rule: &CiRule, claims: &Claims) -> bool {
    rule.claims.iter().all(|(claim, accepted)| {
        claims.texts(claim).iter().any(|value| accepted.0.iter().any(|pattern| matches(pattern, value)))
    })
}

fn pull_request(reference: &str) -> Option<&str> {
    let rest = reference.strip_prefix("refs/pull/").or_else(|| reference.strip_prefix("refs/merge-requests/"))?;
    rest.split('/').next()
}
