//! How a session asks for a saved login, and what it shows of it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{ContextId, ContextRef};
use crate::{Error, Name, decode};

/// The fields of a create that name a saved login.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LoginChoice {
    /// Start from a saved login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<UseContext>,
    /// Start from the saved login of this name, which is made if there is none, and write changes back to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseContext {
    /// Its id or name.
    pub id: ContextRef,
    /// Write the session's changes back to it.
    pub persist: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Restore {
    pub key: Name,
    /// `auto` unless given.
    pub save: Option<SavePolicy>,
    /// A page that opens, with no redirect, only while the login holds.
    pub check_url: Option<String>,
    /// Text that this page must show.
    pub check_text: Option<String>,
    /// A JavaScript expression, or a function, that must be truthy there.
    pub check_fn: Option<String>,
}

/// When a session writes its changes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SavePolicy {
    /// Never after a partial restore, or while the check fails.
    #[default]
    Auto,
    Always,
    Never,
}

/// How to tell that a login still holds.
#[derive(Clone, Debug)]
pub struct Check<'a> {
    pub url: Url,
    pub text: Option<&'a str>,
    pub function: Option<&'a str>,
}

impl Restore {
    pub fn check(&self) -> Result<Option<Check<'_>>, Error> {
        const LONGEST: usize = 16 << 10;
        let fields = [("checkUrl", &self.check_url), ("checkText", &self.check_text), ("checkFn", &self.check_fn)];
        for (name, text) in fields.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?))) {
            if text.trim().is_empty() || text.len() > LONGEST {
                return Err(Error::invalid(format!("restore.{name}: must have 1 to {LONGEST} bytes")));
            } else if self.check_url.is_none() {
                return Err(Error::invalid(format!("restore.{name}: needs `checkUrl`, the page to look at")));
            }
        }
        let Some(url) = &self.check_url else { return Ok(None) };
        let url =
            Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && !url.path().contains('*'));
        let url = url.ok_or_else(|| {
            Error::invalid("restore.checkUrl: must be the whole http or https URL of a page to open, and no pattern")
        })?;
        Ok(Some(Check { url, text: self.check_text.as_deref(), function: self.check_fn.as_deref() }))
    }
}

impl LoginChoice {
    /// Refuses a request's bad choice at the door, and with the path that a flattened field would lose.
    pub(crate) fn check(fields: &Map<String, Value>) -> Result<(), Error> {
        let own = ["context", "restore"].into_iter().filter_map(|name| Some((name, fields.get(name)?.clone())));
        decode::from_value::<Self>(own.collect())?.wanted().map(drop)
    }

    /// The context that is asked for, and when to write back to it.
    pub fn wanted(&self) -> Result<Option<(ContextRef, SavePolicy)>, Error> {
        match (&self.context, &self.restore) {
            (Some(_), Some(_)) => Err(Error::invalid("give `context` or `restore`, but not both")),
            (Some(UseContext { id, persist }), None) => {
                Ok(Some((id.clone(), if *persist == Some(true) { SavePolicy::Always } else { SavePolicy::Never })))
            }
            (None, Some(restore)) => {
                restore.check()?;
                Ok(Some((ContextRef::Name((&restore.key).into()), restore.save.unwrap_or_default())))
            }
            (None, None) => Ok(None),
        }
    }
}

/// What a Session shows of its saved login.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LoginView {
    /// The saved login that it started from, or was attached to.
    pub context_id: Option<ContextId>,
    /// Whether it writes its changes back.
    pub context_persist: bool,
    pub restore: Option<Restore>,
    /// How the last attempt to write changes back went.
    pub last_write_back: Option<WriteBack>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WriteBack {
    pub at: DateTime<Utc>,
    pub saved: bool,
    /// Why nothing was saved.
    pub reason: Option<String>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_choice_that_could_not_be_honoured_is_refused_by_name() {
        for (choice, cause) in [
            (json!({"restore": {"key": "a"}, "context": {"id": "a"}}), "not both"),
            (json!({"restore": {"key": "my key"}}), "' '"),
            (json!({"restore": {"key": "a", "checkText": "Hi"}}), "restore.checkText: needs `checkUrl`"),
            (json!({"restore": {"key": "a", "checkUrl": "**/home"}}), "restore.checkUrl"),
            (json!({"restore": {"key": "a", "checkUrl": "file:///etc"}}), "restore.checkUrl"),
            (json!({"restore": {"key": "a", "checkUrl": "https://a.test", "checkFn": " "}}), "restore.checkFn"),
            (json!({"restore": {"key": "a", "checkURL": "https://a.test"}}), "`checkUrl`"),
            (json!({"restore": {"key": "a", "save": "allways"}}), "`always`"),
        ] {
            let refusal = decode::from_value::<LoginChoice>(choice).and_then(|choice| choice.wanted()).unwrap_err();
            assert!(refusal.message.contains(cause), "{refusal}");
        }
    }
}
