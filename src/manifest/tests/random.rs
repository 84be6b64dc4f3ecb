//! Seeded values made of the pieces that YAML and field paths trip over.

use fastrand::Rng;
use serde_json::{Value, json};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "web", "name", "on", "No", "y", "null", "~", "0", "1", "08", "0x1F", "1e3", "1.5", ".inf", "_", "2024-01-02", "1:30",
    " ", "  ", "\n", "\n", "\n\n", "\t", "\r", "\r\n", "-", "- ", "---", "...", ":", ": ", "#", " #", ",", ".", "=", "<<", "?",
    "'", "\"", "\\", "[", "]", "{", "}", "{{", "|", ">", "&", "!", "%", "@", "`", "/", "$",
    "é", "日本", "😀", "\0", "\x1B", "\x7F", "\u{85}", "\u{A0}", "\u{2028}", "\u{202E}", "\u{FEFF}", "\u{FFFF}",
];

pub fn text(rng: &mut Rng) -> String {
    let most = if rng.bool() { 2 } else { 8 };
    (0..rng.usize(..=most)).map(|_| *rng.choice(PIECES).unwrap()).collect()
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 12 }) {
        0 => {
            rng.choice([json!(null), json!(true), json!(false), json!(i64::MIN), json!(1e300), json!(2.5e-9)]).unwrap()
        }
        1 => rng.i64(-3..1000).into(),
        2..=5 => text(rng).into(),
        6 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        7 => (0..rng.usize(..4)).map(|_| map(rng, depth - 1)).collect(),
        8 => (0..rng.usize(..5)).map(|_| named(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

pub fn map(rng: &mut Rng, depth: usize) -> Value {
    (0..rng.usize(..5)).map(|_| (text(rng), value(rng, depth))).collect()
}

fn named(rng: &mut Rng, depth: usize) -> Value {
    json!({"name": text(rng) + &rng.u8(..20).to_string(), "value": value(rng, depth)})
}

/// Changes, adds, removes or reorders something somewhere.
pub fn edit(rng: &mut Rng, at: &mut Value) {
    match (rng.u8(..10), at) {
        (0..=5, Value::Object(map)) if !map.is_empty() => {
            let index = rng.usize(..map.len());
            edit(rng, map.values_mut().nth(index).unwrap());
        }
        (6..=7, Value::Object(map)) if !map.is_empty() => drop(map.remove(&rng.choice(map.keys()).unwrap().clone())),
        (_, Value::Object(map)) => drop(map.insert(text(rng), value(rng, 2))),
        (0..=3, Value::Array(list)) if !list.is_empty() => {
            let index = rng.usize(..list.len());
            edit(rng, &mut list[index]);
        }
        (4..=5, Value::Array(list)) if !list.is_empty() => drop(list.remove(rng.usize(..list.len()))),
        (6, Value::Array(list)) => rng.shuffle(list),
        (7..=8, Value::Array(list)) => list.insert(rng.usize(..=list.len()), named(rng, 1)),
        (_, at) => *at = value(rng, 1),
    }
}
