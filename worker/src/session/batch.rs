//! Running a batch, and committing what it did before anybody hears of it.

use drover_browser::Browser;
use drover_schemas::{
    Batch, BatchReply, ErrorCode, Lifecycle, SettingChanges,
    action::{Action, ActionCode, ActionKind, ActionResult},
};
use drover_store::{
    fault,
    outcome::{Outcome, reply},
    redis::Fenced,
};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument;

use super::{
    Fault, Letter, Task, commit::Save, event_log::Log, gate::Gate, handover::wait_for_human, job::Escort, upkeep::at,
};
use crate::metrics::METRICS;

/// All the values of a batch together may be this many times as large as the largest one.
const VALUES_IN_A_BATCH: usize = 4;

struct Run {
    browser: Browser,
    batch: Batch,
    deadline: Option<Instant>,
    interrupt: CancellationToken,
    gate: Gate,
    room: usize,
    /// Only for a batch that waits for a person.
    person: Option<(super::captcha::Lookout, std::sync::Arc<super::access::Access>)>,
    /// Only for a batch that needs a model.
    assistant: Option<super::steps::Assistant>,
    log: Log,
}

impl Run {
    async fn perform(mut self) -> Vec<ActionResult> {
        let mut results = Vec::with_capacity(self.batch.actions.len());
        for step in &self.batch.actions {
            let (span, began) = (tracing::debug_span!("action", otel.name = step.name()), Instant::now());
            let mut result = match (&step.action, &self.person, &self.assistant) {
                (Action::Step(_) | Action::Extract(_), _, Some(assistant)) => {
                    assistant.run(step, &self.gate, self.deadline, &self.interrupt).await
                }
                (Action::WaitForHuman(wait), Some(person), _) => match self.gate.refusal(step).await {
                    Some(refusal) => refusal,
                    None => {
                        wait_for_human(person, &self.browser, step, wait.reason.clone(), self.deadline, &self.interrupt)
                            .await
                    }
                },
                _ => self.gate.run(step, self.deadline, &self.interrupt).await,
            };
            match self.room.checked_sub(result.value.as_ref().map_or(0, |value| value.get().len())) {
                Some(left) => self.room = left,
                None => {
                    let why = format!(
                        "the action ran, but the batch's values together are past {VALUES_IN_A_BATCH} times the limit for one"
                    );
                    result = ActionResult::failure(step.name(), ActionCode::PayloadTooLarge, why);
                }
            }
            let out_of_time =
                self.interrupt.is_cancelled() || self.deadline.is_some_and(|deadline| deadline <= Instant::now());
            let stop = !result.ok && (out_of_time || self.batch.continue_on_error != Some(true));
            METRICS.note_action(step.name(), span, &result, began.elapsed());
            self.log.push_action(&result);
            results.push(result);
            if stop || self.gate.is_holding() {
                break;
            }
        }
        results
    }
}

impl Task {
    #[tracing::instrument(level = "debug", skip_all, name = "batch", fields(actions = batch.actions.len()))]
    pub(super) async fn run_batch(&mut self, letter: &Letter, batch: &Batch) -> Result<Outcome, Fault> {
        let mut admission = self.admit(letter, batch).await?;
        let changes = admission.changes.take();
        let waits = batch.actions.iter().any(|step| matches!(step.action, Action::WaitForHuman(_)));
        let access = waits.then(|| self.access()).transpose()?;
        let (person, assistant) = (self.lookout().zip(access), self.assistant(batch).await?);
        let Some(live) = &self.live else {
            return Err(Fault::Declined(ErrorCode::Unavailable.because("the browser is gone")));
        };
        let gate = self.gate(live.browser()?, admission.approved);
        let run = Run {
            browser: live.browser()?.clone(),
            batch: batch.clone(),
            person,
            assistant,
            deadline: batch.timeout_ms.map(|ms| letter.asked + std::time::Duration::from_millis(ms)),
            interrupt: CancellationToken::new(),
            gate: gate.clone(),
            log: self.journal.log.clone(),
            room: self.worker.fleet.limits.max_value_bytes.saturating_mul(VALUES_IN_A_BATCH),
        };
        fault::step("batch.begun");
        let interrupt = run.interrupt.clone();
        let escort = Escort {
            run: batch.run.clone(),
            may_picture: self.record.settings.ruling(ActionKind::Screenshot) == drover_schemas::Ruling::Allow,
            bus: self.worker.fleet.bus.clone(),
            browser: run.browser.clone(),
            deadline: run.deadline,
            interrupt: interrupt.clone(),
        };
        let span = tracing::Span::current();
        let work = AbortOnDropHandle::new(tokio::spawn(escort.see_through(run.perform()).instrument(span)));
        let results = self.attend(work, &interrupt).await?;
        fault::step("batch.ran");

        let mut next = self.record.clone();
        let lifecycle =
            Lifecycle { restored: next.report_restore(), settings: changes.map(|changes| SettingChanges { changes }) };
        let lifecycle = (lifecycle != Lifecycle::default()).then_some(lifecycle);
        let saved = match results {
            Ok(results) if fault::without("commit-before-reply") => Ok((results, None)),
            Ok(results) => async {
                self.keep_rest(&mut next, (&gate, &admission), batch, results.0.len()).await?;
                self.save(&mut next, Save::Changes).await
            }
            .await
            .map(|saved| (results, Some(saved)))
            .map_err(|error| error.message),
            Err(panic) => Err(panic.to_string()),
        };
        let (next, saved, outcome) = match saved {
            Ok(((results, report), saved)) => (next, saved, reply(&BatchReply { results, lifecycle, report })),
            Err(why) => {
                let message =
                    format!("the batch ran, in part or in full, but what it did could not be committed: {why}");
                (self.record.clone(), None, Err(ErrorCode::OutcomeUnknown.because(message)))
            }
        };
        self.announce_batch(batch, &letter.call.op, &outcome).await;
        self.commit(next, saved, Some((&letter.call.op, &outcome))).await?;
        Ok(outcome)
    }

    /// Waits for `work`, and meanwhile does what must not wait: autosaves, commands that do not queue, and interrupting.
    pub(super) async fn attend<T>(
        &mut self,
        work: impl Future<Output = T>,
        interrupt: &CancellationToken,
    ) -> Result<T, Fenced> {
        let mut work = std::pin::pin!(work);
        let mut drain = self.worker.drain.subscribe();
        loop {
            let drain_deadline = drain.borrow_and_update().map(|drain| drain.deadline);
            let interrupt_at = self.mailbox.interrupts_at().into_iter().chain(drain_deadline).min();
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                () = at(interrupt_at), if !interrupt.is_cancelled() => interrupt.cancel(),
                () = at(self.clocks.next_save(&self.record.settings)) => self.autosave().await?,
                () = at(self.mailbox.first_deadline()) => {}
                () = self.mailbox.posted() => {}
                _ = drain.changed() => {}
            }
            self.serve_streams().await?;
            while let Some(letter) = self.mailbox.next_aside(Instant::now()) {
                let attempt = match self.begin(&letter).await {
                    Ok(true) => self.aside(&letter).instrument(letter.span.clone()).await.map(Some),
                    not_begun => not_begun.map(|_| None),
                };
                self.conclude(&letter, attempt).await?;
            }
        }
    }
}
