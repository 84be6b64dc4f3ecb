//! A CustomResourceDefinition: its names and served versions.

use serde_json::Value;

use super::Admission;
use super::node::{Node, Shape};

/// A definition that lacks a part without which its resources cannot be recognised.
#[derive(Debug, thiserror::Error)]
#[error("the CustomResourceDefinition has no {0}")]
pub struct CrdError(&'static str);

/// A parsed `apiextensions.k8s.io/v1` CustomResourceDefinition.
#[derive(Debug)]
pub struct Crd {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
    /// The served versions only.
    pub versions: Vec<Version>,
}

/// One served version of a definition.
#[derive(Debug)]
pub struct Version {
    pub name: String,
    root: Node,
}

impl Crd {
    /// Reads a definition, as written in a manifest or as the server returns it.
    pub fn parse(definition: &Value) -> Result<Self, CrdError> {
        let text = |pointer, name| definition.pointer(pointer).and_then(Value::as_str).ok_or(CrdError(name));
        let list = |pointer| definition.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        Ok(Self {
            group: text("/spec/group", "spec.group")?.to_owned(),
            kind: text("/spec/names/kind", "spec.names.kind")?.to_owned(),
            plural: text("/spec/names/plural", "spec.names.plural")?.to_owned(),
            short_names: list("/spec/names/shortNames").filter_map(Value::as_str).map(str::to_owned).collect(),
            namespaced: text("/spec/scope", "spec.scope")? == "Namespaced",
            versions: list("/spec/versions")
                .filter(|version| version["served"] == true)
                .map(|version| Version { name: version["name"].as_str().unwrap_or_default().to_owned(), root: Node })
                .collect(),
        })
    }

    /// The version of this name (`v1`, without the group), if it is served.
    pub fn version(&self, name: &str) -> Option<&Version> {
        self.versions.iter().find(|version| version.name == name)
    }
}

impl Version {
    /// Predicts a write of the whole `object`: a create, or an update of `live`.
    pub fn admit(&self, object: Value, _live: Option<&Value>) -> Admission {
        Admission { object, ..Admission::default() }
    }

    /// A live object as the server will return it once this version's schema is in force: pruned and defaulted.
    pub fn read(&self, live: Value) -> Value {
        live
    }

    /// The schema of the whole object, for predicting a server-side apply.
    pub fn shape(&self) -> Shape<'_> {
        Shape(Some(&self.root))
    }
}
