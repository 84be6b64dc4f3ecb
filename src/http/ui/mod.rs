//! http/ui
