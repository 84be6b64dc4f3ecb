//! plan/readiness
