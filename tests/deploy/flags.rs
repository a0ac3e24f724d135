//! The deployment files set only flags that the binary takes. A mistyped variable would be passed over in silence.

use std::collections::BTreeSet;

use drover_testkit::Program;

use crate::{checkout, output, yaml};

const ROLES: [&str; 2] = ["dispatcher", "worker"];

fn variables(text: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !(letter.is_ascii_alphanumeric() || letter == '_'));
    words.filter(|word| word.starts_with("DROVER_")).map(str::to_owned).collect()
}

fn variable(flag: &str) -> String {
    format!("DROVER_{}", flag.to_uppercase().replace('-', "_"))
}

fn read(path: &str) -> String {
    std::fs::read_to_string(checkout(&format!("deploy/{path}"))).unwrap()
}

async fn taken_by(role: &str) -> BTreeSet<String> {
    variables(&output(Program::drover(&[role, "--help"])).await)
}

#[track_caller]
fn assert_taken(place: &str, set: BTreeSet<String>, taken: &BTreeSet<String>) {
    assert!(!set.is_empty(), "{place} sets nothing");
    assert!(set.is_subset(taken), "{place} sets {:?}", Vec::from_iter(set.difference(taken)));
}

#[tokio::test]
async fn each_role_takes_what_compose_helm_and_systemd_give_it() {
    let compose = yaml("deploy/compose/compose.yaml").await;
    let charts = [yaml("deploy/helm/drover/values.yaml").await, yaml("deploy/helm/drover/ci/full-values.yaml").await];
    for role in ROLES {
        let taken = taken_by(role).await;
        assert_taken("compose.yaml", variables(&compose["services"][role].to_string()), &taken);

        let templates =
            ["_helpers.tpl", &format!("{role}.yaml")].map(|file| read(&format!("helm/drover/templates/{file}")));
        assert_taken("the templates", variables(&templates.concat()), &taken);
        let configs = charts.iter().flat_map(|values| [&values["config"], &values[role]["config"]]);
        let keys = configs.filter_map(|config| config.as_object()).flat_map(|config| config.keys());
        assert_taken("the values", keys.map(|key| variable(key)).collect(), &taken);

        let unit = read(&format!("systemd/drover-{role}.service"));
        assert_taken("the unit", variables(&unit), &taken);
        let command =
            unit.lines().find_map(|line| line.strip_prefix(&format!("ExecStart=/usr/local/bin/drover {role} ")));
        let flags = command.unwrap().split(' ').filter_map(|word| word.strip_prefix("--"));
        assert_taken("the unit's command", flags.map(variable).collect(), &taken);
    }
}

#[tokio::test]
async fn some_role_takes_each_setting_that_both_are_given() {
    let taken = &taken_by(ROLES[0]).await | &taken_by(ROLES[1]).await;
    assert_taken("the Dockerfile", variables(&read("Dockerfile")), &taken);
    let file: toml::Table = read("systemd/drover.toml").parse().unwrap();
    assert_taken("drover.toml", file.keys().map(|key| variable(key)).collect(), &taken);
}

#[tokio::test]
async fn the_chart_and_the_image_follow_the_versions_of_cargo_toml() {
    assert_eq!(yaml("deploy/helm/drover/Chart.yaml").await["appVersion"], env!("CARGO_PKG_VERSION"));
    assert!(read("Dockerfile").contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
}
