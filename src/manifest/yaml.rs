//! Loads one YAML document from the parser's events, as kubectl would.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::build::{Budget, Document, Extent, MAP_COST, MAX_DEPTH, Notes, Remark, VALUE_COST};
use super::error::{Cause, Fault};
use super::scalar::{self, Plain};
use crate::object::Segment;

pub type Events<'a> = Parser<'a, StrInput<'a>>;

/// `is_fragment` is for a part of a document, whose aliases may name anchors outside it.
pub fn events(text: &str, is_fragment: bool) -> Events<'_> {
    let options = granit_parser::options! {
        block_scalar_indent_at_least_one: true,
        bom_inside_document_as_content: true,
        emit_comments: false,
        emit_unresolved_aliases: is_fragment,
    };
    Parser::new_from_str_with_options(text, options)
}

/// `None` if the text holds no document.
pub fn load(text: &str, budget: &mut Budget) -> Result<Option<Document>, Fault> {
    let mut text = Cow::Borrowed(text);
    loop {
        let (anchors, notes) = Default::default();
        let events = events(&text, false);
        let mut loader = Loader { text: &text, events, budget, anchors, notes, start: 0, end: 0, deepest: 0 };
        let fault = match loader.document() {
            Err(cause) => Fault { offset: loader.start, cause },
            Ok(document) => return Ok(document),
        };
        // kubectl takes `"value"#comment` and the parser does not. Blanks in its place keep every offset.
        let comment =
            text.get(fault.offset..).and_then(|rest| rest.lines().next()).filter(|rest| rest.starts_with('#'));
        match comment.map(str::len) {
            Some(length) if matches!(fault.cause, Cause::Yaml(_)) && budget.copy(text.len()).is_ok() => {
                text.to_mut().replace_range(fault.offset..fault.offset + length, &" ".repeat(length));
            }
            _ => return Err(fault),
        }
    }
}

struct Anchored {
    value: Value,
    size: usize,
    height: usize,
}

struct Loader<'a, 'b> {
    text: &'a str,
    events: Events<'a>,
    budget: &'b mut Budget,
    anchors: HashMap<usize, Anchored>,
    notes: Notes,
    /// Where the latest event starts, and where the latest one that took up any text ends.
    start: usize,
    end: usize,
    /// The deepest level reached inside the value that is being loaded.
    deepest: usize,
}

impl<'a> Loader<'a, '_> {
    fn next(&mut self) -> Result<Event<'a>, Cause> {
        let offset = |marker: &Marker| marker.byte_offset().unwrap_or(marker.index());
        match self.events.next_event() {
            Some(Ok((event, span))) => {
                self.start = offset(&span.start);
                if !span.is_empty() {
                    self.end = offset(&span.end);
                }
                Ok(event)
            }
            Some(Err(error)) => {
                self.start = offset(error.marker());
                Err(explain(&error))
            }
            None => Err(Cause::Yaml("the text ends too early".to_owned())),
        }
    }

    fn document(&mut self) -> Result<Option<Document>, Cause> {
        let mut document = None;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(document),
                Event::DocumentStart { .. } if document.is_some() => return Err(Cause::MissingSeparator),
                event if event.is_node() => {
                    let mut extent = Extent::default();
                    let value = self.object(event, 0, &mut extent)?;
                    document = Some(Document { value, extent, notes: std::mem::take(&mut self.notes) });
                }
                _ => {}
            }
        }
    }

    /// Loads a value that may be an object or a list of them, and records where it stands.
    fn object(&mut self, event: Event<'a>, depth: usize, extent: &mut Extent) -> Result<Value, Cause> {
        let start = self.start;
        let value = self.value(event, depth, Some(&mut extent.items))?;
        extent.range = start..self.end.max(start);
        Ok(value)
    }

    fn value(&mut self, event: Event<'a>, depth: usize, items: Option<&mut Vec<Extent>>) -> Result<Value, Cause> {
        let anchor = event.anchor_id();
        let spent = self.budget.spent;
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        self.budget.spend(VALUE_COST)?;
        let value = match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(value, style, tag.as_deref())?,
            Event::SequenceStart { .. } => self.list(depth + 1, items)?,
            Event::MappingStart { .. } => self.map(depth + 1, items)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            _ => return Err(Cause::Yaml("a value is missing".to_owned())),
        };
        if let Some(anchor) = anchor {
            let size = self.budget.spent - spent;
            self.budget.copy(size)?;
            self.anchors.insert(anchor, Anchored { value: value.clone(), size, height: self.deepest - depth });
        }
        self.deepest = self.deepest.max(outer_deepest);
        Ok(value)
    }

    fn reach(&mut self, depth: usize, cost: usize) -> Result<(), Cause> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { Err(Cause::TooDeep) } else { self.budget.spend(cost) }
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, Cause> {
        let Some(&Anchored { size, height, .. }) = self.anchors.get(&anchor) else {
            return Err(Cause::Yaml("an alias stands inside the value that it names".to_owned()));
        };
        self.budget.copy(size)?;
        self.reach(depth + height, size)?;
        Ok(self.anchors.get(&anchor).map(|anchored| anchored.value.clone()).unwrap_or_default())
    }

    fn scalar(&mut self, text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Cause> {
        self.budget.spend(text.len())?;
        let standard_tag = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
        let plain = match standard_tag.as_ref().map(Option::as_deref) {
            None if matches!(style, ScalarStyle::Plain { .. }) => Plain::resolve(&text),
            Some(Some("binary")) => return Ok(self.binary(&text)),
            Some(Some(wanted @ ("null" | "bool" | "int" | "float"))) => match (wanted, Plain::resolve(&text)) {
                ("null", plain @ Plain::Null)
                | ("bool", plain @ Plain::Bool(_))
                | ("int" | "float", plain @ Plain::Int(_))
                | ("float", plain @ Plain::Float(_)) => plain,
                _ => return Ok(self.invalid("has a value that does not fit its YAML tag")),
            },
            _ => Plain::Text,
        };
        Ok(match plain {
            Plain::Null => Value::Null,
            Plain::Bool(value) => value.into(),
            Plain::Int(value) => value.into(),
            Plain::Float(value) if value.is_finite() => scalar::number(value),
            Plain::Float(_) => self.invalid("is not a finite number; put it in quotes if text is meant"),
            Plain::Text => {
                let mut text = text.into_owned();
                text.shrink_to_fit();
                Value::String(text)
            }
        })
    }

    fn binary(&mut self, text: &str) -> Value {
        match BASE64_STANDARD.decode(text.replace('\n', "")).map(String::from_utf8) {
            Ok(Ok(text)) => Value::String(text),
            Ok(Err(_)) => self.invalid("is !!binary data that is not text, which JSON cannot carry; drop the tag"),
            Err(_) => self.invalid("is tagged !!binary but is not base64"),
        }
    }

    fn invalid(&mut self, why: &'static str) -> Value {
        self.notes.add(Remark::Invalid(why));
        Value::Null
    }

    fn list(&mut self, depth: usize, mut items: Option<&mut Vec<Extent>>) -> Result<Value, Cause> {
        self.reach(depth, VALUE_COST)?;
        let mut list = Vec::new();
        loop {
            let mark = self.notes.mark();
            let item = match (self.next()?, &mut items) {
                (Event::SequenceEnd { .. }, _) => break,
                (event, Some(items)) => self.object(event, depth, items.push_mut(Extent::default()))?,
                (event, None) => self.value(event, depth, None)?,
            };
            self.notes.place_under(mark, || Segment::Index(list.len()), self.budget)?;
            list.push(item);
        }
        list.shrink_to_fit();
        Ok(Value::Array(list))
    }

    fn map(&mut self, depth: usize, mut items: Option<&mut Vec<Extent>>) -> Result<Value, Cause> {
        self.reach(depth, MAP_COST)?;
        let mut map = Map::new();
        let mut merged = HashSet::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Value::Object(map));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })))
                && event.tag().is_none_or(|tag| tag.suffix() == "merge");
            let mark = self.notes.mark();
            let key = self.key(event, depth)?;
            let mut listed = items.as_deref_mut().filter(|_| key.as_deref() == Some("items"));
            if let Some(earlier) = &mut listed {
                earlier.clear();
            }
            let event = self.next()?;
            let value = self.value(event, depth, listed)?;
            match key {
                Some(_) if is_merge => self.merge(value, &mut map, &mut merged)?,
                Some(key) => {
                    if map.contains_key(&key) && !merged.remove(&key) {
                        self.notes.add_repeated(&key);
                    }
                    self.notes.place_under(mark, || Segment::Key(key.clone()), self.budget)?;
                    map.insert(key, value);
                }
                None => self.notes.add(Remark::Invalid("has a key that is empty, null, a list or a map")),
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<Option<String>, Cause> {
        // `{{ .Values.name }}` is YAML too: a map whose key is a map.
        let around = self.text.get(self.start.saturating_sub(1)..).unwrap_or_default();
        if matches!(event, Event::MappingStart { .. }) && around.starts_with("{{") {
            return Err(Cause::Template);
        }
        let plain =
            event.scalar().filter(|(_, style)| matches!(style, ScalarStyle::Plain { .. }) && event.tag().is_none());
        let resolved = plain.and_then(|(text, _)| Plain::resolve(text).key().map(|key| (key != text, key)));
        let value = self.value(event, depth, None)?;
        if let Some((true, _)) = resolved {
            self.notes.add(Remark::Respelled);
        }
        Ok(resolved.map(|(_, key)| key).or(match value {
            Value::String(key) => Some(key),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        }))
    }

    /// A merge acts where it stands, so it overwrites keys above it. Of several maps the first wins.
    fn merge(&mut self, value: Value, map: &mut Map<String, Value>, merged: &mut HashSet<String>) -> Result<(), Cause> {
        let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                self.invalid("merges (<<) something that is not a map");
                continue;
            };
            for (key, value) in source {
                if merged.insert(key.clone()) && map.get(&key).is_some_and(|own| *own != value) {
                    let mark = self.notes.mark();
                    self.notes.add(Remark::MergedOver);
                    self.notes.place_under(mark, || Segment::Key(key.clone()), self.budget)?;
                }
                map.insert(key, value);
            }
        }
        Ok(())
    }
}

fn explain(error: &ScanError) -> Cause {
    use ErrorKind as Kind;
    let text = match error.kind() {
        Kind::RecursionLimitExceeded => return Cause::TooDeep,
        // The parser's own text would quote the character.
        Kind::UnexpectedCharacter { .. } => "a value that starts with this character needs quotes",
        Kind::UnknownAnchor => {
            "an alias names no earlier anchor of this document; a value that starts with * needs quotes"
        }
        Kind::MappingValueNotAllowed => {
            "a key cannot start here; check the indentation, and quote values that hold \": \""
        }
        Kind::ExpectedBlockMappingKey => "a key is expected here; check the indentation",
        Kind::ExpectedBlockSequenceEntry => "a list item (-) is expected here; check the indentation",
        Kind::SimpleKeyExpected | Kind::InvalidSimpleKey => "a key is not followed by a colon and a space",
        Kind::TabInBlockIndentation | Kind::TabInIndentation => "a tab is used for indentation, which takes spaces",
        Kind::UnknownQuotedScalarEscape => "a backslash starts no known escape; double it, or use single quotes",
        _ => return Cause::Yaml(error.info()),
    };
    Cause::Yaml(text.to_owned())
}
