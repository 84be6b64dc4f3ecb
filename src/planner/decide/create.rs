//! New objects, also those that the server cannot dry-run until the plan has made their namespace, role or account.

use serde_json::{Value, json};

use super::case::{Attempt, Case, Refusal};
use super::disguise::Disguise;
use super::{Decision, Write, heavy};
use crate::cluster::{ApiError, Call, Resource, Target, Verb};
use crate::manifest::FieldPath;
use crate::plan::Action;
use crate::plan::options::Strategy;
use crate::planner::object::{State, allocated, drop_fields, items, put, take, to_body};
use crate::planner::problem::Problem;

pub(super) const AT_ITS_TURN: &str = "It gets a real dry run at its turn in the execution.";
const RBAC: &str = "rbac.authorization.k8s.io";

/// What a new object would be.
pub(super) struct Rehearsal {
    pub after: Value,
    /// Why that is only a prediction.
    pub caveats: Vec<String>,
    pub partial: bool,
}

impl Rehearsal {
    pub fn into_decision(self, action: Action, before: Option<State>, write: Write) -> Decision {
        let decision = Decision { partial: self.partial, ..Decision::of(action, before, Some(self.after), write) };
        if self.caveats.is_empty() {
            decision
        } else {
            decision.predicted(&format!("{}. {AT_ITS_TURN}", self.caveats.join("; ")))
        }
    }
}

impl Case<'_> {
    pub async fn create(&mut self) -> Attempt {
        let mut verb = self.prepare_creation();
        let rehearsal = match self.rehearse(verb, None).await {
            // Some aggregated APIs know no apply.
            Err(Refusal::Server(error)) if error.code == 415 => {
                verb = Verb::Create;
                self.rehearse(verb, None).await?
            }
            rehearsal => rehearsal?,
        };
        Ok(rehearsal.into_decision(Action::Create, None, Write::new(verb, self.body.clone())))
    }

    /// Makes the manifest fit for creating the object, and says how to send it.
    pub fn prepare_creation(&mut self) -> Verb {
        if self.options.strategy == Strategy::Patch {
            let mut manifest = self.manifest();
            drop_fields(&mut manifest, &|value| value.is_null() || value["$patch"] == "delete");
            self.body = to_body(&manifest);
        }
        if self.options.strategy == Strategy::Apply { Verb::Apply { force: false } } else { Verb::Create }
    }

    pub async fn rehearse(&mut self, verb: Verb, disguise: Option<Disguise>) -> Attempt<Rehearsal> {
        let mut rehearsal = self.rehearse_somewhere(verb, disguise).await?;
        self.admit_with_plan(&mut rehearsal);
        Ok(rehearsal)
    }

    async fn rehearse_somewhere(&mut self, verb: Verb, disguise: Option<Disguise>) -> Attempt<Rehearsal> {
        let is_pod = self.resource.is("", "Pod");
        if !self.upcoming.creates_namespace_of(self.target) {
            let namespace = self.target.namespace.clone();
            return self.rehearse_in(namespace, verb, disguise, Vec::new()).await;
        }
        let namespace = self.target.namespace.as_deref().unwrap_or_default();
        // A LimitRange would add its defaults to Pods and claims, and kube-public seldom has one.
        let is_limited = is_pod || self.resource.is("", "PersistentVolumeClaim");
        let own = self.context.cluster.default_namespace();
        let stand_ins = if is_limited { ["kube-public", "default", own] } else { ["default", own, "kube-public"] };
        let as_strict = if is_pod { self.equally_strict_namespace().await } else { None };
        let (warnings, mut refusal) = (self.warnings.len(), None);
        for stand_in in as_strict.as_deref().into_iter().chain(stand_ins) {
            let caveats =
                vec![format!("namespace {namespace} does not exist yet, so the server checked it in {stand_in}")];
            let attempt = self.rehearse_in(Some(stand_in.to_owned()), verb, disguise.clone(), caveats).await;
            // Those are about the stand-in's labels.
            self.warnings.retain(|warning| !warning.contains("PodSecurity"));
            match attempt {
                Err(Refusal::Server(error))
                    if as_strict.as_deref() == Some(stand_in) && error.message.contains("violates PodSecurity") =>
                {
                    return Err(Refusal::Server(error));
                }
                Err(Refusal::Server(error)) if matches!(error.code, 403 | 404) => {
                    let is_about_place =
                        ["quota", "PodSecurity", "being terminated"].iter().any(|x| error.message.contains(x));
                    if !error.is_unauthorized() && !error.is_missing_namespace() && !is_about_place {
                        refusal.get_or_insert(error);
                    }
                    self.warnings.truncate(warnings);
                }
                attempt => return attempt,
            }
        }
        let why = format!("namespace {namespace} does not exist yet, and the server would check it in no other");
        refusal.map_or_else(|| Ok(self.unchecked(why)), |error| Err(Refusal::Server(error)))
    }

    /// The manifest, for want of anything better.
    pub fn unchecked(&self, why: String) -> Rehearsal {
        let mut after = self.manifest();
        drop_fields(&mut after, &Value::is_null);
        Rehearsal { after, caveats: vec![format!("{why}, so defaults are not shown")], partial: true }
    }

    async fn rehearse_in(
        &mut self,
        namespace: Option<String>,
        verb: Verb,
        mut disguise: Option<Disguise>,
        mut caveats: Vec<String>,
    ) -> Attempt<Rehearsal> {
        let is_elsewhere = namespace != self.target.namespace;
        if is_elsewhere {
            disguise.get_or_insert_with(|| Disguise::of(self.target)).target.namespace = namespace;
        }
        let needs = if self.resource.is("", "Pod") { self.stand_in_for_needs(&mut disguise).await } else { Vec::new() };
        let mut attempt = self.dry_run_manifest(verb, disguise.as_ref()).await;
        let is_taken = match &attempt {
            Ok(reply) => reply.code != 201,
            // An apply to a namesake can fail in any way.
            Err(Refusal::Server(error)) => {
                error.code == 409 || is_elsewhere && (error.is_invalid() || error.is_denial())
            }
            Err(_) => false,
        };
        if is_taken && self.live.is_none() {
            let target = disguise.as_ref().map_or(self.target, |disguise| &disguise.target);
            // Without the right to read there, a namesake cannot be ruled out.
            match (self.context.cluster.get(target).await, is_elsewhere) {
                (Ok(None), _) => {}
                (_, true) => {
                    disguise = disguise.map(Disguise::under_unused_name);
                    attempt = self.dry_run_manifest(verb, disguise.as_ref()).await;
                }
                (found, false) => return found.map_err(Refusal::from).and(Err(Refusal::Moved)),
            }
        }
        let mut after = match attempt {
            Ok(reply) => heavy(reply.body.len(), || reply.value())?,
            Err(Refusal::Server(error)) => match &disguise {
                Some(worn) if !needs.is_empty() && error.message.contains("serviceaccount \"") => {
                    self.as_template(worn).await?
                }
                _ => return self.binding_without_role(*error),
            },
            Err(refusal) => return Err(refusal),
        };
        if let Some(disguise) = disguise {
            disguise.take_off(&mut after, self.target, &self.manifest());
        }
        let mut after = State::of(after, self.resource);
        allocated::veil(&mut after, self.resource, || self.manifest(), None);
        caveats.extend(needs.iter().map(|need| format!("{need} does not exist yet, so what it adds is not shown")));
        Ok(Rehearsal { after: after.content, caveats, partial: !needs.is_empty() })
    }

    /// Admission refuses a Pod whose account or classes are missing. Does without those that the plan makes, and names them.
    async fn stand_in_for_needs(&self, disguise: &mut Option<Disguise>) -> Vec<String> {
        let (manifest, mut needs) = (self.manifest(), Vec::new());
        let named = |field: &str| manifest["spec"][field].as_str().filter(|name| !name.is_empty());
        let path = |field: &str| FieldPath::of_keys(["spec", field]);
        let mut worn = disguise.clone().unwrap_or_else(|| Disguise::of(self.target));
        let classes: [(_, &[_]); 2] = [
            ("PriorityClass", &["priorityClassName", "priority", "preemptionPolicy"]),
            ("RuntimeClass", &["runtimeClassName", "overhead"]),
        ];
        for (kind, fields) in classes {
            let name = fields.first().and_then(|field| named(field));
            if let Some(name) = name.filter(|name| self.upcoming.creates(kind, None, name).is_some()) {
                fields.iter().for_each(|field| worn.edit(path(field), None));
                needs.push(format!("{kind} {name}"));
            }
        }
        let name = named("serviceAccountName").or_else(|| named("serviceAccount")).unwrap_or("default");
        let account = self.upcoming.creates("ServiceAccount", self.target.namespace.as_deref(), name);
        if account.is_some() || name == "default" && self.upcoming.creates_namespace_of(self.target) {
            let accounts =
                Call::list(&Resource::core("ServiceAccount", "serviceaccounts"), worn.target.namespace.as_deref());
            let existing = self.context.cluster.list(&accounts, 1).await.unwrap_or_default();
            // A missing account named `default` is waited for, any other is refused at once.
            let stand_in = existing.first().map_or("kubeplan", |live| &live.meta.name);
            worn.edit(path("serviceAccountName"), Some(stand_in.into()));
            worn.edit(path("serviceAccount"), None);
            let mounts = account.is_none_or(|account| account.manifest()["automountServiceAccountToken"] != false);
            let automount = manifest["spec"]["automountServiceAccountToken"].as_bool().unwrap_or(mounts);
            worn.edit(path("automountServiceAccountToken"), Some(automount.into()));
            worn.edit(path("imagePullSecrets"), manifest["spec"].get("imagePullSecrets").cloned());
            needs.push(format!("ServiceAccount {name}"));
        }
        if !needs.is_empty() {
            *disguise = Some(worn);
        }
        needs
    }

    /// Where no account can stand in, a PodTemplate still gets the server's validation and most of its defaults.
    async fn as_template(&mut self, disguise: &Disguise) -> Attempt<Value> {
        let mut pod = disguise.wear(self.manifest());
        let target = Target {
            resource: Resource::core("PodTemplate", "podtemplates"),
            ..disguise.clone().under_unused_name().target
        };
        let template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
        let body =
            json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": target.name}, "template": template});
        match self.dry_run(&Write::new(Verb::Create, to_body(&body)), &target).await {
            Ok(reply) => put(&mut pod, &["spec"], take(&mut reply.value()?, &["template", "spec"])),
            Err(error) if error.is_unauthorized() => {}
            Err(mut error) => {
                error.causes.iter_mut().for_each(|cause| cause.field = cause.field.replacen("template.", "", 1));
                return Err(error.into());
            }
        }
        Ok(pod)
    }

    /// Whoever lacks the `bind` right may bind only a role that exists. The server has checked the types by then.
    fn binding_without_role(&self, error: ApiError) -> Attempt<Rehearsal> {
        let mut after = self.manifest();
        let Some(role) = self.upcoming.missing_role(self.target, &after, &error) else { return Err(error.into()) };
        drop_fields(&mut after, &|value| {
            value.is_null() || value.as_array().is_some_and(Vec::is_empty) || *value == json!({})
        });
        if let Some(problem) =
            items(&after["subjects"]).enumerate().find_map(|(at, subject)| self.check_subject(at, subject))
        {
            return Err(problem.advise("Correct the manifest.").into());
        }
        let default_group = |holder: &mut Value| match (holder["kind"] == "ServiceAccount", holder["apiGroup"].as_str())
        {
            (true, _) => drop(take(holder, &["apiGroup"])),
            (false, None | Some("")) => put(holder, &["apiGroup"], RBAC),
            _ => {}
        };
        after.get_mut("roleRef").into_iter().for_each(default_group);
        after.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten().for_each(default_group);
        let why = format!("{} does not exist yet, so the server would not check the binding", role.target.object_ref());
        Ok(Rehearsal { after, caveats: vec![why], partial: false })
    }

    fn check_subject(&self, index: usize, subject: &Value) -> Option<Problem> {
        let text = |field: &str| subject[field].as_str().unwrap_or_default();
        let (field, complaint) = match (text("kind"), text("apiGroup")) {
            _ if text("name").is_empty() => ("name", "Required value"),
            ("ServiceAccount", "") if text("namespace").is_empty() && !self.resource.namespaced => {
                ("namespace", "Required value")
            }
            ("ServiceAccount", "") | ("User" | "Group", "" | RBAC) => return None,
            ("ServiceAccount" | "User" | "Group", _) => ("apiGroup", "Unsupported value"),
            _ => ("kind", "it must be ServiceAccount, User or Group"),
        };
        let field = format!("subjects[{index}].{field}");
        Some(Problem::new("Invalid", format!("{field}: {complaint}")).at(field))
    }
}
