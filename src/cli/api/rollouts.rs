//! The calls about rollouts that several verbs share.

use reqwest::{Method, RequestBuilder};

use super::plans::with_run;
use super::{Api, CliError, DEADLINE};
use crate::plan::rollout::Rollout;
use crate::wire::NewRollout;

impl Api {
    pub async fn create_rollout(&self, rollout: &NewRollout) -> Result<Rollout, CliError> {
        self.call(Method::POST, &["rollouts"], |request| with_run(request.json(rollout))).await
    }

    pub async fn rollout(&self, id: &str) -> Result<Rollout, CliError> {
        self.get(&["rollouts", id]).await
    }

    /// As `text` or `markdown`. The service has all its plans at hand, to show each change once.
    pub async fn rollout_as(&self, id: &str, format: &str) -> Result<String, CliError> {
        let fill = |request: RequestBuilder| request.query(&[("format", format)]).timeout(DEADLINE);
        self.send(Method::GET, &["rollouts", id], fill, async |reply| reply.text().await).await
    }
}
