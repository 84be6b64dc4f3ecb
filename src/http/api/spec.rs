//! Adds to the generated OpenAPI document what its routes have in common.

use serde_json::{Value, json};
use utoipa::PartialSchema;
use utoipa::openapi::OpenApi;

use super::format::Format;
use crate::http::problem;
use crate::plan::PlanOptions;
use crate::plan::options::{OptionDoc, OptionKind};
use crate::service::FIXED_ON_REPLAN;
use crate::wire::Problem;

pub fn complete(generated: &OpenApi) -> Value {
    let mut spec = json!(generated);
    spec["info"] = json!({
        "title": "kubeplan",
        "version": env!("CARGO_PKG_VERSION"),
        "description": concat!(env!("CARGO_PKG_DESCRIPTION"), "\n\n[Back to the plans](/)"),
        "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
    });
    let tags = ["Plans", "Decisions", "Executions", "Rollouts", "Clusters and sets", "Identity", "Operations"];
    spec["tags"] = tags.map(|name| json!({"name": name})).into();
    spec["security"] = json!([{"token": []}]);
    spec["components"]["securitySchemes"]["token"] =
        json!({"type": "http", "scheme": "bearer", "description": "An API token, or a CI job's OIDC token"});
    spec["components"]["schemas"]["Problem"] = json!(Problem::schema());
    spec["components"]["responses"]["Problem"] = json!({
        "description": "What went wrong, and where",
        "content": {problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    });
    for path in spec["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut()) {
        for (method, operation) in path.as_object_mut().into_iter().flatten() {
            complete_operation(method, operation);
        }
    }
    spec
}

fn complete_operation(method: &str, operation: &mut Value) {
    let name = operation["operationId"].as_str().unwrap_or_default().to_owned();
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    if name == "create_plan" {
        parameters.extend(PlanOptions::DOCS.iter().map(option));
    }
    if name == "replan" {
        parameters.extend(PlanOptions::DOCS.iter().filter(|doc| !FIXED_ON_REPLAN.contains(&doc.name)).map(option));
    }
    if let Some(example) = example_body(&name) {
        operation["requestBody"]["content"]["application/json"]["example"] = example;
    }
    if matches!(name.as_str(), "create_plan" | "compare") {
        operation["requestBody"] = manifests();
    }
    if matches!(
        name.as_str(),
        "create_plan" | "list_plans" | "get_plan" | "replan" | "revert" | "list_rollouts" | "get_rollout"
    ) {
        let description = "The reply's format; without it, by `Accept`";
        parameters
            .push(json!({"name": "format", "in": "query", "description": description, "schema": Format::schema()}));
        for response in operation["responses"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
            response["content"]["text/plain"] = json!({"schema": {"type": "string"}});
            response["content"]["text/markdown"] = json!({"schema": {"type": "string"}});
        }
    }
    // Those left out can be repeated safely as they are.
    if method == "post" && !matches!(name.as_str(), "compare" | "check_drift" | "create_sign_in_link") {
        let description = "For 24 hours, the same request with the same key takes effect only once";
        let schema = json!({"type": "string"});
        parameters
            .push(json!({"name": "Idempotency-Key", "in": "header", "description": description, "schema": schema}));
    }
    // They are unsigned, so they take more than an int32 holds.
    for number in parameters.iter_mut().filter(|parameter| parameter["schema"]["format"] == "int32") {
        let least = u32::from(number["name"] == "limit");
        number["schema"] = json!({"type": "integer", "minimum": least, "maximum": u32::MAX});
    }
    operation["parameters"] = parameters.into();
    for class in ["4XX", "5XX"] {
        operation["responses"][class] = json!({"$ref": "#/components/responses/Problem"});
    }
}

/// One that the API page can send as it stands.
fn example_body(operation: &str) -> Option<Value> {
    Some(match operation {
        "create_token" => json!({"name": "example", "roles": ["viewer"], "expiresIn": "1h", "personal": true}),
        "create_sign_in_link" => json!({"next": "/"}),
        "reject" => json!({"comment": "Not now"}),
        "approve" => json!({"digest": "the plan's digest"}),
        "approve_rollout" | "reject_rollout" => json!({"digest": "the rollout's digest"}),
        "create_rollout" => json!({"title": "Example", "stages": [{"name": "staging", "plans": ["a plan's id"]}]}),
        "execute" | "execute_rollout" | "replan_rollout" => json!({}),
        _ => return None,
    })
}

fn option(doc: &OptionDoc) -> Value {
    let schema = match doc.kind {
        OptionKind::Flag => json!({"type": "boolean"}),
        OptionKind::Word(words) => json!({"type": "string", "enum": words}),
        _ => json!({"type": "string"}),
    };
    json!({"name": doc.name, "in": "query", "description": doc.help, "schema": schema})
}

fn manifests() -> Value {
    let example = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  colour: blue\n";
    let files = json!({"type": "array", "items": {"type": "string", "format": "binary"}});
    json!({
        "description": "Manifests as YAML or JSON, under any content type and gzipped or not; or one part for each file",
        "content": {
            "text/plain": {"schema": {"type": "string"}, "example": example},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": files}}},
        },
    })
}
