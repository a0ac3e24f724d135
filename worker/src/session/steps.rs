//! `step` and `extract`: the page is shown to a model, with no value of a variable in it.

use std::{sync::Arc, time::Duration};

use drover_browser::Browser;
use drover_schemas::{
    Batch, CaptchaMode,
    action::{Action, ActionCode, ActionResult, Content, Effects, Extract, Instruct, NoFields, Step},
};
use drover_store::{
    events::raw,
    masks::{Masks, Sighting},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Fault, Task, access::Access, captcha::Lookout, gate::Gate, upkeep::at};
use crate::model::{
    Answer, Failure, Model, Question,
    data::{Mould, Reading},
    plan::{self, Page, Plan},
    veil::Veil,
};

/// How long a step without a `timeoutMs` waits for a person to solve a CAPTCHA.
const CAPTCHA_WAIT: Duration = Duration::from_mins(4);
/// A page that is larger is refused. With part of it left out, a model's answer could be wrong and look right.
const LARGEST_PAGE: usize = 256 << 10;

/// Runs the `step`s and `extract`s of one batch.
pub struct Assistant {
    model: Option<Arc<Model>>,
    browser: Browser,
    masks: Arc<Masks>,
    /// The results go into a Job or an event, and not only to the caller.
    is_passed_on: bool,
    /// Absent if steps do not wait for a person.
    person: Option<(Lookout, Arc<Access>)>,
}

impl Task {
    /// `None` if the batch needs no model. The fingerprints of its variables are committed before any is typed.
    pub(super) async fn assistant(&mut self, batch: &Batch) -> Result<Option<Assistant>, Fault> {
        if !batch.actions.iter().any(|step| matches!(step.action, Action::Step(_) | Action::Extract(_))) {
            return Ok(None);
        }
        let (access, mut next) = (self.access()?, self.record.clone());
        let browser = access.browser()?.clone();
        for step in &batch.actions {
            let Action::Step(Instruct { variables: Some(variables), .. }) = &step.action else { continue };
            variables.0.iter().try_for_each(|(name, value)| next.masks.add(name, value.expose()))?;
        }
        if next.masks != self.record.masks {
            self.commit(next, None, None).await?;
        }
        let person = self.lookout().filter(|_| self.record.settings.captcha == CaptchaMode::Ask).zip(Some(access));
        let masks = Arc::new(self.record.masks.clone());
        let is_passed_on = batch.run.is_some() || batch.webhook.is_some() || batch.unattended;
        Ok(Some(Assistant { model: self.worker.model.clone(), browser, masks, is_passed_on, person }))
    }
}

/// One `step` or `extract` under way.
struct Errand<'a> {
    assistant: &'a Assistant,
    model: &'a Model,
    gate: &'a Gate,
    /// The sooner of its own and its batch's.
    deadline: Option<Instant>,
    has_own_timeout: bool,
    cancel: &'a CancellationToken,
}

impl Assistant {
    pub async fn run(
        &self,
        step: &Step,
        gate: &Gate,
        deadline: Option<Instant>,
        cancel: &CancellationToken,
    ) -> ActionResult {
        if let Some(refusal) = gate.refusal(step).await {
            return refusal;
        }
        let Some(model) = &self.model else {
            let why = "No model is configured. The operator gives the workers --model-url and --model.";
            return ActionResult::failure(step.name(), ActionCode::ModelNotConfigured, why);
        };
        let started = Instant::now();
        let own = step.timeout_ms.map(|ms| started + Duration::from_millis(ms));
        let deadline = own.into_iter().chain(deadline).min();
        let errand = Errand { assistant: self, model, gate, deadline, has_own_timeout: own.is_some(), cancel };
        let outcome = match &step.action {
            Action::Step(request) => errand.step(request).await,
            Action::Extract(request) => errand.extract(request).await,
            _ => Err((ActionCode::ActionFailed, "The action needs no model.".into())),
        };
        let result = outcome.unwrap_or_else(|(code, why)| ActionResult::failure(step.name(), code, why));
        // These go into the log, and an error may well go back to a model.
        let [error, text] = [&result.error, &result.text].map(|it| it.as_deref().map(self.masks.masker()));
        ActionResult { action: step.name().into(), error, text, ms: started.elapsed().as_millis() as u64, ..result }
    }

    /// Gives a text of the page as a step's result may show it.
    fn censor(&self) -> impl Fn(&mut String) {
        let mask = self.is_passed_on.then(|| self.masks.masker());
        move |text| mask.iter().for_each(|mask| *text = mask(text))
    }

    /// Hides variables' values and typed passwords in a question about this page.
    fn veil(&self, page: &[&str]) -> Veil {
        let (variables, typed) = (self.masks.finder(), self.browser.secret_finder());
        let find = move |text: &str| {
            let typed = typed(text).into_iter().map(|(place, id)| Sighting {
                place,
                name: "secret".into(),
                id: Some(!id),
                number: None,
            });
            variables(text).into_iter().chain(typed).collect()
        };
        Veil::new(Box::new(find), page)
    }
}

impl Errand<'_> {
    async fn step(&self, request: &Instruct) -> Result<ActionResult, Failure> {
        let browser = &self.assistant.browser;
        if let Some((lookout, access)) = &self.assistant.person {
            let late = || lookout.timeout("The person did not hand the session back in time.");
            self.within(CAPTCHA_WAIT, lookout.wait_for_person(access), late).await?;
        }
        let (page, asked): (Page, _) = (self.read(Action::Elements(NoFields {})).await?, request.clone());
        let mut veil = self.assistant.veil(&page.texts());
        let (question, page, veil) = aside(move || (plan::question(&page, &asked, &mut veil), page, veil)).await?;
        let Answer { json, usage } = self.ask(question).await?;
        let mut plan = Plan::read(&json, &page, request, &veil, |it| it.is_variable || self.assistant.is_passed_on)?;
        let censor = self.assistant.censor();
        let mut selectors = Vec::new();
        if let Some(element) = &mut plan.element {
            if browser.is_in_captcha(element.id) {
                return Err((
                    ActionCode::PolicyDenied,
                    "The model chose part of a CAPTCHA, which is for a person.".into(),
                ));
            }
            let may_show = |selector: &String| {
                let mut shown = selector.clone();
                censor(&mut shown);
                shown == *selector
            };
            let lasting = browser.lasting_selectors(element.id).await.filter(|all| all.iter().all(may_show));
            selectors = lasting.unwrap_or(vec![format!("@e{}", element.id)]);
            censor(&mut element.name);
        }
        if plan.has_target() {
            plan.check_target(&page, &self.read(Action::Elements(NoFields {})).await?)?;
        }
        request.variables.iter().flat_map(|it| it.0.values()).for_each(|value| browser.keep_secret(value.expose()));

        let timeout_ms =
            self.deadline.filter(|_| self.has_own_timeout).map(|at| (at - Instant::now()).as_millis() as u64);
        let mut result = self
            .gate
            .run(&Step { timeout_ms: timeout_ms.map(|ms| ms.max(1)), ..plan.step.clone() }, self.deadline, self.cancel)
            .await;
        texts_of(&mut result.effects).for_each(&censor);
        if !result.ok {
            result.data.get_or_insert_with(|| json!({}))["action"] = plan.replay(&selectors);
            return Ok(result);
        }
        let tabs: Value = self.read(Action::Tabs(NoFields {})).await.unwrap_or_default();
        let tab = &tabs["tabs"][tabs["current"].as_u64().unwrap_or_default() as usize];
        let [mut url, mut title] = ["url", "title"].map(|field| tab[field].as_str().map(str::to_owned));
        url.iter_mut().chain(&mut title).for_each(&censor);
        let mut value = json!({
            "action": plan.replay(&selectors), "method": plan.step.name(), "description": plan.description(),
            "code": plan.code(&selectors), "url": url, "title": title, "model": self.model.name, "usage": usage,
        });
        if let Some(element) = &plan.element {
            value["element"] = json!(element);
        }
        Ok(ActionResult { value: Some(raw(&value)), text: Some(format!("Did {}", plan.description())), ..result })
    }

    async fn extract(&self, request: &Extract) -> Result<ActionResult, Failure> {
        let Extract { instruction, schema, selector } = request.clone();
        let mould = aside(move || Mould::new(schema)).await??;
        let page: Reading = self.read(Action::Content(Content { format: Default::default(), selector })).await?;
        let mut veil = self.assistant.veil(&page.texts());
        let (question, mould, veil) =
            aside(move || (mould.question(&page, instruction.expose(), &mut veil), mould, veil)).await?;
        let Answer { json, usage } = self.ask(question).await?;
        let data = aside(move || mould.data(json, &veil)).await??;
        let value = raw(&json!({"data": data, "model": self.model.name, "usage": usage}));
        Ok(ActionResult {
            value: Some(value),
            text: Some("Extracted the data".into()),
            ..ActionResult::success("extract")
        })
    }

    /// Looks at the page. That is part of the step, and not an action of its own for the policy.
    async fn read<T: DeserializeOwned>(&self, action: Action) -> Result<T, Failure> {
        let result = self.assistant.browser.run(&action.into(), self.deadline, self.cancel).await;
        let failure = (result.code.unwrap_or(ActionCode::ActionFailed), result.error.unwrap_or_default());
        let json = result.value.ok_or(failure)?;
        if json.get().len() > LARGEST_PAGE {
            let why =
                format!("The page takes {} bytes, and a model is shown at most {LARGEST_PAGE}.", json.get().len());
            return Err((
                ActionCode::PayloadTooLarge,
                why + " Name an element with `selector`, in `extract` or an ordinary action.",
            ));
        }
        serde_json::from_str(json.get()).map_err(|error| (ActionCode::ActionFailed, error.to_string()))
    }

    async fn ask(&self, question: Question) -> Result<Answer, Failure> {
        let late = || (ActionCode::Timeout, "The model did not answer in time. Nothing was done.".to_owned());
        self.within(self.model.timeout, self.model.ask(&question), late).await?
    }

    /// Waits for `work`: for `usual`, unless the action has its own `timeoutMs`.
    async fn within<T>(
        &self,
        usual: Duration,
        work: impl Future<Output = T>,
        late: impl FnOnce() -> Failure,
    ) -> Result<T, Failure> {
        let usual = (!self.has_own_timeout).then(|| Instant::now() + usual);
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err((ActionCode::Interrupted, "The action was interrupted. Nothing was done.".into())),
            () = self.assistant.browser.closed() => Err((ActionCode::BrowserGone, "Chrome ended. Nothing was done.".into())),
            () = at(usual.into_iter().chain(self.deadline).min()) => Err(late()),
            done = work => Ok(done),
        }
    }
}

/// What a page has a say in. A download's `path` is not among them: it is how the file is found.
fn texts_of(
    Effects { navigated, new_tab, dialog, download, blocked }: &mut Effects,
) -> impl Iterator<Item = &mut String> {
    let navigated = navigated.iter_mut().flat_map(|it| it.error.iter_mut().chain([&mut it.url]));
    let new_tab = new_tab.iter_mut().flat_map(|it| [&mut it.url, &mut it.title]);
    let dialog = dialog.iter_mut().flat_map(|it| it.default_value.iter_mut().chain([&mut it.message]));
    let download = download.iter_mut().flat_map(|it| [&mut it.url, &mut it.filename]);
    navigated.chain(new_tab).chain(dialog).chain(download).chain(blocked.iter_mut().map(|it| &mut it.host))
}

/// Runs work that grows with a page or a schema where it holds no other session up.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| (ActionCode::ActionFailed, error.to_string()))
}
