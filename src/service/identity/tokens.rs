//! Making, listing and revoking API tokens.

use super::unauthenticated;
use crate::auth::{Actor, ActorKind, CreatedToken, Grant, NewToken, Role, TokenInfo};
use crate::keyring::random_token;
use crate::plan::policy::Names;
use crate::plan::{Time, parse_duration};
use crate::service::{IdempotencyKey, Service, ServiceError, new_id};
use crate::store::{AuditAction, TokenKind, TokenRecord, TokenTerms, Tx};

const DAY: u64 = 24 * 3600;
const MAX_NAME_CHARS: usize = 100;
const MAX_GROUPS: usize = 50;
const MAX_PERSONAL_TOKENS: usize = 100;
const NO_ADMIN_LEFT: &str = "this is the last admin token. To have one again, restart the service with a new value in \
                             KUBEPLAN_ADMIN_TOKEN";

/// The prefix lets secret scanners recognise one.
pub(super) fn new_secret() -> String {
    format!("kp_{}", random_token())
}

/// The identity is the name, so replacing a token does not make its holder someone else.
pub(super) fn service_identity(name: &str, grant: &Grant, groups: Vec<String>) -> Actor {
    Actor { groups, ..Actor::new(ActorKind::Token, &name.to_lowercase(), name, vec![grant.clone()]) }
}

pub(super) fn new_record(terms: TokenTerms, holder: Actor, parent_id: Option<String>) -> TokenRecord {
    let holder_seen_at = terms.created_at;
    TokenRecord { id: new_id(), terms, holder, holder_seen_at, parent_id, last_used_at: None, revoked_at: None }
}

pub(super) async fn insert(tx: &mut Tx, hash: &str, token: &TokenRecord) -> Result<(), ServiceError> {
    let TokenTerms { name, grant, created_by, .. } = &token.terms;
    let roles: Vec<_> = grant.roles.iter().map(|role| role.as_str()).collect();
    let mut detail = format!("{name} ({}): {}", token.id, roles.join(", "));
    let scope = grant.within(&token.holder.grants);
    detail += &format!("; clusters: {}; namespaces: {}", scope.clusters, scope.namespaces);
    match token.terms.kind {
        TokenKind::Personal => detail += "; personal",
        _ if !token.holder.groups.is_empty() => detail += &format!("; groups: {}", token.holder.groups.join(", ")),
        _ => {}
    }
    tx.insert_token(hash, token).await?;
    Ok(tx.audit(created_by, AuditAction::TokenCreated, None, &detail).await?)
}

/// Whether the actor sees the token and can revoke it. Of tokens, each has a say only over itself and what it made.
fn manages(actor: &Actor, token: &TokenRecord) -> bool {
    let is_own = match &actor.token {
        Some(id) => token.id == *id || token.parent_id.as_ref() == Some(id),
        None => token.holder.id == actor.id,
    };
    is_own || actor.administers(&token.terms.grant)
}

fn is_live(token: &TokenRecord) -> bool {
    token.revoked_at.is_none() && token.terms.expires_at.is_none_or(|end| end > Time::now())
}

fn forbidden<T>(message: &str) -> Result<T, ServiceError> {
    Err(ServiceError::Forbidden(message.to_owned()))
}

/// Names go into the audit log, and into headers when impersonating.
fn check_label(what: &str, text: &str) -> Result<(), ServiceError> {
    let is_hidden = |c: char| crate::render::is_hidden(c) || (c.is_whitespace() && c != ' ');
    if (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && text.trim() == text && !text.contains(is_hidden) {
        return Ok(());
    }
    Err(ServiceError::Invalid(format!(
        "{what} must be 1 to {MAX_NAME_CHARS} visible characters, and not start or end with a space"
    )))
}

impl Service {
    pub async fn create_token(
        &self,
        actor: &Actor,
        key: &IdempotencyKey,
        request: NewToken,
    ) -> Result<CreatedToken, ServiceError> {
        if !request.personal && !actor.has(Role::Admin) {
            return forbidden("only an admin can make a token that is its own identity; ask for a personal one");
        }
        let idempotent = self.idempotent(actor, key, &[format!("token {:?} {request:?}", actor.token).as_bytes()]);
        let terms = self.terms(actor, &request)?;
        let mut tx = self.store.begin().await?;
        if let Some(first) = idempotent.recall(&mut tx).await? {
            return Ok(first);
        }
        let token = if request.personal {
            personal_token(&mut tx, actor, terms).await?
        } else {
            service_token(&mut tx, actor, terms, request.groups).await?
        };
        let secret = new_secret();
        insert(&mut tx, &self.hash("token", &secret), &token).await?;
        let created = CreatedToken { token: secret, info: self.info(token) };
        idempotent.remember(&mut tx, &created).await?;
        tx.commit().await?;
        Ok(created)
    }

    fn terms(&self, actor: &Actor, request: &NewToken) -> Result<TokenTerms, ServiceError> {
        let invalid = |message: String| Err(ServiceError::Invalid(message));
        check_label("name", &request.name)?;
        if !request.personal && request.name.eq_ignore_ascii_case(&Actor::system().name) {
            return invalid("name: the service itself acts under this name; choose another".to_owned());
        }
        request.groups.iter().try_for_each(|group| check_label("each of groups", group))?;
        if request.groups.len() > MAX_GROUPS {
            return invalid(format!("groups: at most {MAX_GROUPS} can be listed"));
        }
        if request.personal && !request.groups.is_empty() {
            return invalid("groups: a personal token has its owner's, so leave this out".to_owned());
        }
        if request.roles.is_empty() {
            return invalid("roles: list at least one of viewer, planner, approver, executor, admin".to_owned());
        }
        let names = |field: &str, list: &Option<Vec<String>>| {
            let names = list.clone().map(Names::try_from).transpose();
            names.map(Option::unwrap_or_default).map_err(|error| ServiceError::Invalid(format!("{field}: {error}")))
        };
        let grant = Grant {
            roles: Role::ALL.iter().copied().filter(|role| request.roles.contains(role)).collect(),
            clusters: names("clusters", &request.clusters)?,
            namespaces: names("namespaces", &request.namespaces)?,
        };

        self.check_scope(actor, &grant)?;

        let limits = &self.config.tokens;
        let lifetime = match request.expires_in.as_deref().map(parse_duration) {
            None => limits.default_lifetime.min(limits.max_lifetime),
            Some(Ok(lifetime)) if !lifetime.is_zero() && lifetime <= limits.max_lifetime => lifetime,
            Some(_) => {
                let most = limits.max_lifetime.as_secs();
                let most = if most.is_multiple_of(DAY) { format!("{}d", most / DAY) } else { format!("{most}s") };
                return invalid(format!("expiresIn: expected a duration such as 12h or 30d, of at most {most}"));
            }
        };
        let created_at = Time::now();
        Ok(TokenTerms {
            name: request.name.clone(),
            kind: if request.personal { TokenKind::Personal } else { TokenKind::Service },
            grant,
            created_by: actor.name.clone(),
            created_at,
            expires_at: Some(created_at + lifetime),
        })
    }

    /// A misspelt name would make a token that reaches nothing.
    fn check_scope(&self, actor: &Actor, grant: &Grant) -> Result<(), ServiceError> {
        let configured = self.config.clusters.iter().map(|cluster| cluster.name.as_str());
        if let Some(index) = grant.clusters.first_unmatched(configured) {
            let name = grant.clusters.patterns().and_then(|names| names.get(index)).map_or("", String::as_str);
            let known: Vec<_> = self.clusters(actor).into_iter().map(|cluster| cluster.name).collect();
            return Err(ServiceError::Invalid(format!(
                "clusters: there is no cluster {name:?}; use {}, or leave this out for all",
                known.join(" or ")
            )));
        }
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '*';
        match grant.namespaces.patterns().unwrap_or_default().iter().find(|name| !name.chars().all(is_allowed)) {
            Some(name) => Err(ServiceError::Invalid(format!(
                "namespaces: {name:?} cannot be a namespace, whose name has only lower-case letters, digits and dashes; \
                 leave this out for all"
            ))),
            None => Ok(()),
        }
    }

    fn info(&self, token: TokenRecord) -> TokenInfo {
        let TokenRecord { id, terms, holder, last_used_at, revoked_at, .. } = token;
        let holder = self.with_current_grants(holder.clone()).unwrap_or(holder);
        TokenInfo {
            id,
            name: terms.name,
            access: (&terms.grant.within(&holder.grants)).into(),
            groups: holder.groups,
            owner: (terms.kind == TokenKind::Personal).then_some(holder.name),
            created_by: terms.created_by,
            created_at: terms.created_at,
            expires_at: terms.expires_at,
            last_used_at,
            revoked_at,
        }
    }

    /// The actor's own tokens, and those within the scope that it administers. Newest first.
    pub async fn tokens(&self, actor: &Actor) -> Result<Vec<TokenInfo>, ServiceError> {
        Ok(self
            .store
            .tokens()
            .await?
            .into_iter()
            .filter(|token| manages(actor, token))
            .map(|token| self.info(token))
            .collect())
    }

    /// Ends the token's sessions and personal tokens too. Revoking it again changes nothing.
    pub async fn revoke_token(&self, actor: &Actor, id: &str) -> Result<(), ServiceError> {
        let mut tx = self.store.begin().await?;
        let token = tx.token(id).await?.filter(|token| manages(actor, token));
        let token =
            token.ok_or_else(|| ServiceError::NotFound(format!("there is no token {id:?} that you can see")))?;
        if token.revoked_at.is_none() {
            tx.lock(&token.holder.id).await?;
            tx.revoke_token(id).await?;
            tx.audit(&actor.name, AuditAction::TokenRevoked, None, &format!("{} ({id})", token.terms.name)).await?;
        }
        Ok(tx.commit().await?)
    }

    /// What to tell someone who is about to revoke this token.
    pub async fn revocation_warning(&self, actor: &Actor, id: &str) -> Result<Option<&'static str>, ServiceError> {
        let mut admins = self.store.tokens().await?;
        admins.retain(|token| self.holder_of(token).is_ok_and(|holder| holder.has_everywhere(Role::Admin)));
        let is_admin = admins.iter().any(|token| token.id == id && manages(actor, token));
        let takes_all = admins.iter().all(|token| token.id == id || token.parent_id.as_deref() == Some(id));
        Ok((is_admin && takes_all).then_some(NO_ADMIN_LEFT))
    }
}

async fn service_token(
    tx: &mut Tx,
    actor: &Actor,
    terms: TokenTerms,
    groups: Vec<String>,
) -> Result<TokenRecord, ServiceError> {
    if !actor.administers(&terms.grant) {
        return forbidden("the token would reach clusters or namespaces in which you are not an admin; list fewer");
    }
    // Groups hold everywhere, in the approval policy and in Kubernetes RBAC.
    if !actor.has_everywhere(Role::Admin) && !groups.iter().all(|group| actor.groups.contains(group)) {
        return forbidden("an admin of some clusters or namespaces can give a token only groups that they are in");
    }
    let holder = service_identity(&terms.name, &terms.grant, groups);
    tx.lock(&holder.id).await?;
    let mut namesakes = tx.tokens_of(&holder.id).await?.into_iter();
    if namesakes.any(|other| other.terms.kind != TokenKind::Personal && !actor.administers(&other.terms.grant)) {
        let message = "this name is the identity of a token outside your scope; choose another".to_owned();
        return Err(ServiceError::Conflict { reason: "NameTaken", message });
    }
    Ok(new_record(terms, holder, None))
}

async fn personal_token(tx: &mut Tx, actor: &Actor, mut terms: TokenTerms) -> Result<TokenRecord, ServiceError> {
    if actor.kind == ActorKind::Ci {
        return forbidden("a CI job cannot make a personal token, which would outlive the job");
    }
    let overlaps = |role| actor.grants_of(role).any(|grant| grant.intersection(&terms.grant).is_some());
    if let Some(role) = terms.grant.roles.iter().find(|&&role| !overlaps(role)) {
        return forbidden(&format!("you do not have the {role} role there, so your token cannot have it"));
    }
    // Revoking takes this lock too, so a token cannot make another while it is being revoked.
    tx.lock(&actor.id).await?;
    let mut owned = tx.tokens_of(&actor.id).await?;
    owned.retain(is_live);
    if owned.iter().filter(|token| token.terms.kind == TokenKind::Personal).count() >= MAX_PERSONAL_TOKENS {
        let message = format!("you have {MAX_PERSONAL_TOKENS} personal tokens, which is the limit; revoke one");
        return Err(ServiceError::Conflict { reason: "TooManyTokens", message });
    }
    let Some(parent_id) = &actor.token else { return Ok(new_record(terms, actor.clone(), None)) };
    let parent = owned.into_iter().find(|token| token.id == *parent_id);
    let parent = parent.ok_or_else(|| unauthenticated("the token has been revoked"))?;
    if parent.terms.kind == TokenKind::Personal {
        return forbidden("a personal token cannot make another; sign in as its owner");
    }
    terms.expires_at = terms.expires_at.into_iter().chain(parent.terms.expires_at).min();
    Ok(new_record(terms, parent.holder, Some(parent.id)))
}
