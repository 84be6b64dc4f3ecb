//! Holds a plan's changes against the object before and after execution. Shares no code with kubeplan's own diff.

use serde_json::{Value, json};

use super::items;

/// Asserts that each planned change happened, and that nothing else did.
#[track_caller]
pub fn assert_exact(planned: &Value, before: Option<&Value>, after: &Value) {
    let (old, new) = (before.map_or(json!({}), content), content(after));
    let context = format!("planned: {planned:#}\nbefore: {old}\nafter: {new}");
    let action = match before {
        None => "create",
        Some(_) if old == new => "unchanged",
        Some(_) => "patch",
    };
    assert_eq!(planned["action"], action, "{context}");
    let mut rests = [old.clone(), new.clone()];
    for change in items(&planned["changes"]) {
        let path = change["path"].as_str().unwrap();
        let sides = [("before", "add", &old), ("after", "remove", &new)];
        for ((side, absent_in, object), rest) in sides.into_iter().zip(&mut rests) {
            let pointer = locate(object, path);
            if change["op"] == absent_in {
                // Where items have no key, another one takes the place of the item that comes or goes.
                let by_position = path.trim_end_matches(|c: char| c == ']' || c.is_ascii_digit()).ends_with('[');
                assert!(pointer.is_none() || by_position, "{path} exists {side}\n{context}");
            } else if !is_identity(path) {
                let pointer = pointer.unwrap_or_else(|| panic!("{path} is absent {side}\n{context}"));
                assert!(agrees(&change[side], object.pointer(&pointer).unwrap()), "{path} {side}\n{context}");
                rest.pointer_mut(&pointer).into_iter().for_each(|value| *value = json!([]));
            }
        }
    }
    let [old_rest, new_rest] = rests.map(without_empties);
    assert_eq!(old_rest, new_rest, "more changed than was planned\n{context}");
}

const UNKNOWN: &str = "(known after execution)";
const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

fn is_identity(path: &str) -> bool {
    IDENTITY.contains(&path)
}

/// The object without what names it and without the server's bookkeeping.
fn content(object: &Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().unwrap().retain(|name, _| !["apiVersion", "kind", "status"].contains(&name.as_str()));
    let bookkeeping =
        ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
    object["metadata"].as_object_mut().unwrap().retain(|name, _| !bookkeeping.contains(&name.as_str()));
    object
}

/// Equal, except where the plan has a placeholder such as `(hidden)`.
fn agrees(planned: &Value, real: &Value) -> bool {
    match (planned, real) {
        (Value::String(text), _) if text.starts_with("(hidden") => true,
        (Value::String(text), _) if text.ends_with(UNKNOWN) => {
            real.as_str().unwrap_or_default().starts_with(text.trim_end_matches(UNKNOWN))
        }
        (Value::Array(planned), Value::Array(real)) => {
            planned.len() == real.len() && planned.iter().zip(real).all(|(planned, real)| agrees(planned, real))
        }
        (Value::Object(planned), Value::Object(real)) => {
            planned.keys().eq(real.keys())
                && planned.values().zip(real.values()).all(|(planned, real)| agrees(planned, real))
        }
        _ => planned == real,
    }
}

fn without_empties(value: Value) -> Option<Value> {
    let rest: Value = match value {
        Value::Array(items) => items.into_iter().filter_map(without_empties).collect(),
        Value::Object(map) => map.into_iter().filter_map(|(key, value)| Some((key, without_empties(value)?))).collect(),
        scalar => scalar,
    };
    (rest != json!([]) && rest != json!({})).then_some(rest)
}

/// The JSON pointer of a path such as `spec.ports[port=80].name`, `data["a.txt"]` or `rules[0]`.
fn locate(mut value: &Value, mut path: &str) -> Option<String> {
    let mut pointer = String::new();
    while !path.is_empty() {
        let step = match path.strip_prefix('[') {
            Some(rest) => {
                path = rest;
                let mut words = vec![word(&mut path, "=],")];
                while let Some(rest) = path.strip_prefix(['=', ',']) {
                    path = rest;
                    words.push(word(&mut path, "=],"));
                }
                path = &path[1..];
                let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let is_meant =
                    |item: &Value| words.chunks(2).all(|pair| agrees(&json!(pair[1]), &json!(text(&item[&pair[0]]))));
                if words.len() == 1 { words.remove(0) } else { items(value).iter().position(is_meant)?.to_string() }
            }
            None => {
                path = path.trim_start_matches('.');
                word(&mut path, ".[")
            }
        };
        let step = format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        value = value.pointer(&step)?;
        pointer += &step;
    }
    Some(pointer)
}

/// Takes a JSON string, or the text up to one of `ends`.
fn word(path: &mut &str, ends: &str) -> String {
    let (word, length) = if path.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(path).into_iter::<String>();
        (strings.next().unwrap().unwrap(), strings.byte_offset())
    } else {
        let length = path.find(|c| ends.contains(c)).unwrap_or(path.len());
        (path[..length].to_owned(), length)
    };
    *path = &path[length..];
    word
}

#[test]
fn a_missing_wrong_or_invented_change_is_noticed() {
    let object = |image: &str| json!({"metadata": {}, "spec": {"pods": [{"name": "a.b", "image": image}]}});
    let holds = |changes: Value| {
        let planned = json!({"action": "patch", "changes": changes});
        std::panic::catch_unwind(|| assert_exact(&planned, Some(&object("old")), &object("new"))).is_ok()
    };
    let change = |after| json!({"path": "spec.pods[name=a.b].image", "op": "change", "before": "old", "after": after});
    assert!(holds(json!([change("new")])));
    assert!(!holds(json!([])));
    assert!(!holds(json!([change("other")])));
    assert!(!holds(json!([change("new"), {"path": "spec.paused", "op": "add", "after": true}])));
}
