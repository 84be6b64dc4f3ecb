//! http/guard
