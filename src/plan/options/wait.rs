//! What to wait for after a write, and for how long.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::parse::{parsed, shorten};
use crate::object::FieldPath;
use crate::plan::parse_duration;

const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_WAIT_FOR: usize = 1000;

/// Spelled as for `kubectl wait --for`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum WaitFor {
    /// The condition of this type has this status.
    Condition { name: String, status: String },
    /// The field has this value or, without one, is set.
    Field { path: FieldPath, value: Option<String> },
}

impl FromStr for WaitFor {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        check_line(given)?;
        let wanted = match given.split_once('=') {
            Some(("condition", rest)) => condition(rest),
            Some(("jsonpath", rest)) => field(rest),
            _ => Err(format!(
                "{:?} is not readiness, condition=TYPE[=STATUS] or jsonpath={{.PATH}}[=VALUE]",
                shorten(given)
            )),
        }?;
        // It is stored as it is displayed, and read back through here.
        check_line(&wanted.to_string()).map(|()| wanted)
    }
}

fn check_line(text: &str) -> Result<(), String> {
    if text.len() > MAX_WAIT_FOR || text.contains(char::is_control) {
        return Err(format!("it must be one line of at most {MAX_WAIT_FOR} bytes"));
    }
    Ok(())
}

fn condition(text: &str) -> Result<WaitFor, String> {
    let (name, status) = text.split_once('=').unwrap_or((text, "True"));
    if name.is_empty() {
        return Err("the condition's type is missing, as in condition=Ready".to_owned());
    }
    match ["True", "False", "Unknown"].into_iter().find(|known| known.eq_ignore_ascii_case(status)) {
        Some(status) => Ok(WaitFor::Condition { name: name.to_owned(), status: status.to_owned() }),
        None => Err(format!("a condition's status is True, False or Unknown, not {:?}", shorten(status))),
    }
}

fn field(text: &str) -> Result<WaitFor, String> {
    // An `=` inside brackets belongs to a filter.
    let mut depth = 0_usize;
    let ends_path = |c: char| {
        depth = (depth + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
        c == '=' && depth == 0
    };
    let (path, value) = text.split_once(ends_path).map_or((text, None), |(path, value)| (path, Some(value)));
    let value = value.map(|value| value.trim_matches(['\'', '"']).to_owned());
    if value.as_deref() == Some("") {
        return Err("the value after = is missing".to_owned());
    }
    let path = path.strip_prefix('\'').and_then(|path| path.strip_suffix('\'')).unwrap_or(path);
    Ok(WaitFor::Field { path: parsed(path)?, value })
}

impl fmt::Display for WaitFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition { name, status } => write!(f, "condition={name}={status}"),
            Self::Field { path, value: None } => write!(f, "jsonpath={{.{path}}}"),
            Self::Field { path, value: Some(value) } => write!(f, "jsonpath={{.{path}}}={value}"),
        }
    }
}

/// How long to wait for one object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_secs(5 * 60))
    }
}

impl FromStr for Timeout {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        match given.parse().map(Duration::from_secs).or_else(|_| parse_duration(given)) {
            Ok(span) if !span.is_zero() && span <= LONGEST => Ok(Self(span)),
            _ => Err(format!("{:?} is not a time above zero and up to 24h, such as 90s or 5m", shorten(given))),
        }
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

macro_rules! stored_as_text {
    ($($name:ident),+) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )+};
}

stored_as_text!(WaitFor, Timeout);
