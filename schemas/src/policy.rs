//! Which actions a session may run, and which only with approval.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BatchReply, Command, Route, SessionCommand, Settings, action::ActionKind};

/// Which actions may run. `deny` wins over `allow`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ActionPolicy {
    /// For actions on neither list. Unless given, `deny` if there is an `allow` list, and otherwise `allow`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Stance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<BTreeSet<ActionKind>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deny: Option<BTreeSet<ActionKind>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stance {
    Allow,
    Deny,
}

/// What a session's settings say of one action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    Confirm,
    /// With the rule that forbids it.
    Deny(&'static str),
}

impl Settings {
    pub fn ruling(&self, action: ActionKind) -> Ruling {
        let lists = |list: &Option<BTreeSet<ActionKind>>| list.as_ref().is_some_and(|list| list.contains(&action));
        if let Some(ActionPolicy { default, allow, deny }) = &self.action_policy {
            if lists(deny) {
                return Ruling::Deny("it is in actionPolicy.deny");
            }
            if !lists(allow) && default.map_or(allow.is_some(), |default| default == Stance::Deny) {
                return Ruling::Deny("it is not in actionPolicy.allow");
            }
        }
        if self.confirm_actions.contains(&action) { Ruling::Confirm } else { Ruling::Allow }
    }
}

/// The answer to a `confirmation_required`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Confirm {
    /// The held action's `data.confirmationId`.
    pub confirmation_id: String,
    /// `true` runs the action and the rest of its batch, and `false` discards them.
    pub approve: bool,
}

pub(crate) fn routes() -> Vec<Route> {
    vec![Route::new::<Confirm, BatchReply>(
        "session.{id}.confirm",
        "POST /v1/sessions/{id}/confirm",
        "Approve or refuse an action that is held",
        |id, body| Ok(Command::Session(id.parse()?, SessionCommand::Confirm(body))),
    )]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{SettingsPatch, decode};

    fn ruling_on_click(settings: Value) -> Ruling {
        decode::from_value::<Settings>(settings).unwrap().ruling(ActionKind::Click)
    }

    #[test]
    fn deny_wins_and_an_allow_list_alone_denies_the_rest() {
        for (policy, allowed) in [
            (json!({}), true),
            (json!({"deny": ["fill"]}), true),
            (json!({"allow": ["fill"], "default": "allow"}), true),
            (json!({"allow": ["click"], "default": "deny"}), true),
            (json!({"allow": ["fill"]}), false),
            (json!({"allow": []}), false),
            (json!({"default": "deny"}), false),
            (json!({"allow": ["click"], "deny": ["click"]}), false),
        ] {
            let ruling = ruling_on_click(json!({"actionPolicy": policy, "confirmActions": ["click"]}));
            assert_eq!(ruling == Ruling::Confirm, allowed, "{policy}");
            assert_eq!(ruling_on_click(json!({"actionPolicy": policy})) == Ruling::Allow, allowed, "{policy}");
        }
    }

    #[test]
    fn a_mistyped_action_is_refused_and_never_means_no_limit() {
        for patch in [json!({"actionPolicy": {"deny": ["evalute"]}}), json!({"confirmActions": ["evalute"]})] {
            let message = decode::from_value::<SettingsPatch>(patch).unwrap_err().message;
            assert!(message.contains("evalute") && message.contains("evaluate"), "{message}");
        }
        assert!(decode::from_value::<SettingsPatch>(json!({"actionPolicy": {"denied": ["click"]}})).is_err());
    }
}
