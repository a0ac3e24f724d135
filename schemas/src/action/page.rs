//! The fields of the actions that open, wait for and read pages.

use super::{MAX_MS, Refusal, Validate, fields, require, within, words};

words! {
    /// How far a page must have loaded.
    pub enum WaitUntil {
        /// Its `load` event has fired.
        #[default]
        Load,
        /// Its HTML is parsed.
        DomContentLoaded,
        /// It has loaded, and made no request for 500 ms.
        NetworkIdle,
        /// Its response has begun to arrive.
        Commit,
    }

    /// The state of an element to wait for.
    pub enum ElementState {
        #[default]
        Visible,
        /// No match is visible, or there is none.
        Hidden,
        Attached,
        Detached,
    }

    pub enum ContentFormat {
        #[default]
        Markdown,
        Text,
        Html,
    }

    pub enum ImageFormat {
        #[default]
        Png,
        #[serde(alias = "jpg")]
        Jpeg,
        Webp,
    }
}

fields! {
    pub struct Goto {
        /// An `http`, `https` or `data` URL, or `about:blank`.
        pub url: String,
        #[serde(default)]
        pub wait_until: WaitUntil,
    }

    pub struct History {
        #[serde(default)]
        pub wait_until: WaitUntil,
    }

    pub struct Wait {
        /// An element to reach `state`.
        pub selector: Option<String>,
        pub state: Option<ElementState>,
        /// Text to be visible in any frame.
        pub text: Option<String>,
        /// A part of the tab's URL or, if it has a `*`, a pattern for all of it.
        pub url: Option<String>,
        /// JavaScript to become truthy.
        pub expression: Option<String>,
        /// A time to pass.
        pub ms: Option<u64>,
        /// A download to finish, which may have begun with an earlier action.
        pub download: Option<bool>,
        /// A tab to open, which it may have done with the action before.
        pub new_tab: Option<bool>,
    }

    pub struct Content {
        #[serde(default)]
        pub format: ContentFormat,
        /// The element to read, in place of the whole page.
        pub selector: Option<String>,
    }

    pub struct Evaluate {
        /// JavaScript, run among the page's own scripts. A promise is awaited, and a function is called.
        pub expression: String,
    }

    pub struct Screenshot {
        /// All of the page, and not only the viewport.
        #[serde(default)]
        pub full_page: bool,
        #[serde(default)]
        pub format: ImageFormat,
        /// For JPEG and WebP. PNG loses nothing at any quality.
        #[schemars(range(max = 100))]
        pub quality: Option<u8>,
        /// A wider picture is scaled down to this.
        #[schemars(range(min = 1))]
        pub max_width: Option<u32>,
        /// The element to show, in place of the viewport.
        pub selector: Option<String>,
        /// Draws the pointer.
        #[serde(default)]
        pub cursor: bool,
    }

    pub struct Pdf {
        #[serde(default)]
        pub landscape: bool,
    }
}

/// The one thing that a `wait` waits for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Condition<'a> {
    Element(&'a str, ElementState),
    Text(&'a str),
    Url(&'a str),
    Expression(&'a str),
    Time(u64),
    Download,
    NewTab,
}

impl Wait {
    pub fn condition(&self) -> Result<Condition<'_>, Refusal> {
        require(self.state.is_none() || self.selector.is_some(), "`state` needs `selector`")?;
        let given = [
            self.selector.as_deref().map(|selector| Condition::Element(selector, self.state.unwrap_or_default())),
            self.text.as_deref().map(Condition::Text),
            self.url.as_deref().map(Condition::Url),
            self.expression.as_deref().map(Condition::Expression),
            self.ms.map(Condition::Time),
            (self.download == Some(true)).then_some(Condition::Download),
            (self.new_tab == Some(true)).then_some(Condition::NewTab),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(condition), None) => Ok(condition),
            _ => Err("give exactly one of `selector`, `text`, `url`, `expression`, `ms`, `download` and `newTab`"),
        }
    }
}

impl Validate for Goto {}
impl Validate for History {}
impl Validate for Content {}
impl Validate for Evaluate {}
impl Validate for Pdf {}

impl Validate for Wait {
    fn validate(&self) -> Result<(), Refusal> {
        match self.condition()? {
            Condition::Text(text) => require(!text.trim().is_empty(), "`text` is empty"),
            Condition::Url(url) => require(!url.is_empty(), "`url` is empty"),
            Condition::Time(ms) => require(ms <= MAX_MS, "`ms` must be at most 86400000"),
            _ => Ok(()),
        }
    }
}

impl Validate for Screenshot {
    fn validate(&self) -> Result<(), Refusal> {
        require(!(self.full_page && self.selector.is_some()), "give `fullPage` or `selector`, but not both")?;
        within(self.quality, 0..=100, "`quality` must be from 0 to 100")?;
        require(self.max_width != Some(0), "`maxWidth` must be at least 1")
    }
}
