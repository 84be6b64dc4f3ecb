//! One object's changes in a few words each.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{definition, images, stamps};
use crate::diff::{self, Change, Op};
use crate::manifest::{self, Input};
use crate::object::{FieldPath, GroupKind, Segment, scalar_text};
use crate::plan::{Action, PlanObject};
use crate::render::clip;

const LONGEST_VALUE: usize = 60;
/// Longer texts and lists are not looked into.
const MOST_BYTES: usize = 1 << 20;
const MOST_ITEMS: usize = 200;
const POD_SPEC: &str = "spec.template.spec.";
const SHORTEST_HASH: usize = 32;

#[derive(Default)]
pub struct Detail {
    /// The container, or the string of JSON or YAML, that the change is in.
    pub inside: Option<String>,
    pub text: String,
    /// A shorter text, where there is one.
    pub brief: Option<String>,
    /// Equal for the same change on another object.
    pub sameness: Option<Sameness>,
    pub is_condensed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sameness {
    pub text: String,
    /// A hash of the values, which the text may leave out.
    values: u64,
}

impl Sameness {
    fn of(change: &Change, path: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (&change.before, &change.after).hash(&mut hasher);
        Self { text: describe(change, path), values: hasher.finish() }
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(field) = &self.inside {
            write!(f, "in {field}, ")?;
        }
        f.write_str(&self.text)
    }
}

pub fn of(object: &PlanObject) -> Vec<Detail> {
    if !matches!(object.action, Action::Patch | Action::Replace) {
        return Vec::new();
    }
    let is_definition = object.object.group_kind() == GroupKind::CRD;
    let is_stamp = |change: &Change| stamps::is_stamp(object, change) || stamps::is_set_label(change);
    let is_told = |change: &Change| is_stamp(change) || stamps::is_bookkeeping(change) || images::is_image(change);
    let changes = object.changes.iter().filter(|change| !is_told(change));
    let (schema, others): (Vec<_>, Vec<_>) =
        changes.partition(|change| is_definition && definition::is_of_schema(change));
    let told = |change| embedded(change).unwrap_or_else(|| vec![plain(change)]);
    definition::describe(&schema).into_iter().chain(others.into_iter().flat_map(told)).collect()
}

/// The details as parts of one line, which names each container or string once.
pub fn brief(details: &[&Detail]) -> Vec<String> {
    let mut place = None;
    let mut parts = Vec::new();
    for detail in details {
        let is_same_place = std::mem::replace(&mut place, detail.inside.as_ref()) == detail.inside.as_ref();
        parts.push(match &detail.brief {
            Some(brief) => brief.clone(),
            None if is_same_place => detail.text.clone(),
            None => detail.to_string(),
        });
    }
    parts
}

fn plain(change: &Change) -> Detail {
    if change.generated {
        return Detail { text: format!("{} (generated)", change.path), ..Detail::default() };
    }
    let in_pod = change.path.strip_prefix(POD_SPEC);
    let in_list =
        in_pod.and_then(|path| path.strip_prefix("containers[name=").or(path.strip_prefix("initContainers[name=")));
    let (inside, path) = match in_list.and_then(|rest| rest.split_once("].")) {
        Some((container, path)) => (Some(format!("container {container}")), path),
        None => (in_pod.map(|_| "the pod".to_owned()), in_pod.unwrap_or(&change.path)),
    };
    Detail { inside, text: describe(change, path), sameness: Some(Sameness::of(change, path)), ..Detail::default() }
}

fn describe(change: &Change, path: &str) -> String {
    let Change { op, before, after, .. } = change;
    let is_short = |value: &Value| match value {
        Value::String(text) => is_readable(text),
        _ => value.to_string().len() <= LONGEST_VALUE,
    };
    match (op, before, after) {
        (Op::Add, ..) if is_short(after) && !after.is_object() => format!("{path}: {} added", value(after)),
        (Op::Add, ..) => format!("{path} added"),
        (Op::Remove, ..) => format!("{path} removed"),
        (Op::Change, Value::Array(old), Value::Array(new)) => format!("{path}{}", list_change(old, new)),
        _ if is_short(before) && is_short(after) => format!("{path}: {} → {}", value(before), value(after)),
        _ => match before.as_str().zip(after.as_str()).and_then(|(old, new)| differing_ends(old, new)) {
            Some((old, new)) => format!("{path}: …{old} → …{new}"),
            None => format!("{path} changed"),
        },
    }
}

/// One short line that is no hash.
fn is_readable(text: &str) -> bool {
    let is_hash = text.len() >= SHORTEST_HASH && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    !is_hash && !text.trim_end().contains('\n') && text.chars().nth(LONGEST_VALUE).is_none()
}

/// Two long lines from the word in which they first differ, if that makes them short.
pub fn differing_ends<'a>(old: &'a str, new: &'a str) -> Option<(&'a str, &'a str)> {
    let words = |text: &'a str| text.split_inclusive(['/', ' ', '=', ',']);
    let shared: usize =
        words(old).zip(words(new)).take_while(|(old, new)| old == new).map(|(word, _)| word.len()).sum();
    let ends = old.get(shared..).zip(new.get(shared..)).filter(|_| shared > 0 && !old.trim_end().contains('\n'));
    ends.filter(|(old, new)| is_readable(old) && is_readable(new))
}

fn list_change(old: &[Value], new: &[Value]) -> String {
    let counts = || format!(": {} → {} items", old.len(), new.len());
    if old.len().max(new.len()) > MOST_ITEMS {
        return counts();
    }
    let only_in = |list: &[Value], other: &[Value]| list.iter().filter(|item| !other.contains(item)).cloned().collect();
    let added: Vec<_> = only_in(new, old);
    let removed: Vec<_> = only_in(old, new);
    if added.is_empty() && removed.is_empty() && old.len() == new.len() {
        return " reordered".to_owned();
    }
    if old.iter().chain(new).any(|item| item.is_object() || item.is_array()) || added.is_empty() && removed.is_empty() {
        return counts();
    }
    if let ([Value::String(old)], [Value::String(new)]) = (removed.as_slice(), added.as_slice())
        && let Some((old, new)) = differing_ends(old, new).filter(|_| !is_readable(old) || !is_readable(new))
    {
        return format!(": …{old} → …{new}");
    }
    let part = |verb: &str, items: &[Value]| {
        let items: Vec<_> = items.iter().map(value).collect();
        (!items.is_empty()).then(|| format!("{verb} {}", clip(&items.join(", "), 2 * LONGEST_VALUE)))
    };
    let parts: Vec<_> = part("gains", &added).into_iter().chain(part("loses", &removed)).collect();
    format!(" {}", parts.join(" and "))
}

pub fn value(value: &Value) -> String {
    let text =
        scalar_text(value).filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), |text| text.into_owned());
    clip(text.trim_end(), LONGEST_VALUE).into_owned()
}

/// The changes within a string that holds JSON or YAML, if they are shorter than the string.
fn embedded(change: &Change) -> Option<Vec<Detail>> {
    let (before, after) = change.before.as_str().zip(change.after.as_str()).filter(|_| !change.generated)?;
    let changes = diff::changes(&document(before)?, &document(after)?);
    let alike: Vec<_> = changes.iter().map(|inner| Sameness::of(inner, &any_position(&inner.path))).collect();
    let mut counts: HashMap<_, usize> = HashMap::new();
    for sameness in &alike {
        *counts.entry(sameness).or_default() += 1;
    }
    let mut details = Vec::new();
    for (inner, sameness) in changes.iter().zip(&alike) {
        let text = match counts.remove(sameness) {
            None => continue,
            Some(1) => describe(inner, &inner.path),
            Some(count) => format!("{} ({count} times)", sameness.text),
        };
        let inside = Some(change.path.clone());
        details.push(Detail { inside, text, brief: None, sameness: Some(sameness.clone()), is_condensed: true });
    }
    let length: usize = details.iter().map(|detail| detail.text.len()).sum();
    (!details.is_empty() && length < before.len() + after.len()).then_some(details)
}

/// A map or a list. Any text at all is a YAML scalar.
fn document(text: &str) -> Option<Value> {
    if text.len() > MOST_BYTES {
        return None;
    }
    let parsed = text.parse::<Value>().ok().or_else(|| text.contains('\n').then(|| yaml(text)).flatten());
    parsed.filter(|value| value.is_object() || value.is_array())
}

/// The manifest reader reads only objects, so the text becomes a field of one.
fn yaml(text: &str) -> Option<Value> {
    // Aliases can make a short text large, and a summary is made on every view.
    if text.contains('&') && text.contains('*') {
        return None;
    }
    let indented: String = text.trim_start_matches("---\n").lines().map(|line| format!("  {line}\n")).collect();
    let wrapped = format!("apiVersion: v1\nkind: Text\nmetadata: {{name: text}}\ncontent:\n{indented}");
    let mut manifests = manifest::read(&[Input { name: "text".to_owned(), bytes: wrapped.into() }]).ok()?;
    let manifest = manifests.pop().filter(|manifest| manifest.warnings.is_empty())?;
    manifest.value.get("content").cloned()
}

/// The same change in each item of a list is then one line.
fn any_position(path: &str) -> String {
    let Ok(parsed) = path.parse::<FieldPath>() else { return path.to_owned() };
    let blurred = parsed.segments().iter().map(|segment| match segment {
        Segment::Index(_) | Segment::Item(_) => Segment::Any,
        other => other.clone(),
    });
    blurred.collect::<FieldPath>().to_string()
}
