//! A structural schema.

#[derive(Debug)]
pub(super) struct Node;

/// A place in a schema. Descending never fails: an undeclared place merges maps by key and replaces lists.
#[derive(Debug, Clone, Copy)]
pub struct Shape<'a>(pub(super) Option<&'a Node>);

/// How server-side apply combines an applied value with the live one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merging<'a> {
    /// The applied value replaces the live one.
    Atomic,
    /// An object or map, merged field by field. Any other value at this place is replaced.
    Fields,
    /// A list whose items are merged by value.
    Set,
    /// A list whose items are merged by these fields.
    Keyed(&'a [String]),
}

impl<'a> Shape<'a> {
    pub fn field(self, _name: &str) -> Self {
        Self(None)
    }

    pub fn item(self) -> Self {
        Self(None)
    }

    /// The default at this place, which stands in for a list key that an item omits.
    pub fn default_value(self) -> Option<&'a serde_json::Value> {
        None
    }

    pub fn merging(self) -> Merging<'a> {
        Merging::Fields
    }
}
