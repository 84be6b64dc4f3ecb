//! How fast one identity may call, and how often one address may fail to sign in.

use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter as Limiter, Quota};

use crate::auth::Actor;
use crate::config::Limits;
use crate::service::{Service, ServiceError};

pub(super) struct Limiters {
    requests: Limiter<String>,
    failures: Limiter<IpAddr>,
    uses: Limiter<String>,
}

impl Limiters {
    pub fn new(limits: &Limits) -> Self {
        Self {
            requests: Limiter::keyed(Quota::per_second(limits.requests_per_second)),
            failures: Limiter::keyed(Quota::per_minute(limits.failed_sign_ins_per_minute)),
            uses: Limiter::keyed(Quota::per_minute(std::num::NonZeroU32::MIN)),
        }
    }

    /// Of the many requests that find a token's last use outdated at once, one records it.
    pub fn may_note_use(&self, token_id: &String) -> bool {
        self.uses.check_key(token_id).is_ok()
    }

    pub fn forget_idle(&self) {
        self.requests.retain_recent();
        self.uses.retain_recent();
        self.failures.retain_recent();
        self.failures.shrink_to_fit();
    }
}

fn charge<K: Hash + Eq + Clone>(limiter: &Limiter<K>, key: &K) -> Result<(), ServiceError> {
    limiter.check_key(key).map_err(|until| ServiceError::TooManyRequests(until.wait_time_from(limiter.clock().now())))
}

/// One IPv6 subscriber has a whole /64.
fn subscriber(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
    }
}

impl Service {
    pub fn count_request(&self, actor: &Actor) -> Result<(), ServiceError> {
        charge(&self.identity.limiters.requests, &actor.id)
    }

    /// Only failures are counted and limited: many callers can share an address, and one must not lock out the rest.
    pub fn count_failure(&self, address: IpAddr, error: ServiceError) -> ServiceError {
        if !matches!(error, ServiceError::Unauthenticated(_)) {
            return error;
        }
        if let Err(limited) = charge(&self.identity.limiters.failures, &subscriber(address)) {
            return limited;
        }
        tracing::warn!(%address, reason = ?error.to_string(), "refused a credential");
        error
    }
}
