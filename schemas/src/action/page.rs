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
        /// The part of the viewport to show: left, top, right and bottom.
        pub region: Option<[u32; 4]>,
        /// The picture's pixels for one CSS pixel, before `maxWidth`. 1 unless given.
        #[schemars(range(min = 0.01, max = 16))]
        pub scale: Option<f64>,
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
        let areas = u8::from(self.full_page) + u8::from(self.selector.is_some()) + u8::from(self.region.is_some());
        require(areas <= 1, "give only one of `fullPage`, `selector` and `region`")?;
        let is_area = self.region.is_none_or(|[left, top, right, bottom]| left < right && top < bottom);
        require(is_area, "`region` is left, top, right and bottom, and must not be empty")?;
        require(self.scale.is_none_or(|it| (0.01..=16.0).contains(&it)), "`scale` must be from 0.01 to 16")?;
        within(self.quality, 0..=100, "`quality` must be from 0 to 100")?;
        require(self.max_width != Some(0), "`maxWidth` must be at least 1")
    }
}
