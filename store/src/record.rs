//! What is kept of a session beside its snapshot, and the transitions between its statuses.

use chrono::{DateTime, TimeDelta, Utc};
use drover_schemas::{
    Attention, EndReason, Error, ErrorCode, LastRestore, Limits, Name, Namespace, RestoreReason, Restored, Session,
    SessionId, Settings, Skipped, Status, Usage, WORKSPACE_PATH, WorkerId,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Only the holder of the session's lease writes it. It is a stored format: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: SessionId,
    pub namespace: Namespace,
    pub name: Option<Name>,
    pub status: Status,
    pub worker_id: Option<WorkerId>,
    #[serde(with = "sparse")]
    pub settings: Settings,
    pub browser: bool,
    pub shell: Option<crate::shell::ShellRecord>,
    pub user_metadata: Map<String, Value>,
    pub webhook: Option<drover_schemas::Webhook>,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    pub expires_at: DateTime<Utc>,
    pub end_reason: Option<EndReason>,
    pub error: Option<String>,
    pub moves: u32,
    pub recoveries: u32,
    pub checkpoint_at: Option<DateTime<Utc>>,
    pub attention: Option<Attention>,
    /// The fingerprints of the variables that its steps were given.
    #[serde(default, skip_serializing_if = "crate::masks::Masks::is_empty")]
    pub masks: crate::masks::Masks,
    /// A signed URL holds only for the number that it names.
    #[serde(default)]
    pub url_rotations: u32,
    /// When the present stretch of running began.
    pub running_since: Option<DateTime<Utc>>,
    /// Running time before that.
    pub ran_ms: u64,
    pub stored_bytes: u64,
    pub last_restore: Option<LastRestore>,
    /// The restore that no batch reply has told of yet.
    pub unreported: Option<RestoreReason>,
    /// What the next restore has to report, whatever else it finds.
    pub already_skipped: Vec<Skipped>,
    /// The major version of the newest Chrome that has written its state.
    pub chrome_major: u32,
    /// When its browser last crashed, oldest first.
    pub crashes: Vec<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "crate::held::Holds::is_empty")]
    pub holds: crate::held::Holds,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<crate::context::Link>,
}

/// The present, at the precision that replies show.
pub fn now() -> DateTime<Utc> {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 3)
}

fn seconds(count: u32) -> TimeDelta {
    TimeDelta::seconds(count.into())
}

impl Record {
    /// The name of the workspace among a snapshot's file trees.
    pub const WORKSPACE: &str = "workspace";

    /// A session that has not run yet.
    pub fn new(id: SessionId, namespace: Namespace, settings: Settings, limits: &Limits) -> Self {
        // So that a span of time is a span of ids, which Redis has in order.
        let created_at = id.made_at().unwrap_or_else(now);

        Self {
            id,
            namespace,
            name: None,
            status: Status::Paused,
            worker_id: None,
            settings,
            browser: true,
            shell: None,
            user_metadata: Map::new(),
            webhook: None,
            created_at,
            started_at: None,
            ended_at: None,
            expires_at: now() + seconds(limits.paused_retention),
            end_reason: None,
            error: None,
            moves: 0,
            recoveries: 0,
            checkpoint_at: None,
            attention: None,
            masks: Default::default(),
            url_rotations: 0,
            running_since: None,
            ran_ms: 0,
            stored_bytes: 0,
            last_restore: None,
            unreported: None,
            already_skipped: Vec::new(),
            chrome_major: 0,
            crashes: Vec::new(),
            holds: Default::default(),
            login: None,
        }
    }

    /// Whose objects a session's snapshot consists of.
    pub fn owner(id: SessionId) -> String {
        format!("sessions/{id}")
    }

    /// It runs on `worker`. Only a session that was not running gets its timeout afresh.
    pub fn run_on(&mut self, worker: &WorkerId) {
        let now = now();
        if self.status != Status::Running {
            self.status = Status::Running;
            self.expires_at = now + seconds(self.settings.timeout);
            self.running_since = Some(now);
            self.started_at.get_or_insert(now);
            self.error = None;
        }
        self.worker_id = Some(worker.clone());
    }

    pub fn restored(&mut self, reason: RestoreReason, mut skipped: Vec<Skipped>) {
        skipped.append(&mut self.already_skipped);
        self.login.iter_mut().for_each(|link| link.note_skipped(&skipped));
        self.shell.iter_mut().for_each(|shell| shell.restored());
        match reason {
            RestoreReason::Move => self.moves += 1,
            RestoreReason::Recovery => self.recoveries += 1,
            RestoreReason::Resume | RestoreReason::Relaunch | RestoreReason::Fork => {}
        }
        // What an earlier restore lost is lost still, and the client has not heard of it yet.
        if let (Some(_), Some(earlier)) = (self.unreported, self.last_restore.take()) {
            let unheard: Vec<_> = earlier.skipped.into_iter().filter(|entry| !skipped.contains(entry)).collect();
            skipped.extend(unheard);
        }
        skipped.truncate(200);
        self.last_restore = Some(LastRestore { skipped });
        self.unreported = Some(reason);
    }

    /// The last restore, once.
    pub fn report_restore(&mut self) -> Option<Restored> {
        let skipped = |last: &LastRestore| last.skipped.clone();
        Some(Restored {
            reason: self.unreported.take()?,
            skipped: self.last_restore.as_ref().map(skipped).unwrap_or_default(),
        })
    }

    pub fn pause(&mut self, error: Option<String>, limits: &Limits) {
        if self.status == Status::Running {
            self.stop(Status::Paused, limits.paused_retention);
        }
        self.error = error.or(self.error.take());
    }

    /// It is paused, with its retention afresh, and says that it may be stale until it has been resumed.
    pub fn rebuilt(&mut self, stale: Skipped, limits: &Limits) {
        self.running_since = None;
        self.stop(Status::Paused, limits.paused_retention);
        self.error = Some(stale.reason.clone());
        self.already_skipped = vec![stale];
        // They may have been approved, and have run, since this copy was made.
        self.holds = Default::default();
    }

    pub fn end(&mut self, reason: EndReason, limits: &Limits) {
        self.stop(Status::Completed, limits.ended_retention);
        self.ended_at = Some(now());
        self.end_reason = Some(reason);
        self.holds = Default::default();
        self.shell.iter_mut().for_each(|shell| shell.end());
        self.attention = None;
        self.masks = Default::default();
    }

    fn stop(&mut self, status: Status, retention: u32) {
        self.ran_ms = self.running_ms();
        self.running_since = None;
        self.status = status;
        self.worker_id = None;
        self.expires_at = now() + seconds(retention);
    }

    pub fn extend(&mut self, by: u32) {
        const CENTURY: u32 = 100 * 365 * 24 * 60 * 60;
        self.expires_at = (self.expires_at + seconds(by)).min(now() + seconds(CENTURY));
    }

    /// Begins a handover, changes its reason, or ends it. The time that it took does not count towards `timeout`.
    pub fn set_attention(&mut self, reason: Option<drover_schemas::Reason>) {
        let since = self.handover().map(|attention| attention.since);
        self.attention =
            reason.map(|reason| Attention { reason: reason.0, since: since.unwrap_or_else(now), captcha: None });
        if let (None, Some(since), Some(running_since)) = (&self.attention, since, self.running_since) {
            self.expires_at += (now() - since.max(running_since)).max(TimeDelta::zero());
        }
    }

    /// Its `attention`, unless a CAPTCHA set that. A page must not be able to keep a session from expiring.
    pub fn handover(&self) -> Option<&Attention> {
        self.attention.as_ref().filter(|attention| attention.captcha.is_none())
    }

    /// Notes the CAPTCHA that is up, or that none is. A handover goes before it.
    pub fn set_captcha(&mut self, captcha: Option<drover_schemas::Captcha>) {
        let known = self.attention.as_ref().and_then(|attention| attention.captcha.as_ref());
        if self.handover().is_none() && known != captcha.as_ref() {
            self.attention = captcha.map(|captcha| Attention {
                reason: format!("The page shows a CAPTCHA ({}), which needs a person.", captcha.kind),
                since: now(),
                captcha: Some(captcha),
            });
        }
    }

    /// Takes on new settings. A new `timeout` counts from where the old one did.
    pub fn set(&mut self, settings: Settings) {
        if self.status == Status::Running {
            self.expires_at += seconds(settings.timeout) - seconds(self.settings.timeout);
        }
        self.settings = settings;
    }

    /// Whether expiry pauses it, where it would otherwise release it.
    pub fn outlasts_expiry(&self) -> bool {
        self.name.is_some() || self.settings.keep_alive
    }

    /// Notes a crash of its browser. True if it crashes too often to be restored again.
    pub fn crashed(&mut self) -> bool {
        let now = now();
        self.crashes.retain(|at| now - *at < TimeDelta::minutes(1));
        self.crashes.push(now);
        self.crashes.len() > 3
    }

    /// A copy that has not run, with no name.
    pub fn fork(&self, id: SessionId, limits: &Limits) -> Self {
        Self {
            browser: self.browser,
            shell: self.shell.clone(),
            user_metadata: self.user_metadata.clone(),
            checkpoint_at: self.checkpoint_at,
            stored_bytes: self.stored_bytes,
            chrome_major: self.chrome_major,
            masks: self.masks.clone(),
            ..Self::new(id, self.namespace.clone(), self.settings.clone(), limits)
        }
    }

    fn running_ms(&self) -> u64 {
        self.ran_ms + self.running_since.map_or(0, |since| (now() - since).num_milliseconds().max(0).unsigned_abs())
    }

    pub fn view(&self) -> Session {
        Session {
            id: self.id,
            name: self.name.clone(),
            status: self.status,
            worker_id: self.worker_id.clone(),
            connect_url: None,
            live_url: None,
            live_url_expires_at: (self.browser && !self.status.is_ended())
                .then(|| now() + drover_schemas::SessionUrls::LIVE_URL_LASTS),
            url_rotations: self.url_rotations,
            workspace_path: WORKSPACE_PATH.into(),
            browser: self.browser,
            shell: self.shell.is_some(),
            shell_view: self.shell.as_ref().map(|shell| shell.view()).unwrap_or_default(),
            user_metadata: self.user_metadata.clone(),
            settings: self.settings.redacted(),
            created_at: self.created_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
            expires_at: self.expires_at,
            end_reason: self.end_reason,
            error: self.error.clone(),
            moves: self.moves,
            recoveries: self.recoveries,
            checkpoint_at: self.checkpoint_at,
            attention: self.attention.clone(),
            usage: Usage { seconds: self.running_ms() as f64 / 1000.0, stored_bytes: self.stored_bytes },
            last_restore: self.last_restore.clone(),
            login: self.login.as_ref().map(crate::context::Link::view).unwrap_or_default(),
            lifecycle: None,
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        crate::json(self)
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(json).map_err(|error| {
            ErrorCode::SnapshotUnreadable
                .because(format!("the session's record cannot be read, and may be a later release's: {error}"))
        })
    }
}

/// Settings are stored as their differences from the defaults. During a rolling upgrade, an older worker can thus take
/// every session but one that uses a setting which it does not know, and could not enforce.
mod sparse {
    use drover_schemas::Settings;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
        settings.as_patch().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
        Settings::deserialize(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use drover_schemas::SkipKind;

    use super::*;

    fn running() -> Record {
        let mut record =
            Record::new(SessionId::generate(), "default".parse().unwrap(), Settings::default(), &Limits::default());
        record.run_on(&"a".parse().unwrap());
        record
    }

    #[test]
    fn a_resume_starts_the_timeout_afresh_and_a_move_does_not() {
        let mut record = running();
        record.extend(1000);
        let extended = record.expires_at;
        record.run_on(&"b".parse().unwrap());
        assert_eq!(record.expires_at, extended);
        record.pause(None, &Limits::default());
        record.run_on(&"b".parse().unwrap());
        assert_eq!(record.expires_at, record.running_since.unwrap() + seconds(300));
    }

    #[test]
    fn a_loss_is_reported_once_however_many_restores_came_before_the_next_batch() {
        let lost = Skipped { kind: SkipKind::SensitiveField, origin: None, reason: "a password".into() };
        let mut record = running();
        record.restored(RestoreReason::Move, vec![lost.clone()]);
        record.restored(RestoreReason::Recovery, vec![]);
        assert_eq!(record.report_restore(), Some(Restored { reason: RestoreReason::Recovery, skipped: vec![lost] }));
        assert_eq!(record.report_restore(), None);
        record.restored(RestoreReason::Move, vec![]);
        assert_eq!(record.report_restore().unwrap().skipped, []);
    }

    #[test]
    fn a_record_of_the_first_format_opens() {
        let record = Record::from_json(include_bytes!("../tests/samples/record-1.json")).unwrap();
        assert_eq!((record.status, record.moves, record.settings.timeout), (Status::Paused, 1, 600));
        assert_eq!(record.name.unwrap().as_str(), "café");
        assert!(record.settings.allowed_domains.unwrap().allows("shop.example.com"));
    }

    #[test]
    fn a_record_with_an_unknown_setting_is_refused_and_one_with_an_unknown_field_is_read() {
        let mut json: Value = serde_json::from_slice(&running().to_json()).unwrap();
        json["addedLater"] = true.into();
        assert!(Record::from_json(json.to_string().as_bytes()).is_ok());
        json["settings"]["blockedLater"] = true.into();
        assert!(Record::from_json(json.to_string().as_bytes()).is_err());
    }
}
