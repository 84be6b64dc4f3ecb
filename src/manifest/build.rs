//! What the YAML and JSON loaders share: limits, remarks on fields, and the shape of a loaded document.

use std::ops::Range;

use serde_json::Value;

use super::error::Cause;
use crate::object::Segment;

/// Leaves room below the 128 levels that `serde_json` reads back, for the plan that holds the object.
pub const MAX_DEPTH: usize = 100;
pub const MAX_MEMORY: usize = 1 << 30;
pub const MAX_COPIED: usize = 64 << 20;
const MAX_NOTES: usize = 10_000;

/// Roughly the memory that a value takes besides its text, and that a map's first node takes.
pub const VALUE_COST: usize = 48;
pub const MAP_COST: usize = 600;

/// What one request has used up. Sizes estimate memory: a few bytes of `{a: {}}` take hundreds.
pub struct Budget {
    pub spent: usize,
    limit: usize,
    copied: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { spent: 0, limit: limit.min(MAX_MEMORY), copied: 0 }
    }

    pub fn spend(&mut self, size: usize) -> Result<(), Cause> {
        self.spent += size;
        if self.spent > self.limit { Err(Cause::TooManyValues(self.limit)) } else { Ok(()) }
    }

    pub fn copy(&mut self, size: usize) -> Result<(), Cause> {
        self.copied += size;
        if self.copied > MAX_COPIED { Err(Cause::TooManyCopies) } else { Ok(()) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remark {
    Repeated,
    Respelled,
    MergedOver,
    /// Something that kubectl refuses. The text follows the field's name.
    Invalid(&'static str),
}

#[derive(Debug)]
pub struct Note {
    pub remark: Remark,
    /// From the field outwards: each level adds itself on the way up, so fields without remarks cost nothing.
    pub trail: Vec<Segment>,
}

impl Note {
    /// Whether the object cannot be planned. With `kind` repeated, a Secret's data would be shown as the next object's.
    pub fn is_fatal(&self) -> bool {
        match (self.remark, self.trail.as_slice()) {
            (Remark::Repeated, [Segment::Key(key)]) => key == "kind",
            (remark, _) => matches!(remark, Remark::Invalid(_)),
        }
    }
}

#[derive(Debug, Default)]
pub struct Notes(pub Vec<Note>);

impl Notes {
    pub fn add(&mut self, remark: Remark) {
        // Warnings may be dropped, but never what makes an object invalid.
        if self.0.len() < MAX_NOTES || matches!(remark, Remark::Invalid(_)) {
            self.0.push(Note { remark, trail: Vec::new() });
        }
    }

    /// A repeated `kind` can make an object invalid, so that is never dropped either.
    pub fn add_repeated(&mut self, key: &str) {
        if self.0.len() < MAX_NOTES || key == "kind" {
            self.0.push(Note { remark: Remark::Repeated, trail: Vec::new() });
        }
    }

    pub fn mark(&self) -> usize {
        self.0.len()
    }

    /// Places the notes made since `mark` under a key or an index.
    pub fn place_under(
        &mut self,
        mark: usize,
        segment: impl Fn() -> Segment,
        budget: &mut Budget,
    ) -> Result<(), Cause> {
        for note in self.0.get_mut(mark..).unwrap_or_default() {
            let segment = segment();
            budget.spend(2 * VALUE_COST + if let Segment::Key(key) = &segment { key.len() } else { 0 })?;
            note.trail.push(segment);
        }
        Ok(())
    }
}

/// Where in the text a possible object stands, and those that it lists.
#[derive(Debug, Default)]
pub struct Extent {
    pub range: Range<usize>,
    pub items: Vec<Extent>,
}

pub struct Document {
    pub value: Value,
    pub extent: Extent,
    pub notes: Notes,
}
