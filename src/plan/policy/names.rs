//! A selection of clusters, namespaces, sets or repositories.

use std::fmt;

use serde::{Deserialize, Serialize};

const MAX_NAMES: usize = 200;
const MAX_LENGTH: usize = 253;

/// Exact names and prefixes such as `team-*`. By default, when nothing is listed, it restricts nothing.
///
/// Only prefixes are allowed because for them it is decidable at a glance whether one selection lies within another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Names(Vec<String>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NamesError {
    #[error("an empty list would select nothing: leave it out to select everything")]
    Empty,
    #[error("at most {MAX_NAMES} names can be listed")]
    TooMany,
    #[error("entry {0} is neither a name nor a prefix such as team-*")]
    Malformed(usize),
}

impl TryFrom<Vec<String>> for Names {
    type Error = NamesError;

    fn try_from(patterns: Vec<String>) -> Result<Self, NamesError> {
        let is_valid = |pattern: &String| {
            let stem = pattern.strip_suffix('*').unwrap_or(pattern);
            (1..=MAX_LENGTH).contains(&pattern.len())
                && stem.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        };
        match (patterns.len(), patterns.iter().position(|pattern| !is_valid(pattern))) {
            (0, _) => Err(NamesError::Empty),
            (count, _) if count > MAX_NAMES => Err(NamesError::TooMany),
            (_, Some(index)) => Err(NamesError::Malformed(index + 1)),
            _ => Ok(Self(patterns)),
        }
    }
}

impl Names {
    pub fn is_unrestricted(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` when unrestricted.
    pub fn patterns(&self) -> Option<&[String]> {
        (!self.is_unrestricted()).then_some(&self.0)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.is_unrestricted() || self.0.iter().any(|pattern| matches(pattern, name))
    }

    /// No list selects the absence of a name: not even `*` reaches a cluster-scoped object.
    pub fn admits(&self, name: Option<&str>) -> bool {
        name.map_or(self.is_unrestricted(), |name| self.matches(name))
    }

    /// The position of the first entry that selects none of `known`.
    pub fn first_unmatched<'a>(&self, known: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        self.0.iter().position(|pattern| !known.clone().any(|name| matches(pattern, name)))
    }

    pub fn contains(&self, other: &Self) -> bool {
        // Read as a name, a prefix is matched by exactly the patterns that contain it.
        other.patterns().map_or(self.is_unrestricted(), |patterns| patterns.iter().all(|other| self.matches(other)))
    }

    /// `None` when they share nothing.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        if self.contains(other) {
            return Some(other.clone());
        }
        let ours = self.0.iter().filter(|pattern| other.matches(pattern));
        let mut shared: Vec<_> = ours.chain(other.0.iter().filter(|pattern| self.matches(pattern))).cloned().collect();
        shared.sort();
        shared.dedup();
        (!shared.is_empty()).then_some(Self(shared))
    }
}

pub fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.patterns().map_or_else(|| "all".to_owned(), |patterns| patterns.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containment_and_intersection_agree_with_matching() {
        let mut random = fastrand::Rng::with_seed(5);
        let patterns = ["a", "ab", "abc", "b", "*", "a*", "ab*", "b*"];
        let names =
            [None, Some("a"), Some("ab"), Some("abc"), Some("abz"), Some("az"), Some("b"), Some("bz"), Some("z")];
        let mut any = || Names((0..random.usize(0..3)).map(|_| random.choice(patterns).unwrap().to_owned()).collect());
        for _ in 0..2000 {
            let (a, b) = (any(), any());
            assert_eq!(a.contains(&b), names.iter().all(|&name| a.admits(name) || !b.admits(name)), "{a} / {b}");
            let shared = a.intersection(&b);
            for name in names {
                let admitted = shared.as_ref().is_some_and(|shared| shared.admits(name));
                assert_eq!(admitted, a.admits(name) && b.admits(name), "{a} / {b} / {name:?}");
            }
        }
    }

    #[test]
    fn only_names_and_prefixes_are_accepted() {
        let names = |list: &[&str]| Names::try_from(list.iter().map(|&name| name.to_owned()).collect::<Vec<_>>());
        assert_eq!(names(&[]), Err(NamesError::Empty));
        assert_eq!(names(&["a"; 201]), Err(NamesError::TooMany));
        for bad in ["", "*-prod", "a**", "a b", "a,b", "a%"] {
            assert_eq!(names(&["fine-*", bad]), Err(NamesError::Malformed(2)), "{bad}");
        }
    }
}
