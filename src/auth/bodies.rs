//! Bodies of the API's requests and replies about identity.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Actor, ActorKind, Grant, Role};
use crate::plan::{CiOrigin, Time};

/// Asks for an API token.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    /// Unless it is personal, the token's identity: tokens of one name count as one person.
    pub name: String,
    pub roles: Vec<Role>,
    /// Names, or prefixes such as `team-*`. When left out: every namespace, and cluster-scoped objects.
    pub namespaces: Option<Vec<String>>,
    /// Names or prefixes. When left out: every cluster.
    pub clusters: Option<Vec<String>>,
    /// The groups it belongs to, for the approval policy and for impersonation. A personal token has its owner's.
    #[serde(default)]
    pub groups: Vec<String>,
    /// Such as `12h` or `30d`. 90 days unless the service is configured otherwise.
    pub expires_in: Option<String>,
    /// A personal token acts as the caller, never with more rights than the caller has at the time. Any other token
    /// is its own identity, and only an admin can make one.
    #[serde(default)]
    pub personal: bool,
}

/// Roles, and where they hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Access {
    pub roles: Vec<Role>,
    /// Null: every cluster.
    pub clusters: Option<Vec<String>>,
    /// Null: every namespace, and cluster-scoped objects.
    pub namespaces: Option<Vec<String>>,
}

impl From<&Grant> for Access {
    fn from(grant: &Grant) -> Self {
        Self {
            roles: grant.roles.clone(),
            clusters: grant.clusters.patterns().map(<[_]>::to_vec),
            namespaces: grant.namespaces.patterns().map(<[_]>::to_vec),
        }
    }
}

/// An API token, without its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenInfo {
    pub id: String,
    pub name: String,
    #[serde(flatten)]
    pub access: Access,
    pub groups: Vec<String>,
    /// Whom a personal token acts as. Null for a token that is its own identity.
    pub owner: Option<String>,
    pub created_by: String,
    pub created_at: Time,
    /// Null only for the first admin token.
    pub expires_at: Option<Time>,
    /// To within a minute.
    pub last_used_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

/// A token with its secret, which is shown only this once.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub token: String,
    #[serde(flatten)]
    pub info: TokenInfo,
}

/// The caller, as the service sees them.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Whoami {
    pub name: String,
    pub kind: ActorKind,
    pub groups: Vec<String>,
    pub access: Vec<Access>,
    /// What a CI job's token says.
    pub verified: Option<CiOrigin>,
    /// The id of the API token that was presented.
    pub token_id: Option<String>,
    /// The user that Kubernetes sees in a cluster that is set to impersonate.
    pub kubernetes_user: String,
}

impl From<&Actor> for Whoami {
    fn from(actor: &Actor) -> Self {
        Self {
            name: actor.name.clone(),
            kind: actor.kind,
            groups: actor.groups.clone(),
            access: actor.grants.iter().map(Access::from).collect(),
            verified: actor.ci.clone(),
            token_id: actor.token.clone(),
            kubernetes_user: actor.kubernetes_user(),
        }
    }
}

/// Asks for a link that signs a browser in as the caller's token.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSignInLink {
    /// The page to land on, such as `/plans/ID`. The inbox by default.
    pub next: Option<String>,
}

/// A link that works once.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignInLink {
    pub url: String,
    pub expires_at: Time,
}
