//! Drover's wire types and the schema files generated from them.

pub mod action;
pub mod domains;
