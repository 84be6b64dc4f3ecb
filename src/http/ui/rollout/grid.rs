//! A rollout's plans as a table of clusters by apps, stage by stage.

use std::collections::{HashMap, HashSet};

use crate::plan::rollout::{Member, Rollout, RolloutStage, Unplanned};
use crate::plan::{PlanState, Summary};
use crate::render::wording;

pub struct Grid<'a> {
    /// The sets, in the order in which they first occur.
    pub apps: Vec<Option<&'a str>>,
    pub stages: Vec<(&'a RolloutStage, Vec<Row<'a>>)>,
    /// It can change with nobody acting.
    pub is_live: bool,
}

pub struct Row<'a> {
    pub cluster: &'a str,
    /// One for each app.
    pub cells: Vec<Cell<'a>>,
}

pub struct Cell<'a> {
    pub members: Vec<&'a Member>,
    pub unplanned: Vec<&'a Unplanned>,
    /// The app is not in the same namespace everywhere.
    pub names_namespace: bool,
}

impl<'a> Grid<'a> {
    pub fn of(rollout: &'a Rollout) -> Self {
        let sets = rollout.members().map(|it| it.set.as_deref()).chain(rollout.unplanned().map(|it| it.set.as_deref()));
        let apps = distinct(sets);
        let mut namespaces = HashMap::<_, HashSet<_>>::new();
        for target in rollout.targets() {
            namespaces.entry(target.set).or_default().insert(target.namespace);
        }
        let varies = |app: Option<&str>| namespaces.get(&app.map(str::to_owned)).is_some_and(|all| all.len() > 1);
        let stages = rollout.stages.iter().map(|stage| (stage, rows(stage, &apps, varies))).collect();
        let has_run_ahead = rollout.execution.as_ref().is_some_and(|execution| !execution.state.has_ended());
        Self { apps, stages, is_live: has_run_ahead || rollout.state == PlanState::Executing }
    }
}

fn rows<'a>(stage: &'a RolloutStage, apps: &[Option<&str>], varies: impl Fn(Option<&str>) -> bool) -> Vec<Row<'a>> {
    let RolloutStage { members, unplanned, .. } = stage;
    let clusters = members.iter().map(|it| it.cluster.as_str()).chain(unplanned.iter().map(|it| it.cluster.as_str()));
    let cell = |cluster: &str, app: Option<&str>| Cell {
        names_namespace: varies(app),
        members: members.iter().filter(|it| it.cluster == cluster && it.set.as_deref() == app).collect(),
        unplanned: unplanned.iter().filter(|it| it.cluster == cluster && it.set.as_deref() == app).collect(),
    };
    let row = |cluster| Row { cluster, cells: apps.iter().map(|app| cell(cluster, *app)).collect() };
    distinct(clusters).into_iter().map(row).collect()
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}

/// A cell's second line.
pub fn changes(member: &Member) -> String {
    let summary = member.summary;
    let changed = if summary.total() > summary.unchanged { Summary { unchanged: 0, ..summary } } else { summary };
    [wording::counts(&changed)]
        .into_iter()
        .chain(wording::finding_counts(member.findings))
        .collect::<Vec<_>>()
        .join(", ")
}
