//! The commands for jobs, event logs and webhooks.

use crate::{Command, Empty, Job, JobCommand, ListJobs, LogPage, Page, ReadLog, Route, SubmitJob, WebhookSecret};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new::<SubmitJob, Job>("job.submit", "POST /v1/jobs", "Submit a job", |_, body| {
            body.check().map(|()| Command::Job(JobCommand::Submit(Box::new(body))))
        })
        .prepared(SubmitJob::prepare),
        Route::new::<ListJobs, Page<Job>>("job.list", "GET /v1/jobs", "List jobs", |_, body| {
            Ok(Command::Job(JobCommand::List(body)))
        }),
        Route::new::<Empty, Job>("job.{id}.get", "GET /v1/jobs/{id}", "Get a job", |id, _| {
            Ok(Command::Job(JobCommand::Get(id.parse()?)))
        }),
        Route::new::<Empty, Job>("job.{id}.cancel", "DELETE /v1/jobs/{id}", "Cancel a job", |id, _| {
            Ok(Command::Job(JobCommand::Cancel(id.parse()?)))
        }),
        Route::new::<Empty, Job>(
            "job.{id}.redeliver",
            "POST /v1/jobs/{id}/redeliver",
            "Send an ended job's webhook again",
            |id, _| Ok(Command::Job(JobCommand::Redeliver(id.parse()?))),
        ),
        Route::new::<ReadLog, LogPage>(
            "session.{id}.events",
            "GET /v1/sessions/{id}/events",
            "Read a session's event log",
            |id, body| Ok(Command::ReadLog(id.parse()?, body)),
        ),
        Route::new::<Empty, WebhookSecret>(
            "webhook.secret",
            "GET /v1/webhook-secret",
            "Get the secret that signs the namespace's webhooks",
            |_, _| Ok(Command::WebhookSecret),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Error, Limits};

    fn submitted(mut fields: Value) -> Result<Command, Error> {
        fields["actions"] = fields.get("actions").cloned().unwrap_or_else(|| json!([{"action": "reload"}]));
        Route::by_subject("job.submit", false)?.0.decode("", fields, &Limits::default())
    }

    #[test]
    fn a_job_takes_what_a_batch_and_a_create_take() {
        let fields = json!({"id": "büro:7", "session": {"browser": {"locale": "de"}}, "settings": {"relaunch": true}});
        let Ok(Command::Job(JobCommand::Submit(job))) = submitted(fields) else { panic!("not a job") };
        assert_eq!((job.batch.relaunch, &json!(job.session)["locale"]), (Some(true), &json!("de")));
    }

    #[test]
    fn a_bad_job_is_refused_with_the_place_and_the_cause() {
        for (fields, cause) in [
            (json!({"maxAtempts": 2}), "`maxAttempts`"),
            (json!({"run": "another-jobs"}), "unknown field `run`"),
            (json!({"session": {"timout": 1}}), "session: unknown field `timout`"),
            (json!({"session": {}, "sessionId": "a"}), "not both"),
            (json!({"actions": [{"action": "goto"}]}), "actions[0]"),
            (json!({"maxAttempts": 2, "retryOn": ["timeuot"]}), "`timeout`"),
            (json!({"retryOn": ["timeout"]}), "`maxAttempts`"),
            (json!({"concurrency": {"key": "a", "limit": 0}}), "concurrency.limit"),
            (json!({"id": "a.b"}), "id: `a.b`"),
            (json!({"expiresAt": "soon"}), "expiresAt"),
        ] {
            let message = submitted(fields).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
