//! Two values as the hunks of a unified diff of their YAML.

use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::manifest::{FieldPath, fields_at_lines, to_yaml};

const CONTEXT: usize = 3;
/// After this the diff is still right, but may be longer than it has to be.
const PATIENCE: Duration = Duration::from_secs(1);
/// Naming a hunk looks through the lists above it, which is too slow for a diff that nobody will read anyway.
const MAX_NAMED_HUNKS: usize = 200;

pub fn text(before: Option<&Value>, after: Option<&Value>) -> String {
    let (old_yaml, new_yaml) = (before.map(to_yaml).unwrap_or_default(), after.map(to_yaml).unwrap_or_default());
    let (old, new): (Vec<_>, Vec<_>) =
        (old_yaml.split_inclusive('\n').collect(), new_yaml.split_inclusive('\n').collect());
    let ops = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    let hunks = similar::group_diff_ops(ops, CONTEXT);
    let mut names =
        before.zip(after).map(|(before, after)| names(&hunks, before, after)).unwrap_or_default().into_iter();
    let mut text = String::new();
    for hunk in &hunks {
        let _ = write!(text, "@@ -{} +{} @@", span(hunk, DiffOp::old_range), span(hunk, DiffOp::new_range));
        let _ = match names.next() {
            Some(name) => writeln!(text, " {name}"),
            None => writeln!(text),
        };
        let mut print = |sign: &str, lines: &[&str], range: Range<usize>| {
            text.extend(lines.get(range).unwrap_or_default().iter().flat_map(|line| [sign, line]));
        };
        for op in hunk {
            if op.tag() == DiffTag::Equal {
                print(" ", &old, op.old_range());
            } else {
                print("-", &old, op.old_range());
                print("+", &new, op.new_range());
            }
        }
    }
    text
}

fn span(hunk: &[DiffOp], side: fn(&DiffOp) -> Range<usize>) -> String {
    let length: usize = hunk.iter().map(|op| side(op).len()).sum();
    let start = hunk.iter().map(side).find(|range| !range.is_empty()).map_or(0, |range| range.start + 1);
    format!("{start},{length}")
}

/// The field of each hunk's first changed line, since the lines that would tell are folded away.
fn names(hunks: &[Vec<DiffOp>], before: &Value, after: &Value) -> Vec<FieldPath> {
    let firsts =
        hunks.iter().take(MAX_NAMED_HUNKS).filter_map(|hunk| hunk.iter().find(|op| op.tag() != DiffTag::Equal));
    let side = |value: &'_ Value, inserts: bool, range: fn(&DiffOp) -> Range<usize>| {
        let lines: Vec<_> =
            firsts.clone().filter(|op| inserts == (op.tag() == DiffTag::Insert)).map(|op| range(op).start).collect();
        let fields = if lines.is_empty() { Vec::new() } else { fields_at_lines(value, &lines) };
        fields.into_iter().map(|field| field.keyed(value)).collect::<Vec<_>>().into_iter()
    };
    let (mut old, mut new) = (side(before, false, DiffOp::old_range), side(after, true, DiffOp::new_range));
    firsts.clone().map_while(|op| if op.tag() == DiffTag::Insert { new.next() } else { old.next() }).collect()
}
