//! From YAML to settings, with messages that give the line and never repeat what could be a secret.

use granit_parser::{Event, Parser};
use serde::de::DeserializeOwned;
use serde_saphyr::{Error as YamlError, MessageFormatter, UserMessageFormatter};

/// On a mistake, its line and what is wrong.
pub fn read<T: DeserializeOwned + Default>(text: &str) -> Result<T, (usize, String)> {
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    match serde_saphyr::from_str_with_options::<Option<T>>(text, options) {
        Ok(settings) => Ok(settings.unwrap_or_default()),
        Err(error) => {
            let line = error.location().and_then(|place| usize::try_from(place.line()).ok()).unwrap_or(1);
            Err((line, describe(&error)))
        }
    }
}

/// The parser's own messages repeat what it did not expect, which may be a misplaced secret.
fn describe(error: &YamlError) -> String {
    match error.original_error() {
        YamlError::Message { msg, .. } => msg.clone(),
        YamlError::SerdeUnknownField { field, expected, .. } => unknown("setting", field, expected),
        YamlError::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        YamlError::SerdeMissingField { field, .. } => format!("the setting `{field}` is missing"),
        YamlError::DuplicateMappingKey { .. } => "this setting is given twice".to_owned(),
        YamlError::NullIntoString { .. } => "expected a value".to_owned(),
        YamlError::InvalidBooleanStrict { .. } => "expected true or false".to_owned(),
        YamlError::InvalidScalar { ty, .. } if ty.starts_with('u') => "expected a whole number above zero".to_owned(),
        YamlError::Unexpected { expected: "sequence start", .. } => "expected a list".to_owned(),
        YamlError::Unexpected { expected: "mapping start", .. } => "expected settings, as `key: value`".to_owned(),
        YamlError::SerdeInvalidType { expected, .. } | YamlError::SerdeInvalidValue { expected, .. } => {
            match expected.starts_with("a nonzero") {
                true => "expected a whole number above zero".to_owned(),
                false => format!("expected {expected}"),
            }
        }
        other => {
            let message = UserMessageFormatter.format_message(other);
            let before_any_quote = message.split(['`', '"']).next().unwrap_or_default();
            format!("not valid YAML: {}", before_any_quote.trim_end())
        }
    }
}

/// Repeats only what is close to a known word, and so is no secret.
fn unknown(what: &str, given: &str, known: &[&str]) -> String {
    let distance = |word: &&&str| strsim::damerau_levenshtein(&word.to_lowercase(), &given.to_lowercase());
    match known.iter().filter(|word| distance(word) <= 2).min_by_key(distance) {
        Some(nearest) => format!("unknown {what} `{}`; did you mean `{nearest}`?", given.escape_debug()),
        None => format!("unknown {what}; expected one of: {}", known.join(", ")),
    }
}

/// The line of a place such as `ci.0.rules.1.claims`, or of the nearest thing around it that the file has.
pub fn line_of(text: &str, place: &str) -> usize {
    enum Inside {
        List { next: usize },
        Map { key: Option<String> },
    }
    let wanted: Vec<_> = place.split('.').collect();
    let mut open = Vec::new();
    let mut path = Vec::new();
    let mut line = 1;
    let mut depth = 0;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let opens = match event {
            Event::SequenceStart { .. } => Some(Inside::List { next: 0 }),
            Event::MappingStart { .. } => Some(Inside::Map { key: None }),
            Event::Scalar { .. } | Event::Alias { .. } => None,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        path.truncate(open.len().saturating_sub(1));
        match (open.last_mut(), &event) {
            (Some(Inside::List { next }), _) => path.push(std::mem::replace(next, *next + 1).to_string()),
            (Some(Inside::Map { key: key @ None }), Event::Scalar { value, .. }) => {
                path.push(key.insert(value.to_string()).clone());
            }
            (Some(Inside::Map { key }), _) => path.extend(key.take()),
            (None, _) => {}
        }
        if path.len() > depth && wanted.get(..path.len()).is_some_and(|start| *start == *path) {
            line = span.start.line();
            depth = path.len();
        }
        open.extend(opens);
    }
    line
}
