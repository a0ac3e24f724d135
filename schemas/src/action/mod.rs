//! Actions and their results.
