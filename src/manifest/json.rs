//! Loads a stream of JSON values.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::build::{Budget, Document, Extent, MAP_COST, MAX_DEPTH, Notes, VALUE_COST};
use super::error::{Cause, Fault};
use super::scalar;
use crate::object::Segment;

/// Each value of the stream. Nothing useful follows an error.
pub fn values(text: &str) -> impl Iterator<Item = Result<&str, Fault>> {
    let stream = Deserializer::from_str(text).into_iter::<&RawValue>();
    stream.map(move |raw| raw.map(RawValue::get).map_err(|error| syntax(text, text, &error)))
}

/// Loads `part`, which is one of the `values` of `text`.
pub fn load(text: &str, part: &str, budget: &mut Budget) -> Result<Document, Fault> {
    let mut state = State { budget, notes: Notes::default(), limit: None };
    match (Loader { state: &mut state, depth: 0 }).deserialize(&mut Deserializer::from_str(part)) {
        Ok(value) => Ok(Document { extent: extent(text, part, &value), value, notes: state.notes }),
        Err(error) => {
            let fault = syntax(text, part, &error);
            Err(Fault { cause: state.limit.unwrap_or(fault.cause), ..fault })
        }
    }
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn syntax(text: &str, part: &str, error: &serde_json::Error) -> Fault {
    let lines_before: usize = part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default().replace("EOF", "the text ends");
    Fault { offset: offset_in(text, part) + lines_before + error.column().saturating_sub(1), cause: Cause::Json(cause) }
}

fn extent(text: &str, part: &str, value: &Value) -> Extent {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    let (parts, values) = match (value, &value["items"]) {
        (Value::Array(values), _) => (serde_json::from_str(part).ok(), values.as_slice()),
        (_, Value::Array(values)) => (serde_json::from_str(part).ok().map(|list: List| list.items), values.as_slice()),
        _ => (None, &[][..]),
    };
    let items = parts.into_iter().flatten().zip(values).map(|(raw, value)| extent(text, raw.get(), value));
    let start = offset_in(text, part);
    Extent { range: start..start + part.len(), items: items.collect() }
}

struct State<'a> {
    budget: &'a mut Budget,
    notes: Notes,
    /// The limit that ended the load: serde's errors carry only text.
    limit: Option<Cause>,
}

struct Loader<'a, 'b> {
    state: &'a mut State<'b>,
    depth: usize,
}

impl<'b> Loader<'_, 'b> {
    fn check<E: de::Error>(&mut self, step: impl FnOnce(&mut State) -> Result<(), Cause>) -> Result<(), E> {
        step(self.state).map_err(|cause| E::custom(self.state.limit.insert(cause)))
    }

    fn open<E: de::Error>(&mut self, cost: usize) -> Result<(), E> {
        let depth = self.depth;
        self.check(|state| if depth < MAX_DEPTH { state.budget.spend(cost) } else { Err(Cause::TooDeep) })
    }

    fn child(&mut self) -> Loader<'_, 'b> {
        Loader { state: self.state, depth: self.depth + 1 }
    }
}

impl<'de> DeserializeSeed<'de> for Loader<'_, '_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(mut self, deserializer: D) -> Result<Value, D::Error> {
        self.check(|state| state.budget.spend(VALUE_COST))?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Loader<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or_else(|_| scalar::number(value as f64), Value::from))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.open(VALUE_COST)?;
        let mut list = Vec::new();
        loop {
            let mark = self.state.notes.mark();
            let Some(item) = access.next_element_seed(self.child())? else { break };
            self.check(|state| state.notes.place_under(mark, || Segment::Index(list.len()), state.budget))?;
            list.push(item);
        }
        list.shrink_to_fit();
        Ok(Value::Array(list))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        self.open(MAP_COST)?;
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let mark = self.state.notes.mark();
            let value = access.next_value_seed(self.child())?;
            if map.contains_key(&key) {
                self.state.notes.add_repeated(&key);
            }
            self.check(|state| state.notes.place_under(mark, || Segment::Key(key.clone()), state.budget))?;
            map.insert(key, value);
        }
        Ok(Value::Object(map))
    }
}
