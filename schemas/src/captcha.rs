//! CAPTCHAs, which Drover notices and leaves to a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a `step` does while a CAPTCHA is visible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CaptchaMode {
    /// It waits for a person.
    #[default]
    Ask,
    /// It goes on with the rest of the page.
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum CaptchaKind {
    #[strum(to_string = "reCAPTCHA")]
    Recaptcha,
    #[strum(to_string = "hCaptcha")]
    Hcaptcha,
    Turnstile,
}

/// A visible challenge that nobody has solved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename = "captcha", rename_all = "camelCase")]
pub struct Captcha {
    pub kind: CaptchaKind,
    /// The page that shows it.
    pub url: String,
    pub tab_id: String,
}

impl CaptchaKind {
    /// Whose challenge a frame with this URL holds. The host does not matter: sites also serve these from their own.
    pub fn of_frame(url: &str) -> Option<Self> {
        let (path, rest) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
        if !path.starts_with("http") {
            return None;
        }
        let says = |field| rest.split(['?', '#', '&']).any(|given| given == field);
        let recaptcha = ["/recaptcha/api2/", "/recaptcha/enterprise/"].iter().find_map(|it| path.split_once(it));
        match recaptcha.map(|(_, frame)| frame) {
            Some("bframe") => Some(Self::Recaptcha),
            // An invisible one shows only a badge.
            Some("anchor") if !says("size=invisible") => Some(Self::Recaptcha),
            _ if path.ends_with("/hcaptcha.html") && (says("frame=checkbox") || says("frame=challenge")) => {
                Some(Self::Hcaptcha)
            }
            _ if path.contains("/cdn-cgi/challenge-platform/") && path.contains("/turnstile/") => Some(Self::Turnstile),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CaptchaKind::{self, *};

    #[test]
    fn a_challenge_is_known_by_its_frame_and_a_badge_is_none() {
        for (path, kind) in [
            ("/recaptcha/api2/anchor?k=1&size=normal", Some(Recaptcha)),
            ("/recaptcha/enterprise/bframe?k=1", Some(Recaptcha)),
            ("/recaptcha/api2/anchor?k=1&size=invisible&cb=2", None),
            ("/recaptcha/api2/aframe", None),
            ("/captcha/v1/ab/static/hcaptcha.html#frame=challenge&id=0", Some(Hcaptcha)),
            ("/captcha/v1/ab/static/hcaptcha.html#frame=checkbox-invisible", None),
            ("/cdn-cgi/challenge-platform/h/b/turnstile/if/ov2/light/normal", Some(Turnstile)),
            ("/search?q=/recaptcha/api2/bframe", None),
        ] {
            assert_eq!(CaptchaKind::of_frame(&format!("https://a.test{path}")), kind, "{path}");
        }
    }
}
