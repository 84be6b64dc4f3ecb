//! One attempt to deliver, signed as the Standard Webhooks specification describes.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use ring::hmac;

use super::Receiver;
use crate::plan::Time;

pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// It never holds the receiver's URL.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Undelivered {
    cause: String,
    retry_after: Duration,
}

impl Undelivered {
    /// Doubles from a second, unless the receiver asks for longer.
    pub fn pause(&self, earlier_attempts: usize) -> Duration {
        Duration::from_secs(1 << earlier_attempts.min(16)).max(self.retry_after).min(LONGEST_PAUSE)
    }
}

impl From<reqwest::Error> for Undelivered {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
        Self { cause: causes.last().unwrap_or(&error).to_string(), retry_after: Duration::ZERO }
    }
}

pub struct Courier(reqwest::Client);

impl Courier {
    pub fn new() -> Result<Self, Undelivered> {
        // A redirect would let a receiver aim the service at another address.
        let http = reqwest::Client::builder().timeout(ATTEMPT_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        Ok(Self(http.user_agent("kubeplan").build()?))
    }

    /// `id` is the same in every attempt, so that a receiver can drop repeats.
    pub async fn deliver(&self, receiver: &Receiver, id: &str, body: &str) -> Result<(), Undelivered> {
        let timestamp = Time::now().millis() / 1000;
        let mut request = self.0.post(receiver.url.expose()).header(CONTENT_TYPE, "application/json");
        request = request.header("webhook-id", id).header("webhook-timestamp", timestamp);
        if let Some(secret) = &receiver.secret {
            request = request.header("webhook-signature", signature(secret.expose(), id, timestamp, body));
        }
        let reply = request.body(body.to_owned()).send().await?;
        if reply.status().is_success() {
            return Ok(());
        }
        let seconds = reply.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let cause = format!("the receiver answered {}", reply.status());
        Err(Undelivered { cause, retry_after: Duration::from_secs(seconds.unwrap_or(0)) })
    }
}

fn signature(secret: &str, id: &str, timestamp: i64, body: &str) -> String {
    let decoded = secret.strip_prefix("whsec_").and_then(|key| STANDARD.decode(key).ok());
    let key = hmac::Key::new(hmac::HMAC_SHA256, decoded.as_deref().unwrap_or(secret.as_bytes()));
    format!("v1,{}", STANDARD.encode(hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_what_openssl_computes() {
        // printf 'id.1.{}' | openssl dgst -sha256 -hmac key -binary | base64
        let expected = "v1,5PVmP2AfJGwnp9flV+flrzfukNWA9zyUdqvI+IQalVs=";
        assert_eq!(signature("key", "id", 1, "{}"), expected);
        assert_eq!(signature("whsec_a2V5", "id", 1, "{}"), expected);
    }

    #[test]
    fn pauses_double_up_to_a_limit() {
        let failure = |seconds| Undelivered { cause: String::new(), retry_after: Duration::from_secs(seconds) };
        assert_eq!([0, 3, 10, 999].map(|attempts| failure(0).pause(attempts).as_secs()), [1, 8, 900, 900]);
        assert_eq!([30, u64::MAX].map(|asked| failure(asked).pause(0).as_secs()), [30, 900]);
    }
}
