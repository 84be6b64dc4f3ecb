//! What `kubeplan.yaml` holds. The comments on its fields are also the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use utoipa::{PartialSchema, ToSchema};

use crate::plan::PlanOptions;
use crate::plan::options::{OptionDoc, OptionKind, Timeout};

/// Options that follow from the file's other settings, or from the pull request.
const RESERVED: &[&str] =
    &["cluster", "namespace", "set", "title", "repository", "pullRequest", "commit", "chart", "destroy", "pruneKept"];

/// The apps of a repository, their targets, and the stages in which a change reaches them.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// Tells its rollouts from those of the repository's other files.
    pub name: Option<String>,
    /// In the order in which they run. A cluster belongs to the first that selects it.
    pub stages: Vec<Stage>,
    pub apps: Vec<App>,
}

/// Without `clusters` and `labels`, it has all clusters that are left.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    pub name: String,
    /// The names of clusters, or their beginnings, as in `prod-*`.
    #[serde(default)]
    pub clusters: Many,
    /// Labels that a cluster must all have in the service's configuration.
    #[serde(default)]
    pub labels: Labels,
    /// How long its workloads must be ready before the next stage starts, such as `10m`.
    #[schema(value_type = Option<String>)]
    pub soak: Option<Timeout>,
    /// The most plans that run at once: 10 by default.
    #[schema(value_type = Option<usize>, minimum = 1)]
    pub concurrency: Option<NonZeroUsize>,
    /// How many plans may fail without halting the rollout: none by default.
    pub tolerance: Option<usize>,
}

/// Paths start at the file's folder. In `files`, `kustomize`, `values` and `value`, `$CLUSTER` is the cluster's name.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct App {
    /// Also the name of its set.
    pub name: String,
    /// For objects that name none. By default, the cluster's.
    pub namespace: Option<String>,
    /// Files and folders of manifests. Folders are read recursively.
    #[serde(default)]
    pub files: Many,
    /// Folders to build with kustomize.
    #[serde(default)]
    pub kustomize: Many,
    /// A Helm chart: a folder, an archive, `REPO/NAME`, a URL or `oci://HOST/PATH`.
    pub chart: Option<String>,
    /// The address of the repository that has the chart.
    pub repo: Option<String>,
    /// The chart's version in a repository or registry.
    pub version: Option<String>,
    /// The release's name. By default, the app's.
    pub release: Option<String>,
    /// Adds the chart's Namespace if it is missing.
    #[serde(default)]
    pub create_namespace: bool,
    /// The chart's values files.
    #[serde(default)]
    pub values: Many,
    /// Single values for the chart, each `KEY=VALUE` as Helm's `--set` takes it.
    #[serde(default)]
    pub value: Many,
    /// The options of its plans.
    #[serde(default)]
    pub options: Options,
    /// Where it runs. By default, on every cluster of every stage.
    pub targets: Option<Vec<Targets>>,
}

/// Clusters that an app runs on, and what it adds there. Where several entries select a cluster, they add up in order.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Targets {
    /// The names of clusters, or their beginnings, as in `prod-*`.
    #[serde(default)]
    pub clusters: Many,
    /// Labels that a cluster must all have in the service's configuration.
    #[serde(default)]
    pub labels: Labels,
    /// In place of the app's. Each namespace that entries name for a cluster is a target of its own.
    pub namespace: Option<String>,
    #[serde(default)]
    pub files: Many,
    #[serde(default)]
    pub kustomize: Many,
    #[serde(default)]
    pub values: Many,
    #[serde(default)]
    pub value: Many,
    #[serde(default)]
    pub options: Options,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
pub struct Labels(pub BTreeMap<String, String>);

#[derive(Debug, Default, Deserialize, ToSchema)]
pub struct Options(pub BTreeMap<String, Value>);

/// A list, which needs no brackets if it has one item.
#[derive(Debug, Default, ToSchema)]
pub struct Many(pub Vec<String>);

impl<'de> Deserialize<'de> for Many {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<String>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a text, or a list of texts")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(vec![text.to_owned()])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                // An empty list of clusters would otherwise select them all.
                let items = Vec::deserialize(SeqAccessDeserializer::new(items))?;
                if items.is_empty() {
                    Err(A::Error::custom("the list is empty; leave the setting out"))
                } else {
                    Ok(items)
                }
            }
        }
        deserializer.deserialize_any(OneOrMany).map(Self)
    }
}

pub fn is_reserved(option: &str) -> bool {
    RESERVED.contains(&option)
}

/// The file's JSON Schema.
pub fn schema() -> Value {
    let mut parts = Vec::new();
    File::schemas(&mut parts);
    let mut parts: Map<_, _> = parts.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    let options = PlanOptions::DOCS.iter().filter(|doc| !is_reserved(doc.name));
    let options: Map<_, _> = options.map(|doc| (doc.name.to_owned(), schema_of_option(doc))).collect();
    let scalar = json!({"type": ["string", "number", "boolean"]});
    parts.extend([
        ("Options".to_owned(), json!({"type": "object", "properties": options, "additionalProperties": false})),
        ("Labels".to_owned(), json!({"type": "object", "additionalProperties": scalar})),
        ("Many".to_owned(), json!({"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1})),
    ]);
    let mut schema = json!(File::schema());
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!("kubeplan.yaml");
    schema["$defs"] = parts.into();
    leave_openapi(&mut schema);
    schema
}

fn schema_of_option(doc: &OptionDoc) -> Value {
    let mut schema = match doc.kind {
        OptionKind::Text => json!({"type": ["string", "integer"]}),
        OptionKind::Flag => json!({"type": "boolean"}),
        OptionKind::Word(words) => json!({"enum": words}),
        OptionKind::List => json!({"type": ["string", "array"], "items": {"type": "string"}}),
    };
    schema["description"] = json!(doc.help);
    schema
}

/// utoipa writes references for an OpenAPI document.
fn leave_openapi(schema: &mut Value) {
    match schema {
        Value::String(text) => *text = text.replace("#/components/schemas/", "#/$defs/"),
        Value::Array(items) => items.iter_mut().for_each(leave_openapi),
        Value::Object(map) => map.values_mut().for_each(leave_openapi),
        _ => {}
    }
}
