//! plan/policy
