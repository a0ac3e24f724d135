//! Keeps files that are past a limit out of commits. Saved, they would stop the session again at each resume.

use drover_schemas::{Error, ErrorCode, Limits};
use drover_store::snapshot::{Snapshot, Totals};

use super::{
    jails::Jails,
    live::{PROFILE, WORKSPACE},
};

/// Room for what the limit on browser storage counts and a snapshot does not hold: the rest of Chrome's profile.
const UNSAVED_PROFILE_BYTES: u128 = 64 << 20;
/// At least what that limit charges for an empty file.
const BYTES_PER_PATH: u128 = 4096;
/// Less than the jail allows.
const ORDINARY_DEPTH: usize = 64;

/// Call it between the stage and the thaw. The jail's measure decides, but that walks every file, so it is asked only
/// when the snapshot's running totals come near a limit. If it refuses, it has stopped the jail.
pub async fn check(snapshot: &Snapshot, jails: &Jails, limits: &Limits) -> Result<(), Error> {
    let is_deep = [WORKSPACE, PROFILE].into_iter().any(|root| snapshot.staged_depth(root) > ORDINARY_DEPTH);
    if !is_deep && is_well_within(snapshot.totals(WORKSPACE), snapshot.totals(PROFILE), limits) {
        return Ok(());
    }
    jails.enforce_disk_limits().await.map_err(|limit| ErrorCode::Unavailable.because(limit.to_string()))
}

fn is_well_within(workspace: Totals, profile: Totals, limits: &Limits) -> bool {
    let storage = profile.bytes + u128::from(profile.files + profile.folders) * BYTES_PER_PATH + UNSAVED_PROFILE_BYTES;
    workspace.bytes <= limits.max_workspace_bytes.into()
        && workspace.files.max(workspace.folders) <= limits.max_workspace_files
        && storage <= limits.max_storage_bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_totals_near_a_limit_call_for_a_walk() {
        let (limits, empty) = (Limits::default(), Totals::default());
        let full = Totals { bytes: limits.max_workspace_bytes.into(), files: limits.max_workspace_files, folders: 1 };
        assert!(is_well_within(full, Totals { bytes: 1 << 30, ..empty }, &limits));
        assert!(!is_well_within(Totals { bytes: full.bytes + 1, ..full }, empty, &limits));
        assert!(!is_well_within(Totals { files: full.files + 1, ..full }, empty, &limits));
        assert!(!is_well_within(Totals { folders: full.files + 1, ..full }, empty, &limits));
        assert!(!is_well_within(empty, Totals { bytes: limits.max_storage_bytes.into(), ..empty }, &limits));
    }
}
