//! The style sheet, the script and the icon, embedded in the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

use super::params::Params;
use crate::service::ServiceError;

const STYLE: &str = concat!(
    include_str!("../../../web/assets/base.css"),
    include_str!("../../../web/assets/plan.css"),
    include_str!("../../../web/assets/rollout.css")
);
const SCRIPT: &str = concat!(
    include_str!("../../../web/assets/base.js"),
    include_str!("../../../web/assets/plan.js"),
    include_str!("../../../web/assets/new_plan.js"),
    include_str!("../../../web/assets/rollout.js"),
);

/// Name, media type and content.
const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("script.js", "text/javascript; charset=utf-8", SCRIPT),
    ("icon.svg", "image/svg+xml", include_str!("../../../web/assets/icon.svg")),
];

/// Changes with any asset. Pages put it in the assets' addresses.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    format!("{:x}", hasher.finish())
});

pub async fn serve(Path(name): Path<String>, params: Params) -> Result<impl IntoResponse, ServiceError> {
    let found = ASSETS.into_iter().find(|(known, ..)| *known == name);
    let (_, media_type, content) = found.ok_or_else(|| ServiceError::NotFound("there is no such file".to_owned()))?;
    // During an upgrade, a page of one release can ask a replica of another.
    let caching = if params.get("v") == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching)], content))
}
