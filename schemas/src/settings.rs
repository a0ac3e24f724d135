//! A session's settings, and changes to them.

use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ActionPolicy, CdpUrl, Error, Headers, Secret, action::ActionKind, decode, domains::DomainList};

/// A session's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Settings {
    /// Seconds of running time after which the session expires. A resume starts it afresh.
    pub timeout: u32,
    /// Seconds without a command after which the session expires.
    pub idle_timeout: Option<u32>,
    /// On expiry, pause the session instead of releasing it. A session with a name is always paused.
    pub keep_alive: bool,
    /// How often what pages change by themselves is committed. 0: only with replies.
    pub autosave_interval_ms: u32,
    /// The time that an action has, unless it carries its own `timeoutMs`.
    pub action_timeout_ms: u64,
    pub viewport: Viewport,
    pub user_agent: Option<String>,
    /// A BCP 47 tag, such as `de-CH`.
    pub locale: Option<String>,
    /// An IANA zone, such as `Europe/Zurich`.
    pub timezone: Option<String>,
    /// Accept alerts and `beforeunload` dialogs at once.
    pub auto_dialog: bool,
    /// When the current tab closes, fail with `tab_gone` instead of going on in another.
    pub pin_tab: bool,
    pub captcha: crate::CaptchaMode,
    /// An upstream proxy for all of the session's traffic.
    pub proxy: Option<Proxy>,
    /// The only hosts that the session may reach. `[]` allows none.
    pub allowed_domains: Option<DomainList>,
    /// Further hosts that pages may load or frame, but not open in a tab.
    pub allowed_resource_domains: Option<DomainList>,
    pub headers: Headers,
    pub action_policy: Option<ActionPolicy>,
    /// Actions that are held until a `confirm` command approves them.
    pub confirm_actions: BTreeSet<ActionKind>,
    /// The DevTools address of an outside Chrome, which the session uses instead of a browser of its own.
    pub cdp_url: Option<CdpUrl>,
    /// A change relaunches the browser.
    pub engine: Engine,
    /// Chrome flags, of those that the operator allows. A change relaunches the browser.
    pub args: Vec<String>,
    /// Folders in the workspace that hold unpacked extensions. A change relaunches the browser.
    pub extensions: Vec<String>,
    /// A change relaunches the browser.
    pub headed: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timeout: 300,
            idle_timeout: None,
            keep_alive: false,
            autosave_interval_ms: 2000,
            action_timeout_ms: 30_000,
            viewport: Viewport::default(),
            user_agent: None,
            locale: None,
            timezone: None,
            auto_dialog: true,
            pin_tab: false,
            captcha: Default::default(),
            proxy: None,
            allowed_domains: None,
            allowed_resource_domains: None,
            headers: Headers::default(),
            action_policy: None,
            confirm_actions: BTreeSet::new(),
            cdp_url: None,
            engine: Engine::default(),
            args: Vec::new(),
            extensions: Vec::new(),
            headed: false,
        }
    }
}

/// The size of a page, in CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 1280, height: 720 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    /// `http://host:port` or `socks5://host:port`.
    pub server: String,
    pub username: Option<String>,
    pub password: Option<Secret>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    #[default]
    HeadlessShell,
    Chrome,
}

/// The settings that only a new browser can take on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchSettings {
    pub engine: Engine,
    pub args: Vec<String>,
    pub extensions: Vec<String>,
    pub headed: bool,
    pub cdp_url: Option<CdpUrl>,
}

impl LaunchSettings {
    pub(crate) const NAMES: [&str; 5] = ["engine", "args", "extensions", "headed", "cdpUrl"];
}

/// One setting that a command changed. Secrets are redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SettingChange {
    pub name: String,
    pub from: Value,
    pub to: Value,
    /// Whether a running browser has it now.
    pub applied: bool,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Live,
    Relaunch,
    Ignored,
}

impl Settings {
    pub fn launch(&self) -> LaunchSettings {
        LaunchSettings {
            engine: self.engine,
            args: self.args.clone(),
            extensions: self.extensions.clone(),
            headed: self.headed,
            cdp_url: self.cdp_url.clone(),
        }
    }

    pub fn with_launch(self, launch: LaunchSettings) -> Self {
        let LaunchSettings { engine, args, extensions, headed, cdp_url } = launch;
        Self { engine, args, extensions, headed, cdp_url, ..self }
    }

    /// These settings as a reply may show them.
    pub fn redacted(&self) -> Self {
        let (headers, cdp_url) = (self.headers.redacted(), self.cdp_url.as_ref().map(CdpUrl::redacted));
        let mut shown = Self { headers, cdp_url, ..self.clone() };
        if let Some(password) = shown.proxy.as_mut().and_then(|proxy| proxy.password.as_mut()) {
            *password = Secret::redacted();
        }
        shown
    }

    /// Omitted keeps, and `null` goes back to the default.
    pub fn patched(&self, patch: &SettingsPatch) -> Result<Self, Error> {
        let mut fields = self.fields();
        for (name, value) in &patch.0 {
            if !(value.is_null() && fields.remove(name).is_some()) {
                fields.insert(name.clone(), value.clone());
            }
        }
        let patched: Self = decode::from_value(Value::Object(fields))?;
        patched.check().map_err(Error::invalid)?;
        Ok(patched)
    }

    /// Those that differ from the defaults.
    pub fn as_patch(&self) -> SettingsPatch {
        static DEFAULTS: LazyLock<Map<String, Value>> = LazyLock::new(|| Settings::default().fields());
        let mut fields = self.fields();
        fields.retain(|name, value| DEFAULTS.get(name) != Some(value));
        SettingsPatch(fields)
    }

    /// What differs in `next`, each marked as applied unless it is ignored.
    pub fn changes(&self, next: &Self) -> Vec<SettingChange> {
        let (before, after) = (self.fields(), next.fields());
        let (from, to) = (self.redacted().fields(), next.redacted().fields());
        from.into_iter()
            .zip(to.into_values())
            .filter(|((name, _), _)| before.get(name) != after.get(name))
            .map(|((name, from), to)| {
                let effect = match name.as_str() {
                    name if next.ignores(name) => Effect::Ignored,
                    name if LaunchSettings::NAMES.contains(&name) => Effect::Relaunch,
                    _ => Effect::Live,
                };
                SettingChange { name, from, to, applied: effect != Effect::Ignored, effect }
            })
            .collect()
    }

    fn fields(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(fields)) => fields,
            _ => unreachable!("settings are a struct of plain values"),
        }
    }

    fn check(&self) -> Result<(), String> {
        const YEAR: u64 = 365 * 24 * 60 * 60;
        for (name, value, most) in [
            ("timeout", self.timeout.into(), YEAR),
            ("idleTimeout", self.idle_timeout.unwrap_or(1).into(), YEAR),
            ("actionTimeoutMs", self.action_timeout_ms, YEAR * 1000),
            ("viewport.width", self.viewport.width.into(), 8192),
            ("viewport.height", self.viewport.height.into(), 8192),
        ] {
            if !(1..=most).contains(&value) {
                return Err(format!("{name}: must be from 1 to {most}"));
            }
        }
        for (name, text) in [("userAgent", &self.user_agent), ("locale", &self.locale), ("timezone", &self.timezone)] {
            if text.as_ref().is_some_and(|text| text.is_empty() || text.len() > 1024 || text.contains(char::is_control))
            {
                return Err(format!("{name}: must be one line of 1 to 1024 bytes"));
            }
        }
        self.check_outside()?;
        self.proxy.as_ref().map_or(Ok(()), Proxy::check)
    }
}

impl Proxy {
    fn check(&self) -> Result<(), String> {
        if self.password == Some(Secret::redacted()) {
            return Err("proxy.password: is the placeholder that replies show, and not the password".into());
        }
        match url::Url::parse(&self.server) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                Err("proxy.server: give the credentials as `username` and `password`, not in the URL".into())
            }
            Ok(url) if url.has_host() && matches!(url.scheme(), "http" | "socks5") => Ok(()),
            _ => Err("proxy.server: must be http://host:port or socks5://host:port".into()),
        }
    }
}

/// Some of the settings, as a command gives them. Every name and value in it is valid.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct SettingsPatch(Map<String, Value>);

impl SettingsPatch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Only the settings that need a relaunch.
    pub fn of_launch(&self) -> Self {
        self.only(&LaunchSettings::NAMES)
    }

    /// Only the settings that say where requests may go, by which way, and with which credentials.
    pub fn of_network(&self) -> Self {
        self.only(&["allowedDomains", "allowedResourceDomains", "proxy", "headers"])
    }

    fn only(&self, names: &[&str]) -> Self {
        let mut fields = self.0.clone();
        fields.retain(|name, _| names.contains(&name.as_str()));
        Self(fields)
    }
}

impl TryFrom<Map<String, Value>> for SettingsPatch {
    type Error = Error;

    fn try_from(fields: Map<String, Value>) -> Result<Self, Error> {
        let patch = Self(fields);
        if !patch.is_empty() {
            Settings::default().patched(&patch)?;
        }
        Ok(patch)
    }
}

impl std::fmt::Debug for SettingsPatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl JsonSchema for SettingsPatch {
    fn schema_name() -> Cow<'static, str> {
        "SettingsPatch".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Settings::json_schema(generator);
        schema.insert("description".into(), "Settings to change. Omitted keeps, and `null` clears.".into());
        for field in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            let description = field.as_object_mut().and_then(|field| field.remove("description"));
            *field = serde_json::json!({"anyOf": [field.take(), {"type": "null"}]});
            if let Some(description) = description {
                field["description"] = description;
            }
        }
        schema
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(settings: &Settings, patch: Value) -> Settings {
        settings.patched(&decode::from_value(patch).unwrap()).unwrap()
    }

    #[test]
    fn omitted_keeps_equal_does_nothing_and_null_clears() {
        let first = patched(&Settings::default(), json!({"timeout": 60, "userAgent": "a"}));
        assert_eq!(first.changes(&patched(&first, json!({"timeout": 60}))), []);
        assert_eq!(
            patched(&first, json!({"timeout": null})),
            Settings { user_agent: Some("a".into()), ..Default::default() }
        );
    }

    #[test]
    fn a_changed_password_is_listed_but_not_shown() {
        let with = |password| json!({"proxy": {"server": "http://p:1", "username": "u", "password": password}});
        let first = patched(&Settings::default(), with("one"));
        let changes = first.changes(&patched(&first, with("two")));
        assert_eq!(changes.len(), 1);
        assert_eq!([&changes[0].from["password"], &changes[0].to["password"]], [Secret::REDACTED; 2]);
    }

    #[test]
    fn only_launch_settings_need_a_relaunch() {
        let next = patched(&Settings::default(), json!({"engine": "chrome", "pinTab": true}));
        let effects: Vec<_> = Settings::default().changes(&next).into_iter().map(|c| (c.name, c.effect)).collect();
        assert_eq!(effects, [("pinTab".into(), Effect::Live), ("engine".into(), Effect::Relaunch)]);
    }

    #[test]
    fn bad_values_are_refused_by_name() {
        for (patch, name) in [
            (json!({"timeout": 0}), "timeout"),
            (json!({"allowedDomain": null}), "allowedDomain"),
            (json!({"viewport": {"width": 0, "height": 1}}), "viewport.width"),
            (json!({"userAgent": "a\r\nCookie: b"}), "userAgent"),
            (json!({"proxy": {"server": "http://u:p@host:1"}}), "proxy.server"),
        ] {
            assert!(decode::from_value::<SettingsPatch>(patch).unwrap_err().message.starts_with(name), "{name}");
        }
    }
}
