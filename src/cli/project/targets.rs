//! Works out, from `kubeplan.yaml` and the service's clusters, which plans a rollout has in which stage.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::file::{App, File, Labels, Many, Options, Targets, is_reserved};
use crate::object::scalar_text;
use crate::plan::options::OptionError;
use crate::plan::policy::matches;
use crate::plan::rollout::{MOST_PLANS, MOST_STAGES, check_name};
use crate::plan::{PlanOptions, Target};
use crate::wire::ClusterInfo;

/// What is wrong with the setting at a place such as `apps.0.targets.1`.
#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub place: String,
    pub message: String,
}

pub fn mistake<T>(place: impl Into<String>, message: impl Into<String>) -> Result<T, Mistake> {
    Err(Mistake { place: place.into(), message: message.into() })
}

/// An app on one of its targets: what one plan is made from.
#[derive(Debug, Clone)]
pub struct Instance {
    /// Positions in the file.
    pub stage: usize,
    pub app: usize,
    pub target: Target,
    pub files: Vec<Located>,
    pub kustomize: Vec<Located>,
    pub values: Vec<Located>,
    pub value: Vec<Located>,
    pub options: PlanOptions,
}

/// A text from the file, with the cluster's name filled in.
#[derive(Debug, Clone)]
pub struct Located {
    pub text: String,
    pub place: String,
}

/// What an app, or one entry of its targets, gives to a plan.
struct Layer<'a> {
    place: String,
    files: &'a Many,
    kustomize: &'a Many,
    values: &'a Many,
    value: &'a Many,
    options: &'a Options,
}

/// By stage, then by cluster in the service's order, then by app in the file's.
pub fn instances(file: &File, clusters: &[ClusterInfo]) -> Result<Vec<Instance>, Mistake> {
    check_names(file)?;
    let stages = stages_of(file, clusters)?;
    let mut all = Vec::new();
    for (position, app) in file.apps.iter().enumerate() {
        let place = format!("apps.{position}");
        check_selectors(app, &place, clusters, &stages)?;
        for (order, cluster) in clusters.iter().enumerate() {
            let Some(&stage) = stages.get(cluster.name.as_str()) else { continue };
            for (namespace, layers) in layers_on(cluster, app, &place) {
                let target = Target { cluster: cluster.name.clone(), namespace, set: Some(app.name.clone()) };
                all.push((order, instance(stage, position, target, app, &layers)?));
            }
        }
        if all.len() > MOST_PLANS {
            return mistake(place, format!("with this app there are more than {MOST_PLANS} plans, which is the limit"));
        }
    }
    all.sort_by_key(|(order, instance)| (instance.stage, *order));
    Ok(all.into_iter().map(|(_, instance)| instance).collect())
}

fn check_names(file: &File) -> Result<(), Mistake> {
    if let Some(Err(why)) = file.name.as_deref().map(check_name) {
        return mistake("name", why);
    } else if !(1..=MOST_STAGES).contains(&file.stages.len()) {
        return mistake("stages", format!("`stages` needs 1 to {MOST_STAGES} entries"));
    } else if file.apps.is_empty() {
        return mistake("apps", "`apps` needs at least one entry");
    }
    let mut names = HashSet::new();
    for (position, stage) in file.stages.iter().enumerate() {
        let place = format!("stages.{position}.name");
        check_name(&stage.name).or_else(|why| mistake(&place, why))?;
        if !names.insert(&stage.name) {
            return mistake(place, format!("two stages are named {}", stage.name));
        }
    }
    names.clear();
    for (position, app) in file.apps.iter().enumerate() {
        let place = format!("apps.{position}.name");
        check_option("set", &app.name, &place)?;
        if !names.insert(&app.name) {
            return mistake(place, format!("two apps are named {}", app.name));
        }
    }
    Ok(())
}

/// For a setting that becomes a plan's option.
fn check_option(name: &str, value: &str, place: &str) -> Result<(), Mistake> {
    match PlanOptions::from_pairs([(name.to_owned(), value.to_owned())]) {
        Err(OptionError::Invalid { cause, .. }) => mistake(place, cause),
        _ if value.trim() != value => mistake(place, "it has a space at one end"),
        _ => Ok(()),
    }
}

fn selects(names: &Many, labels: &Labels, cluster: &ClusterInfo) -> bool {
    let is_named = names.0.is_empty() || names.0.iter().any(|pattern| matches(pattern, &cluster.name));
    is_named && labels.0.iter().all(|(key, value)| cluster.labels.get(key) == Some(value))
}

/// A name or a label that selects nothing is taken for a slip, which would leave a cluster out in silence.
fn check_selector(names: &Many, labels: &Labels, place: &str, clusters: &[ClusterInfo]) -> Result<(), Mistake> {
    for (position, pattern) in names.0.iter().enumerate() {
        if !clusters.iter().any(|cluster| matches(pattern, &cluster.name)) {
            let known: Vec<_> = clusters.iter().map(|cluster| cluster.name.as_str()).collect();
            let message = format!("there is no cluster {pattern:?}; you may use {}", known.join(", "));
            return mistake(format!("{place}.clusters.{position}"), message);
        }
    }
    if !clusters.iter().any(|cluster| selects(names, labels, cluster)) {
        let wanted: Vec<_> = labels.0.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let among = if names.0.is_empty() { "that you may use" } else { "named here" };
        return mistake(format!("{place}.labels"), format!("no cluster {among} has the labels {}", wanted.join(", ")));
    }
    Ok(())
}

/// The position of each cluster's stage, if it has one.
fn stages_of<'a>(file: &File, clusters: &'a [ClusterInfo]) -> Result<BTreeMap<&'a str, usize>, Mistake> {
    let mut stages = BTreeMap::new();
    for (position, stage) in file.stages.iter().enumerate() {
        let place = format!("stages.{position}");
        check_selector(&stage.clusters, &stage.labels, &place, clusters)?;
        let before = stages.len();
        for cluster in clusters.iter().filter(|cluster| selects(&stage.clusters, &stage.labels, cluster)) {
            stages.entry(cluster.name.as_str()).or_insert(position);
        }
        if stages.len() == before {
            return mistake(place, format!("stage {} has no cluster: earlier stages have them all", stage.name));
        }
    }
    Ok(stages)
}

fn check_selectors(
    app: &App,
    place: &str,
    clusters: &[ClusterInfo],
    stages: &BTreeMap<&str, usize>,
) -> Result<(), Mistake> {
    let check_namespace = |namespace: &Option<String>, place: &str| {
        namespace.iter().try_for_each(|name| check_option("namespace", name, &format!("{place}.namespace")))
    };
    check_namespace(&app.namespace, place)?;
    if app.targets.as_ref().is_some_and(Vec::is_empty) {
        return mistake(format!("{place}.targets"), "the list is empty; leave the app out");
    }
    for (position, Targets { clusters: names, labels, namespace, .. }) in app.targets.iter().flatten().enumerate() {
        let place = format!("{place}.targets.{position}");
        check_namespace(namespace, &place)?;
        check_selector(names, labels, &place, clusters)?;
        let is_for_all = names.0.is_empty() && labels.0.is_empty();
        let mut selected = clusters.iter().filter(|cluster| !is_for_all && selects(names, labels, cluster));
        if let Some(cluster) = selected.find(|cluster| !stages.contains_key(cluster.name.as_str())) {
            return mistake(place, format!("this selects the cluster {}, which is in no stage", cluster.name));
        }
    }
    Ok(())
}

/// For each of the app's namespaces on the cluster, what makes up its plan there.
fn layers_on<'a>(cluster: &ClusterInfo, app: &'a App, place: &str) -> Vec<(String, Vec<Layer<'a>>)> {
    let App { files, kustomize, values, value, options, .. } = app;
    let base = || Layer { place: place.to_owned(), files, kustomize, values, value, options };
    let usual = app.namespace.as_ref().unwrap_or(&cluster.namespace);
    let Some(entries) = &app.targets else { return vec![(usual.clone(), vec![base()])] };

    let entries: Vec<_> =
        entries.iter().enumerate().filter(|(_, entry)| selects(&entry.clusters, &entry.labels, cluster)).collect();
    let mut namespaces: BTreeSet<_> = entries.iter().filter_map(|(_, entry)| entry.namespace.as_ref()).collect();
    if namespaces.is_empty() && !entries.is_empty() {
        namespaces.insert(usual);
    }
    let layer = |&(position, entry): &(usize, &'a Targets)| {
        let Targets { files, kustomize, values, value, options, .. } = entry;
        Layer { place: format!("{place}.targets.{position}"), files, kustomize, values, value, options }
    };
    let layers_in = |namespace: &String| {
        let own = entries.iter().filter(|(_, entry)| entry.namespace.as_ref().is_none_or(|named| named == namespace));
        (namespace.clone(), [base()].into_iter().chain(own.map(layer)).collect())
    };
    namespaces.into_iter().map(layers_in).collect()
}

fn instance(stage: usize, position: usize, target: Target, app: &App, layers: &[Layer]) -> Result<Instance, Mistake> {
    let gather = |name: &str, setting: for<'a> fn(&'a Layer) -> &'a Many| {
        let mut all = Vec::new();
        for layer in layers {
            all.extend(setting(layer).0.iter().enumerate().map(|(position, text)| Located {
                text: text.replace("$CLUSTER", &target.cluster),
                place: format!("{}.{name}.{position}", layer.place),
            }));
        }
        all
    };
    let instance = Instance {
        stage,
        app: position,
        files: gather("files", |layer| layer.files),
        kustomize: gather("kustomize", |layer| layer.kustomize),
        values: gather("values", |layer| layer.values),
        value: gather("value", |layer| layer.value),
        options: options_of(&target, layers)?,
        target,
    };
    check_sources(&instance, app).map(|()| instance)
}

fn check_sources(instance: &Instance, app: &App) -> Result<(), Mistake> {
    let place = format!("apps.{}", instance.app);
    if let Some(pair) = instance.value.iter().find(|pair| !pair.text.contains('=')) {
        return mistake(&pair.place, "expected KEY=VALUE; a file of values goes under `values`");
    } else if app.chart.is_some() {
        return Ok(());
    }
    let own = [
        ("repo", app.repo.is_some()),
        ("version", app.version.is_some()),
        ("release", app.release.is_some()),
        ("createNamespace", app.create_namespace),
    ];
    let own = own.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| format!("{place}.{name}"));
    let values = instance.values.iter().chain(&instance.value).map(|value| value.place.clone());
    if let Some(place) = own.chain(values).next() {
        return mistake(place, "this setting is for a chart, and the app has no `chart`");
    } else if instance.files.is_empty() && instance.kustomize.is_empty() {
        let cluster = &instance.target.cluster;
        return mistake(
            place,
            format!("{} has no `files`, `kustomize` or `chart` for the cluster {cluster}", app.name),
        );
    }
    Ok(())
}

fn options_of(target: &Target, layers: &[Layer]) -> Result<PlanOptions, Mistake> {
    let mut given = BTreeMap::new();
    for layer in layers {
        for (name, value) in &layer.options.0 {
            let place = format!("{}.options.{name}", layer.place);
            if is_reserved(name) {
                return mistake(place, format!("the option {name} cannot be set here"));
            }
            let text = text_of(value).map_or_else(|| mistake(&place, "expected a value, or a list of values"), Ok)?;
            given.insert(name.as_str(), (text, place));
        }
    }
    let Target { cluster, namespace, set } = target.clone();
    let own = [("cluster", cluster), ("namespace", namespace), ("set", set.unwrap_or_default())];
    let pairs = given.iter().map(|(name, (text, _))| (*name, text.clone())).chain(own);
    PlanOptions::from_pairs(pairs.map(|(name, text)| (name.to_owned(), text))).or_else(|error| {
        let (OptionError::Unknown { name, .. } | OptionError::Invalid { name, .. }) = &error;
        let place = given.get(name.as_str()).map(|(_, place)| place).or(layers.first().map(|layer| &layer.place));
        mistake(place.cloned().unwrap_or_default(), error.to_string())
    })
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Array(items) => Some(items.iter().map(scalar_text).collect::<Option<Vec<_>>>()?.join(",")),
        _ => scalar_text(value).map(Into::into),
    }
}
