//! Changing the settings of a session that exists.

use drover_schemas::{
    Effect, Lifecycle, RestoreReason, Session, SettingChange, SettingChanges, Settings, SettingsPatch, UpdateSession,
};
use drover_store::{
    outcome::{Outcome, reply},
    redis::Op,
};

use super::{Fault, Task, commit::Save, live::Live};

impl Task {
    pub(super) async fn update(&mut self, op: &Op, update: &UpdateSession) -> Result<Outcome, Fault> {
        let link = self.relink(&update.login).await?;
        let mut changes = self.change_settings(&update.settings, update.relaunch == Some(true)).await?;
        let mut next = self.record.clone();
        next.webhook = update.webhook.clone().unwrap_or(next.webhook);
        changes.extend(self.set_link(&mut next, link).await);
        if let Some(metadata) = &update.user_metadata {
            next.user_metadata = metadata.0.clone();
        }
        let lifecycle = Some(Lifecycle { restored: None, settings: Some(SettingChanges { changes }) });
        let shown = reply(&Session { lifecycle, ..next.view() });
        self.commit(next, None, Some((op, &shown))).await?;
        Ok(shown)
    }

    /// Settings that apply in place are committed first, so containment holds even if the relaunch fails.
    pub(super) async fn change_settings(
        &mut self,
        patch: &SettingsPatch,
        relaunch: bool,
    ) -> Result<Vec<SettingChange>, Fault> {
        let (wanted, mut changes) = self.wanted_settings(patch).await?;
        if self.live.is_none() || !self.record.browser {
            changes.iter_mut().for_each(|change| change.applied = change.effect == Effect::Live);
            self.set_in_place(wanted).await?;
            return Ok(changes);
        }
        self.set_in_place(wanted.clone().with_launch(self.record.settings.launch())).await?;
        if relaunch || wanted != self.record.settings {
            self.relaunch(wanted).await?;
        }
        Ok(changes)
    }

    /// Launch settings are listed, but neither applied nor kept.
    pub(super) async fn change_settings_but_launch(
        &mut self,
        patch: &SettingsPatch,
    ) -> Result<Vec<SettingChange>, Fault> {
        let (wanted, mut changes) = self.wanted_settings(patch).await?;
        changes.iter_mut().for_each(|change| change.applied = change.effect == Effect::Live);
        self.set_in_place(wanted.with_launch(self.record.settings.launch())).await?;
        Ok(changes)
    }

    pub(super) async fn wanted_settings(
        &mut self,
        patch: &SettingsPatch,
    ) -> Result<(Settings, Vec<SettingChange>), Fault> {
        let asked = self.record.settings.patched(patch)?;
        self.record.settings.check_successor(&asked)?;
        let (changes, wanted) = (self.record.settings.changes(&asked), asked.heeded());
        self.worker.check_launch(&wanted.launch())?;
        self.check_new_extensions(&wanted.extensions).await?;
        Ok((wanted, changes))
    }

    async fn set_in_place(&mut self, settings: Settings) -> Result<(), Fault> {
        if settings == self.record.settings {
            return Ok(());
        }
        // Only the browser can say whether it knows a locale or a time zone.
        if let Some(Ok(browser)) = self.live.as_ref().map(Live::browser)
            && let Err(error) = browser.apply(&settings).await
        {
            let _ = browser.apply(&self.record.settings).await;
            return Err(error.into());
        }
        let mut next = self.record.clone();
        next.set(settings);
        self.commit(next, None, None).await?;
        if let Some(live) = &self.live {
            live.egress.set_rules(&self.record.settings);
        }
        // A rebuild reads the settings from the blob store.
        self.clocks.fold_now();
        Ok(())
    }

    async fn relaunch(&mut self, settings: Settings) -> Result<(), Fault> {
        let mut next = self.record.clone();
        let saved = self.save(&mut next, Save::Last).await?;
        self.commit(next.clone(), Some(saved), None).await?;
        next.set(settings);
        match self.restore(next, RestoreReason::Relaunch).await {
            Ok(next) => Ok(self.commit(next, None, None).await?),
            Err(Fault::Fenced) => Err(Fault::Fenced),
            Err(Fault::Refused(error) | Fault::Declined(error)) => {
                self.carry_on().await;
                Err(error
                    .code
                    .because(format!("the browser was not relaunched, and goes on as it was: {error}"))
                    .into())
            }
        }
    }
}
