//! Mistakes that only show when settings are read together.

use std::time::Duration;

use url::Url;

use super::Config;
use crate::notify::Format;
use crate::plan::policy::Names;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Mistake {
    /// Keys and list positions, such as `ci.0.rules.1`.
    pub place: String,
    message: String,
}

type Checked = Result<(), Mistake>;

fn ensure(holds: bool, place: impl Into<String>, message: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Mistake { place: place.into(), message: message.into() }) }
}

pub(super) fn all(config: &Config) -> Checked {
    ensure(config.jobs.lease >= Duration::from_secs(1), "jobs.lease", "a lease must last at least 1s")?;
    clusters(config)?;
    oidc(config)?;
    ci(config)?;
    policy(config)?;
    notifications(config)
}

fn names<'a>(list: &str, names: impl Iterator<Item = &'a String>) -> Checked {
    let mut seen = Vec::new();
    for (index, name) in names.enumerate() {
        let place = format!("{list}.{index}.name");
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        ensure(
            is_plain && name.len() <= 63,
            &place,
            "a name is up to 63 letters, digits, dots, dashes and underscores",
        )?;
        ensure(!seen.contains(&name), place, format!("the name {name} is used twice"))?;
        seen.push(name);
    }
    Ok(())
}

fn unknown_cluster(config: &Config) -> String {
    let known: Vec<_> = config.clusters.iter().map(|cluster| cluster.name.as_str()).collect();
    format!("no cluster has this name; the clusters are: {}", known.join(", "))
}

fn clusters(config: &Config) -> Checked {
    names("clusters", config.clusters.iter().map(|cluster| &cluster.name))?;
    let exists = config.clusters.iter().any(|cluster| cluster.name == config.default_cluster);
    ensure(exists, "defaultCluster", unknown_cluster(config))
}

fn selection(config: &Config, rule: &str, clusters: &Names) -> Checked {
    known_clusters(config, &format!("{rule}.clusters"), clusters)
}

/// A misspelt cluster would switch a rule off without a sound.
fn known_clusters(config: &Config, place: &str, clusters: &Names) -> Checked {
    match clusters.first_unmatched(config.clusters.iter().map(|cluster| cluster.name.as_str())) {
        Some(index) => ensure(false, format!("{place}.{index}"), unknown_cluster(config)),
        None => Ok(()),
    }
}

fn oidc(config: &Config) -> Checked {
    let Some(oidc) = &config.oidc else { return Ok(()) };
    ensure(!oidc.client_id.is_empty(), "oidc.clientId", "the client id is empty")?;
    ensure(!oidc.rules.is_empty(), "oidc.rules", "without a rule nobody could sign in")?;
    for (index, rule) in oidc.rules.iter().enumerate() {
        let place = format!("oidc.rules.{index}");
        ensure(!rule.groups.is_empty() || !rule.users.is_empty(), &place, "a rule must list groups or users")?;
        ensure(!rule.roles.is_empty(), format!("{place}.roles"), "a rule must give at least one role")?;
        selection(config, &place, &rule.clusters)?;
    }
    Ok(())
}

fn ci(config: &Config) -> Checked {
    for (index, system) in config.ci.iter().enumerate() {
        let is_repeated = config.ci.iter().take(index).any(|earlier| earlier.issuer() == system.issuer());
        ensure(!is_repeated, format!("ci.{index}"), "this issuer is listed twice: put all its rules in one entry")?;
        ensure(system.audience.as_deref() != Some(""), format!("ci.{index}.audience"), "the audience is empty")?;
        for (position, rule) in system.rules.iter().enumerate() {
            let place = format!("ci.{index}.rules.{position}");
            let open = format!(
                "anyone's job could match this rule: fix the owner with one of the claims {}",
                system.kind.owner_claims().join(", ")
            );
            ensure(rule.names_an_owner(system.kind), format!("{place}.claims"), open)?;
            ensure(!rule.roles.is_empty(), format!("{place}.roles"), "a rule must give at least one role")?;
            selection(config, &place, &rule.clusters)?;
        }
    }
    Ok(())
}

fn policy(config: &Config) -> Checked {
    let policy = &config.policy;
    names("policy.require", policy.require.iter().map(|rule| &rule.name))?;
    names("policy.promotions", policy.promotions.iter().map(|rule| &rule.name))?;
    names("policy.freezes", policy.freezes.iter().map(|freeze| &freeze.name))?;
    for (index, rule) in policy.promotions.iter().enumerate() {
        known_clusters(config, &format!("policy.promotions.{index}.after"), &rule.after)?;
    }
    let lists: [(_, Vec<_>); 5] = [
        ("promotions", policy.promotions.iter().map(|rule| &rule.clusters).collect()),
        ("freezes", policy.freezes.iter().map(|freeze| &freeze.clusters).collect()),
        ("require", policy.require.iter().map(|rule| &rule.clusters).collect()),
        ("autoApprove", policy.auto_approve.iter().map(|rule| &rule.clusters).collect()),
        ("executeOnApproval", policy.execute_on_approval.iter().map(|area| &area.clusters).collect()),
    ];
    for (list, selections) in lists {
        for (index, clusters) in selections.into_iter().enumerate() {
            selection(config, &format!("policy.{list}.{index}"), clusters)?;
        }
    }
    Ok(())
}

fn notifications(config: &Config) -> Checked {
    names("notifications", config.notifications.iter().map(|receiver| &receiver.name))?;
    for (index, receiver) in config.notifications.iter().enumerate() {
        let place = format!("notifications.{index}");
        let is_web = Url::parse(receiver.url.expose()).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure(is_web, format!("{place}.url"), "expected an http:// or https:// URL")?;
        let is_signed = receiver.secret.is_some() || receiver.format == Format::Slack;
        ensure(is_signed, &place, "a webhook needs a secret to be signed with, unless its format is slack")?;
        ensure(!receiver.events.is_empty(), format!("{place}.events"), "list an event, or leave this out for all")?;
        selection(config, &place, &receiver.clusters)?;
    }
    Ok(())
}
