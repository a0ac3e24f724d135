//! Takes typed passwords out of the URLs in a result. A form that is sent by GET puts them there.

use drover_schemas::action::{Action, ActionResult, Effects, Wait};
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::secrets::Texts;

pub(super) fn result(typed: &Texts, action: &Action, mut result: ActionResult) -> ActionResult {
    if typed.is_empty() {
        return result;
    }
    let Effects { navigated, new_tab, .. } = &mut result.effects;
    let navigated = navigated.iter_mut().flat_map(|it| std::iter::once(&mut it.url).chain(&mut it.error));
    let texts = result.text.iter_mut().chain(&mut result.error).chain(navigated);
    texts.chain(new_tab.iter_mut().map(|tab| &mut tab.url)).for_each(|text| typed.hide_in_urls(text));
    result.data.iter_mut().for_each(|data| typed.hide_in_json(data));
    if let Some(raw) = result.value.as_ref().filter(|raw| !is_verbatim(action) && raw.get().contains(['?', '#'])) {
        result.value = serde_json::from_str::<Value>(raw.get()).ok().and_then(|mut value| {
            typed.hide_in_json(&mut value);
            to_raw_value(&value).ok()
        });
    }
    result
}

/// Whether its value is the caller's own data, which is of use only as it is.
fn is_verbatim(action: &Action) -> bool {
    matches!(
        action,
        Action::Evaluate(_) | Action::Wait(Wait { expression: Some(_), .. }) | Action::Cookies(_) | Action::Select(_)
    )
}
