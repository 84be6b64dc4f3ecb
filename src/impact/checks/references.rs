//! An object needs another that is missing or being removed, or a key or port that it lacks.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::impact::model::*;
use crate::impact::near_miss;
use crate::impact::report::{Draft, Report, listed};
use crate::impact::world::{Entry, When, World};
use crate::object::{GroupKind, ObjectRef};
use crate::plan::Check;

/// Each suggestion compares many names, so only the first misses get one.
const MOST_SUGGESTIONS: usize = 100;
const ROUTES: &[GroupKind] = &[INGRESS, HTTP_ROUTE, GRPC_ROUTE, TCP_ROUTE, TLS_ROUTE, OPENSHIFT_ROUTE];
const CALLED_BY_SERVER: &[GroupKind] = &[MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, API_SERVICE];

/// What a reference does not find.
struct Miss<'a> {
    holder: Entry<'a>,
    reference: &'a Reference,
    target: Option<Entry<'a>>,
    /// Empty if the whole object is missing.
    parts: Vec<&'a str>,
    /// The holder needed the same before, and found it.
    is_taken_away: bool,
    worked_before: bool,
}

pub fn check(world: &World, report: &mut Report) {
    check_early_hooks(world, report);
    let misses = holders(world).into_iter().flat_map(|holder| misses(world, holder));
    for (count, miss) in misses.enumerate() {
        let Miss { holder, reference, target, .. } = miss;
        let is_removed = target.is_some_and(|target| target.after.is_none());
        let is_provided = world.is_mentioned(&reference.target);
        if is_provided && target.is_none() {
            continue;
        }
        let may_appear = is_provided
            || target.is_none() && world.may_gain_objects(reference.target.namespace.as_deref())
            || is_removed && target.is_some_and(|target| target.object.owner.is_some());
        let remover = target.and_then(|target| target.changed_by).filter(|_| miss.is_taken_away);
        let Some(cause) = remover.or(holder.changed_by) else { continue };
        let mut message = message(&miss, may_appear);
        if count < MOST_SUGGESTIONS {
            message += &suggestion(world, &miss);
        }
        let draft = Draft {
            check: Check::MissingReference,
            is_breaking: miss.worked_before && is_essential(reference.usage) && !may_appear,
            cause,
            others: [holder].into_iter().chain(target).map(|entry| entry.object).collect(),
            message,
        };
        report.add_with_missing(draft, target.is_none().then_some(&reference.target));
    }
}

/// A hook that runs first cannot use what the plan creates after it.
fn check_early_hooks(world: &World, report: &mut Report) {
    for hook in world.written().filter(|entry| world.is_early_hook(entry.id()) && entry.active(When::After).is_some()) {
        for reference in required(hook.object).filter(|reference| is_essential(reference.usage)) {
            let write = world.transition(&reference.target).filter(|write| write.before.is_none());
            let Some(target) = write.and_then(|write| write.after.as_ref()) else { continue };
            if !world.is_early_hook(&target.id) {
                report.add(Draft {
                    check: Check::MissingReference,
                    is_breaking: false,
                    cause: hook.object,
                    others: vec![target],
                    message: format!(
                        "Hook {} needs {}, which this plan creates only after the hook has finished. Its pods will \
                         not start: make that a hook too, with a lower weight.",
                        hook.id(),
                        target.id
                    ),
                });
            }
        }
    }
}

/// The objects that the plan writes, and those that may need what it takes away.
fn holders<'a>(world: &World<'a>) -> Vec<Entry<'a>> {
    let mut collections = BTreeSet::new();
    for entry in world.written().filter(loses_something) {
        let mut add = |kinds: &[GroupKind<'static>], namespace| {
            collections.extend(kinds.iter().map(|&kind| (kind, namespace)));
        };
        let namespace = entry.namespace();
        match entry.id().group_kind() {
            CONFIG_MAP | GroupKind::PVC | ACCOUNT | PRIORITY_CLASS | RUNTIME_CLASS | GroupKind::SECRET => {
                add(WORKLOADS, namespace);
                add(&[GroupKind::POD], namespace);
                add(if entry.is(GroupKind::SECRET) { &[INGRESS] } else { &[] }, namespace);
            }
            GroupKind::SERVICE => {
                add(ROUTES, namespace);
                add(CALLED_BY_SERVER, None);
            }
            GroupKind::NAMESPACE => add(CALLED_BY_SERVER, None),
            DEPLOYMENT | STATEFUL_SET => add(&[AUTOSCALER], namespace),
            ROLE => add(&[ROLE_BINDING], namespace),
            GroupKind::CLUSTER_ROLE => add(&[ROLE_BINDING, CLUSTER_ROLE_BINDING], None),
            STORAGE_CLASS => add(&[STATEFUL_SET, GroupKind::PVC], None),
            INGRESS_CLASS => add(&[INGRESS], None),
            _ => {}
        }
    }
    let others = collections.into_iter().flat_map(|(kind, namespace)| world.all(kind, namespace).unwrap_or_default());
    let others = others.filter(|entry| entry.changed_by.is_none() && !entry.object.belongs_to_workload());
    world.written().chain(others).collect()
}

fn loses_something(entry: &Entry) -> bool {
    match (entry.before, entry.after) {
        (Some(before), Some(after)) => parts_of(before).iter().any(|part| !has_part(after, part)),
        (before, _) => before.is_some(),
    }
}

fn misses<'a>(world: &World<'a>, holder: Entry<'a>) -> Vec<Miss<'a>> {
    let Some(after) = holder.after else { return Vec::new() };
    if holder.changed_by.is_none() && after.workload().is_some_and(|pods| pods.runs_to_completion && !pods.is_active) {
        return Vec::new();
    }
    let old: HashSet<_> = holder.before.into_iter().flat_map(required).collect();
    let mut past = None;
    let mut misses = Vec::new();
    for reference in required(after).filter(|each| !old.contains(each) || world.changes(&each.target)) {
        let Ok(target) = world.get(&reference.target) else { continue };
        // Such a hook is over before the plan takes anything away.
        if world.is_early_hook(holder.id()) && missing(reference, target, When::Before).is_none() {
            continue;
        }
        let Some(mut parts) = missing(reference, target, When::After) else { continue };
        let past = past.get_or_insert_with(|| Past::of(world, holder));
        let needed = past.needed.get(&(&reference.target, reference.place.as_str()));
        if let Some(needed) = needed {
            // What was missing before is not this plan's doing.
            let Some(before) = target.and_then(|target| target.before) else { continue };
            let is_whole = parts.is_empty();
            parts.retain(|part| has_part(before, part) || !needed.contains(part));
            if parts.is_empty() && !is_whole {
                continue;
            }
        }
        let is_taken_away = needed.is_some_and(|needed| parts.iter().all(|part| needed.contains(part)));
        let worked_before = past.worked(holder, reference);
        misses.push(Miss { holder, reference, target, parts, is_taken_away, worked_before });
    }
    misses
}

/// How a holder's references stand today.
#[derive(Default)]
struct Past<'a> {
    /// The parts that it needs of each target, by place.
    needed: HashMap<(&'a ObjectRef, &'a str), HashSet<&'a str>>,
    /// Whether each place finds all that it needs.
    works: HashMap<&'a str, bool>,
}

impl<'a> Past<'a> {
    fn of(world: &World<'a>, holder: Entry<'a>) -> Self {
        let mut past = Self::default();
        for reference in holder.before.into_iter().flat_map(required) {
            let parts = reference.parts.iter().map(String::as_str);
            past.needed.entry((&reference.target, &reference.place)).or_default().extend(parts);
            // What cannot be read is not known to be missing.
            if is_essential(reference.usage)
                && let Ok(target) = world.get(&reference.target)
            {
                let is_found = missing(reference, target, When::Before).is_none();
                *past.works.entry(&reference.place).or_insert(true) &= is_found;
            }
        }
        past
    }

    fn worked(&self, holder: Entry, reference: &Reference) -> bool {
        let works = self.works.get(reference.place.as_str()).copied();
        match holder.workload(When::Before) {
            // A running pod has been admitted, and has its variables and volumes.
            Some(_) if holder.is(GroupKind::POD) => false,
            Some(_) => super::keeps_running(&holder) && works.unwrap_or(true),
            None => works.unwrap_or(false),
        }
    }
}

fn required(object: &Object) -> impl Iterator<Item = &Reference> {
    object.references.iter().filter(|reference| !reference.is_optional && !is_always_there(&reference.target))
}

/// Kubernetes makes these in every namespace, and makes them again.
fn is_always_there(target: &ObjectRef) -> bool {
    match target.group_kind() {
        ACCOUNT => target.name == "default",
        CONFIG_MAP => matches!(target.name.as_str(), "kube-root-ca.crt" | "openshift-service-ca.crt"),
        PRIORITY_CLASS => target.name.starts_with("system-"),
        _ => false,
    }
}

/// `None` if the reference finds all that it needs.
fn missing<'a>(reference: &'a Reference, target: Option<Entry>, when: When) -> Option<Vec<&'a str>> {
    let Some(object) = target.and_then(|target| target.at(when)) else { return Some(Vec::new()) };
    // A Secret that is created empty is there for a controller to fill.
    let is_to_be_filled = target.is_some_and(|target| target.before.is_none() && target.is(GroupKind::SECRET))
        && parts_of(object).is_empty();
    let parts: Vec<_> = reference.parts.iter().map(String::as_str).filter(|part| !has_part(object, part)).collect();
    (!parts.is_empty() && !is_to_be_filled).then_some(parts)
}

fn parts_of(object: &Object) -> Vec<String> {
    match &object.body {
        Body::Keys(keys) => keys.keys().cloned().collect(),
        Body::Service(service) => {
            let parts = service.ports.iter().flat_map(|port| [port.number.to_string(), port.name.clone()]);
            parts.filter(|part| !part.is_empty()).collect()
        }
        _ => Vec::new(),
    }
}

fn has_part(object: &Object, part: &str) -> bool {
    match &object.body {
        Body::Keys(keys) => keys.contains_key(part),
        Body::Service(service) => {
            service.is_external_name
                || service.ports.iter().any(|port| port.name == part || part.parse() == Ok(port.number))
        }
        _ => true,
    }
}

/// Without the others it may work all the same: the image is public, or a volume is bound by hand.
fn is_essential(usage: Usage) -> bool {
    !matches!(usage, Usage::PullSecret | Usage::StorageClass | Usage::IgnorableWebhook | Usage::SubPath)
}

fn message(miss: &Miss, may_appear: bool) -> String {
    let Miss { holder, reference, target, parts, .. } = miss;
    let is_removed =
        target.and_then(|target| target.before).is_some_and(|before| parts.iter().all(|part| has_part(before, part)));
    let noun = if reference.target.group_kind() == GroupKind::SERVICE { "port" } else { "key" };
    let plural = if parts.len() > 1 { "s" } else { "" };
    let needed = match parts.is_empty() {
        true => reference.target.to_string(),
        false => format!("{noun}{plural} {} of {}", listed(parts), reference.target),
    };
    let state = match (is_removed, parts.len()) {
        (true, 0) => "this plan deletes",
        (true, _) => "this plan removes",
        (false, 0 | 1) => "does not exist",
        (false, _) => "do not exist",
    };
    let place = &reference.place;
    let consequence = match reference.usage {
        Usage::Environment | Usage::Volume | Usage::SubPath => "New pods will not start".to_owned(),
        Usage::Admission => "New pods will be refused".to_owned(),
        Usage::PullSecret => "Private images cannot be pulled".to_owned(),
        Usage::StorageClass => "No volume will be provisioned".to_owned(),
        Usage::IngressClass => "No controller will take it".to_owned(),
        Usage::Certificate => format!("There will be no certificate for {place}"),
        Usage::Backend => format!("Requests for {place} will fail"),
        Usage::ScaleTarget => "It will scale nothing".to_owned(),
        Usage::Role => "It will grant no rights".to_owned(),
        Usage::Webhook => format!("Every write that webhook {place} checks will be refused"),
        Usage::IgnorableWebhook => format!("Webhook {place} will be passed over"),
        Usage::Api => format!("Calls for {place} will fail"),
    };
    let is_open = may_appear || !miss.worked_before && !is_removed;
    let unless = if is_open { ", unless something makes it at run time" } else { "" };
    format!("{} needs {needed}, which {state}. {consequence}{unless}.", holder.id())
}

fn suggestion<'a>(world: &World<'a>, miss: &Miss<'a>) -> String {
    let target = &miss.reference.target;
    if let Some((part, object)) = miss.parts.first().zip(miss.target.and_then(|target| target.after)) {
        let parts = parts_of(object);
        return match &object.body {
            Body::Service(_) if !parts.is_empty() => format!(" It has {}.", listed(&parts)),
            _ => near_miss::suggestion(part, parts.iter().map(String::as_str)),
        };
    }
    let kind = target.group_kind();
    let namespace = target.namespace.as_deref();
    let suggestion = near_miss::suggestion(&target.name, world.names(kind, namespace));
    // One object deleted and one created is a rename, however different the names.
    let mut created = world.written_in(kind, namespace).filter(|entry| entry.before.is_none());
    match (created.next(), created.next()) {
        (Some(only), None) if suggestion.is_empty() && miss.target.is_some() => {
            format!(" Did you mean {}, which this plan creates?", only.id().name)
        }
        _ => suggestion,
    }
}
