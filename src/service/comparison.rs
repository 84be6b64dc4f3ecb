//! Whether manifests are those that a plan was made from, so that a merge executes only what was reviewed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::access::covers;
use super::{Service, ServiceError, blocking};
use crate::auth::{Actor, Role};
use crate::manifest::{self, Input};
use crate::plan::ObjectRef;
use crate::wire::Comparison;

impl Service {
    pub async fn compare(&self, actor: &Actor, id: &str, inputs: Vec<Input>) -> Result<Comparison, ServiceError> {
        let record = self.visible(actor, id).await?;
        // The answer would let a viewer test guesses of a Secret's value.
        if !covers(actor, Role::Planner, &record) && !covers(actor, Role::Executor, &record) {
            let message = "comparing manifests with a plan needs the planner or the executor role";
            return Err(ServiceError::Forbidden(message.to_owned()));
        }
        let planned = self.inputs(id).await?;
        let _room = self.room_for(&inputs).await;
        blocking(move || {
            let (planned, given) = (by_object(&planned)?, by_object(&inputs)?);
            let only_in = |a: &Objects, b: &Objects| a.keys().filter(|name| !b.contains_key(name)).cloned().collect();
            let differs = |name: &&ObjectRef| planned.get(name).is_some_and(|before| Some(before) != given.get(name));
            Ok(Comparison {
                same: planned == given,
                added: only_in(&given, &planned),
                removed: only_in(&planned, &given),
                changed: given.keys().filter(differs).cloned().collect(),
            })
        })
        .await?
    }
}

/// Each name's manifests as sorted JSON texts: several can share a `generateName`, or be duplicates.
type Objects = BTreeMap<ObjectRef, Vec<String>>;

fn by_object(inputs: &[Input]) -> Result<Objects, ServiceError> {
    let mut objects = Objects::new();
    for manifest in manifest::read(inputs)? {
        let text = |at: &str| manifest.value.pointer(at).and_then(Value::as_str).map(str::to_owned);
        let name = ObjectRef {
            api_version: text("/apiVersion").unwrap_or_default(),
            kind: text("/kind").unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name").or_else(|| text("/metadata/generateName")).unwrap_or_default(),
        };
        let (texts, json) = (objects.entry(name).or_default(), manifest.value.to_string());
        texts.insert(texts.partition_point(|other| *other < json), json);
    }
    Ok(objects)
}
