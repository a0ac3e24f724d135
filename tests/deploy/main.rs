//! What an adopter is given: the deployment files, the release archive and the examples.

#![allow(clippy::unwrap_used)]

mod compose;
mod examples;
mod flags;
mod package;
mod stack;
mod tenants;

use std::path::{Path, PathBuf};

use drover_testkit::Program;
use serde_json::Value;

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn python() -> Program {
    Program::new("python", checkout("target/tools/venv/bin/python"))
}

/// Runs a program, which must succeed, and gives its standard output.
async fn output(program: Program) -> String {
    let (status, process) = program.finish().await;
    assert!(status.success(), "{}: {status}", process.name());
    process.stdout().join("\n")
}

async fn yaml(path: &str) -> Value {
    let to_json = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1], 'rb'))))";
    serde_json::from_str(&output(python().args(["-c", to_json]).args([checkout(path)])).await).unwrap()
}
