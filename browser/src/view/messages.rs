//! What the live view's page and its viewer say to each other. `link.js` in the dispatcher has the other side.

use bytes::Bytes;
use drover_schemas::action::DialogInfo;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Input {
    Mouse(Mouse),
    Key(Key),
    /// From an input method or an on-screen keyboard.
    Text {
        text: String,
    },
    Paste {
        text: String,
    },
    /// An option of the open menu, or none.
    Choose {
        index: Option<u32>,
    },
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    Navigate {
        url: String,
    },
    History {
        by: i8,
    },
    Reload,
    NewTab,
    ShowTab {
        id: String,
    },
    CloseTab {
        id: String,
    },
    /// A frame has been drawn.
    Drawn,
    /// The person ends the handover.
    Done,
}

/// As `Input.dispatchMouseEvent` takes it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mouse {
    #[serde(rename(serialize = "type"))]
    pub kind: MouseKind,
    pub x: f64,
    pub y: f64,
    pub button: String,
    pub buttons: u8,
    pub click_count: u8,
    pub modifiers: u8,
    pub delta_x: f64,
    pub delta_y: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MouseKind {
    #[serde(rename = "mouseMoved")]
    Moved,
    #[serde(rename = "mousePressed")]
    Pressed,
    #[serde(rename = "mouseReleased")]
    Released,
    #[serde(rename = "mouseWheel")]
    Wheel,
}

/// As the person's own browser reported it, so any layout works.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    pub down: bool,
    pub key: String,
    pub code: String,
    pub key_code: u16,
    pub location: u8,
    pub repeat: bool,
    pub modifiers: u8,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Output {
    /// A JPEG, which goes as a binary message.
    #[serde(skip)]
    Frame(Bytes),
    /// Of the frames that follow, in the page's pixels.
    Size {
        width: f64,
        height: f64,
    },
    Tabs(Tabs),
    Page {
        cursor: String,
        selection: String,
    },
    Menu(Menu),
    Notice {
        text: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tabs {
    pub tabs: Vec<Tab>,
    pub can_go_back: bool,
    pub can_go_forward: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tab {
    #[serde(skip)]
    pub target: String,
    pub id: String,
    pub url: String,
    pub title: String,
    pub loading: bool,
    pub crashed: bool,
    pub unreachable: bool,
    pub shown: bool,
    /// Actions go to it.
    pub current: bool,
    pub dialog: Option<DialogInfo>,
    /// Tells its dialog from an equal one just before it.
    pub asked: u64,
}

/// The list of an open `<select>`. Chrome draws that in a window of its own, which no frame shows.
#[derive(Debug, Serialize, Deserialize)]
pub struct Menu {
    pub options: Vec<MenuOption>,
    pub selected: i32,
    /// The element's left, bottom and width. Inside a frame, its place is not known.
    pub place: Option<[f64; 3]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MenuOption {
    pub index: u32,
    pub label: String,
    pub group: Option<String>,
    pub disabled: bool,
}
