//! `wait`.

use std::time::Duration;

use drover_schemas::action::{ActionCode, Condition, ElementState, Wait};
use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::{Value, json};

use super::context::{Page, Run};
use super::evaluate::{Wanted, run_script};
use super::locate::{Locator, Setback, Try};
use super::outcome::{Done, Failure, Outcome};
use crate::cdp::Ignored;
use crate::events::shorten;
use crate::model::Progress;
use crate::page::selector::Pattern;

pub(super) async fn wait(run: &Run<'_>, wait: &Wait) -> Outcome {
    match wait.condition()? {
        Condition::Element(selector, state) => element(&run.page().await?, selector, state).await,
        Condition::Text(wanted) => text(&run.page().await?, wanted).await,
        Condition::Url(pattern) => url(&run.page().await?, pattern).await,
        Condition::Expression(source) => expression(&run.page().await?, source).await,
        Condition::Download => download(run).await,
        Condition::NewTab => new_tab(run).await,
        Condition::Time(ms) => {
            run.waiting_for(format_args!("{ms} ms to pass"));
            tokio::time::sleep(Duration::from_millis(ms)).await;
            Ok(Done::new(format!("Waited {ms} ms")))
        }
    }
}

fn not_yet(message: String) -> Failure {
    Failure::new(ActionCode::Timeout, message)
}

async fn element(page: &Page<'_>, selector: &str, state: ElementState) -> Outcome {
    let locator = Locator::new(page, selector)?;
    let (operation, may_be_absent) = match state {
        ElementState::Visible => ("visible", false),
        ElementState::Attached => ("attached", false),
        ElementState::Hidden => ("hidden", true),
        ElementState::Detached => ("detached", true),
    };
    let look = || async {
        match locator.attempt::<Ignored>(operation, Value::Null).await {
            Err(Setback::Passing(Failure { code: ActionCode::ElementNotFound, .. }, Some(_)))
            | Err(Setback::Lasting(Failure { code: ActionCode::StaleRef, .. }))
                if may_be_absent =>
            {
                Ok(())
            }
            Err(Setback::Passing(failure, world)) => Err(Setback::Passing(not_yet(failure.message), world)),
            other => other.map(drop),
        }
    };
    page.persist(look).await?;
    Ok(Done::new(format!("{} is {operation}", locator.name)))
}

async fn text(page: &Page<'_>, text: &str) -> Outcome {
    /// How long the frames that have answered wait for a busy one before they are asked again.
    const STRAGGLERS: Duration = Duration::from_secs(1);

    let look = || async {
        let main = page.main_world().await?;
        let worlds: Vec<_> =
            page.with(|tab| tab.frames().filter_map(|(_, it)| it.world.clone()).collect()).unwrap_or_default();
        let pattern = json!([Pattern::loose(text)]);
        let ask = |world| crate::page::World::call::<bool>(world, page.connection(), "showsText", pattern.clone());
        let mut answers: FuturesUnordered<_> = worlds.iter().map(ask).collect();
        let mut next = answers.next().await;
        while let Some(answer) = next {
            if answer? == Some(true) {
                return Ok(Done::new("The text is visible"));
            }
            next = tokio::time::timeout(STRAGGLERS, answers.next()).await.ok().flatten();
        }
        Err(Setback::Passing(not_yet(format!("No frame shows the text {:?}.", shorten(text, 200))), Some(main.into())))
    };
    page.persist(look).await
}

async fn url(page: &Page<'_>, pattern: &str) -> Outcome {
    let url = page.until(|tab| {
        let url = &tab.main.url;
        page.run.waiting_for(format_args!("the URL {:?}. The tab is at {}", shorten(pattern, 200), shorten(url, 200)));
        (url_matches(pattern, url) && tab.main.progress >= Progress::Parsed).then(|| url.clone())
    });
    Done::new("The URL matches").with(json!({"url": url.await?}))
}

/// With a `*`, which stands for any text, the pattern is for the whole URL. Without one it is for any part.
fn url_matches(pattern: &str, url: &str) -> bool {
    let Some(((first, _), (_, last))) = pattern.split_once('*').zip(pattern.rsplit_once('*')) else {
        return url.contains(pattern);
    };
    let middle = url.strip_circumfix(first, last);
    let mut pieces = pattern[first.len()..pattern.len() - last.len()].split('*');
    middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

async fn expression(page: &Page<'_>, source: &str) -> Outcome {
    page.persist(|| try_expression(page, source)).await
}

async fn try_expression(page: &Page<'_>, source: &str) -> Try<Done> {
    let world = page.main_world().await?;
    world.start(page.connection(), "watch", json!([]), crate::page::Call::ForValue);
    let obstacle = match run_script(page, source, Wanted::Truth).await {
        Ok(Some(value)) if !matches!(value.get(), "false" | "null" | "0" | "\"\"") => {
            return Ok(Done { value: Some(value), ..Done::new("The expression is true") });
        }
        Ok(_) => not_yet("The expression is still not true.".into()),
        // It may well throw until the page is ready, but bad syntax stays bad.
        Err(failure) if failure.code == ActionCode::EvaluationFailed && !failure.message.starts_with("SyntaxError") => {
            failure
        }
        Err(failure) => return Err(failure.into()),
    };
    Err(Setback::Passing(obstacle, Some(world.into())))
}

async fn download(run: &Run<'_>) -> Outcome {
    if run.browser.model().settings.is_outside() {
        return Err(Failure::new(
            ActionCode::DownloadFailed,
            "An outside Chrome's downloads do not reach the workspace.",
        ));
    }
    let ended = run.browser.until(|model| {
        let mut recent = model
            .downloads
            .iter_mut()
            .filter(|it| !it.claimed && it.ended.as_ref().is_none_or(|(at, _)| *at > run.earlier));
        // One that began with the action before is likelier to be meant than an older one that is still running.
        let first = recent.next();
        let newer = recent.find(|it| it.began_at > run.earlier);
        let Some(download) =
            (if first.as_ref().is_some_and(|it| it.began_at > run.earlier) { first } else { newer.or(first) })
        else {
            run.waiting_for("a download to begin");
            return None;
        };
        run.waiting_for(format_args!("the download of {:?} to finish", download.info.filename));
        let (_, error) = download.ended.clone()?;
        download.claimed = true;
        Some((download.info.clone(), error))
    });
    match ended.await? {
        (info, None) => Done::new(format!("Downloaded {:?}", info.filename)).with(info),
        (info, Some(why)) => Err(Failure::new(
            ActionCode::DownloadFailed,
            format!("The download of {:?} left no file: {why}.", info.filename),
        )),
    }
}

async fn new_tab(run: &Run<'_>) -> Outcome {
    run.waiting_for("a tab to open");
    let opened = run.browser.until(|model| {
        let popup = model.popups.iter_mut().find(|popup| !popup.claimed && popup.at > run.earlier)?;
        popup.claimed = true;
        Some((popup.target.clone(), popup.info.clone()))
    });
    let (target, as_opened) = opened.await?;
    super::tabs::await_first_page(run, &target).await?;
    let index = run.browser.model().index_of(&target);
    let now = super::tabs::describe(run).await?.into_iter().find(|tab| Some(tab.index) == index);
    Done::new("A tab has opened").with(now.unwrap_or(as_opened))
}

#[cfg(test)]
mod tests {
    use super::url_matches;

    #[test]
    fn a_star_makes_a_pattern_for_the_whole_url() {
        let url = "https://a.test/shop/done?id=1";
        for pattern in ["/done", "**/done?id=*", "https://*/shop/*", "*"] {
            assert!(url_matches(pattern, url), "{pattern}");
        }
        for pattern in ["/cart", "**/done", "http://*", "*done*shop*", "https://a.test/shop*shop/done?id=1"] {
            assert!(!url_matches(pattern, url), "{pattern}");
        }
    }
}
