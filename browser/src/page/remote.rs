//! JavaScript values and exceptions, as Chrome describes them.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::cdp::{CdpError, decode};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Remote {
    #[serde(rename = "type")]
    pub kind: String,
    pub value: Option<Box<RawValue>>,
    /// `NaN`, `-0`, the infinities and big integers.
    pub unserializable_value: Option<String>,
    pub object_id: Option<String>,
    description: Option<String>,
    subtype: Option<String>,
    preview: Option<Preview>,
}

#[derive(Deserialize)]
struct Preview {
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    #[serde(default)]
    value: String,
}

impl Remote {
    /// The value as a console would print it.
    pub fn to_text(&self) -> String {
        let listed = |show: fn(&Property) -> String| {
            Some(self.preview.as_ref()?.properties.iter().map(show).collect::<Vec<_>>().join(", "))
        };
        let shown = match (&self.value, self.subtype.as_deref()) {
            (Some(value), _) => Some(decode(value).unwrap_or_else(|_| value.get().to_owned())),
            (None, Some("array")) => listed(|item| item.value.clone()).map(|items| format!("[{items}]")),
            (None, None) => listed(|it| format!("{}: {}", it.name, it.value)).map(|fields| format!("{{{fields}}}")),
            (None, Some(_)) => None,
        };
        shown.or_else(|| self.description.clone().or_else(|| self.subtype.clone())).unwrap_or_else(|| self.kind.clone())
    }
}

#[derive(Deserialize)]
pub(crate) struct Exception {
    text: String,
    exception: Option<Remote>,
}

impl Exception {
    pub fn to_text(&self) -> String {
        self.exception.as_ref().map_or_else(|| self.text.clone(), Remote::to_text)
    }
}

/// The reply to an evaluation or a call.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Evaluated {
    #[serde(default)]
    result: Remote,
    exception_details: Option<Exception>,
}

impl Evaluated {
    /// What was returned, or else what was thrown.
    pub fn outcome(self) -> Result<Remote, String> {
        self.exception_details.map_or(Ok(self.result), |thrown| Err(thrown.to_text()))
    }

    pub fn value<T: DeserializeOwned>(self) -> Result<T, CdpError> {
        decode(self.outcome().map_err(CdpError::Refused)?.value.as_deref().unwrap_or(RawValue::NULL))
    }
}
