//! What a session's record keeps of its shell.

use std::collections::BTreeMap;

use drover_schemas::{
    WORKSPACE_PATH,
    shell::{MovedShell, Setup, SetupStatus, ShellView, StoppedProcess, Variables},
    workspace::Data,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ShellRecord {
    pub env: Variables,
    pub setup: Setup,
    pub setup_status: SetupStatus,
    pub setup_error: Option<String>,
    /// Absent until a command has run.
    pub kept: Option<Surroundings>,
    /// What ran in the background when the session last left a worker.
    pub stopped: Vec<StoppedProcess>,
}

/// What one command leaves to the next. Neither paths nor variables need be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    pub folder: Data,
    /// `NAME=value`, each ended by a zero byte.
    pub variables: Data,
}

/// Variables by name.
pub type Exported<'a> = BTreeMap<&'a [u8], &'a [u8]>;

impl Surroundings {
    pub fn new(folder: &[u8], exported: &Exported) -> Self {
        let variables = exported.iter().flat_map(|(name, value)| [name, &b"="[..], value, b"\0"].concat()).collect();
        Self { folder: Data(folder.into()), variables: Data(variables) }
    }

    pub fn exported(&self) -> Exported<'_> {
        let entries = self.variables.0.split(|byte| *byte == 0);
        let split = entries.filter_map(|entry| Some(entry.split_at(entry.iter().position(|byte| *byte == b'=')?)));
        split.map(|(name, rest)| (name, &rest[1..])).collect()
    }
}

impl ShellRecord {
    pub fn new(env: Variables, setup: Setup) -> Self {
        let setup_status = if setup.0.is_empty() { SetupStatus::None } else { SetupStatus::Running };
        Self { env, setup, setup_status, ..Self::default() }
    }

    /// Setup is never run twice, so one that a restore finds unfinished has failed.
    pub fn restored(&mut self) {
        if self.setup_status == SetupStatus::Running {
            self.setup_status = SetupStatus::Failed;
            self.setup_error = Some("it was cut off, and may have run in part or in full".into());
        }
    }

    /// Forgets all that may be secret.
    pub fn end(&mut self) {
        self.restored();
        self.env.0.values_mut().for_each(|value| *value = Default::default());
        self.kept = None;
    }

    pub fn view(&self) -> ShellView {
        ShellView {
            env: self.env.0.keys().cloned().collect(),
            setup: self.setup.0.clone(),
            setup_status: self.setup_status,
            setup_error: self.setup_error.clone(),
        }
    }

    pub fn moved(&self) -> MovedShell {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (cwd, exported) = match &self.kept {
            Some(kept) => (text(&kept.folder.0), kept.exported().into_keys().map(text).collect()),
            None => (WORKSPACE_PATH.into(), self.view().env),
        };
        MovedShell { cwd, exported, stopped_processes: self.stopped.clone() }
    }
}
