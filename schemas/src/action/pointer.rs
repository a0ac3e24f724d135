//! The fields of the mouse actions. Points are CSS pixels from the viewport's top left corner.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Refusal, Validate, fields, require, within, words};

words! {
    /// A mouse button.
    pub enum Button {
        #[default]
        Left,
        Right,
        Middle,
        Back,
        Forward,
    }
}

/// A key that is held during a mouse action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Modifier {
    #[serde(alias = "alt", alias = "option")]
    Alt,
    #[serde(alias = "control", alias = "ctrl", alias = "Ctrl", alias = "ControlOrMeta")]
    Control,
    #[serde(alias = "meta", alias = "cmd", alias = "Cmd", alias = "super")]
    Meta,
    #[serde(alias = "shift")]
    Shift,
}

/// Where the pointer goes: to an element, by its selector, or to a point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a selector or an object with `x` and `y`")]
pub enum Place {
    Selector(String),
    Point(Point),
}

/// Where a `move` ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Motion {
    To(Point),
    By(Point),
}

fields! {
    /// CSS pixels from the viewport's top left corner.
    #[derive(Copy, Default)]
    pub struct Point {
        pub x: f64,
        pub y: f64,
    }

    pub struct Click {
        /// The element. Give this, or `x` and `y`.
        pub selector: Option<String>,
        pub x: Option<f64>,
        pub y: Option<f64>,
        #[serde(default)]
        pub button: Button,
        /// 2 is a double click, and 3 a triple click.
        #[schemars(range(min = 1, max = 3))]
        pub count: Option<u8>,
        #[serde(default)]
        pub modifiers: Vec<Modifier>,
    }

    pub struct Hover {
        /// The element. Give this, or `x` and `y`.
        pub selector: Option<String>,
        pub x: Option<f64>,
        pub y: Option<f64>,
        #[serde(default)]
        pub modifiers: Vec<Modifier>,
    }

    pub struct Scroll {
        /// Pixels to the right.
        pub delta_x: Option<f64>,
        /// Pixels down.
        pub delta_y: Option<f64>,
        /// The element to turn the wheel over. With no delta it is only brought into view.
        pub selector: Option<String>,
        /// With `y`, the point to turn the wheel over. The default is where the pointer is.
        pub x: Option<f64>,
        pub y: Option<f64>,
        #[serde(default)]
        pub modifiers: Vec<Modifier>,
    }

    pub struct Move {
        /// With `y`, the point to move to.
        pub x: Option<f64>,
        pub y: Option<f64>,
        /// With `dy`, the distance to move from where the pointer is.
        pub dx: Option<f64>,
        pub dy: Option<f64>,
        /// The number of evenly spaced points on the way. The default is 1.
        #[schemars(range(min = 1, max = 1000))]
        pub steps: Option<u16>,
    }

    pub struct MouseButton {
        #[serde(default)]
        pub button: Button,
    }

    pub struct Drag {
        /// Where to press. Give this and `to`, or `path`.
        pub from: Option<Place>,
        /// Where to release.
        pub to: Option<Place>,
        /// The places to press at, pass through and release at.
        #[schemars(length(min = 2, max = 200))]
        pub path: Option<Vec<Place>>,
        /// The number of points from one place to the next. The default is 10, and 1 on a `path`.
        #[schemars(range(min = 1, max = 1000))]
        pub steps: Option<u16>,
        #[serde(default)]
        pub button: Button,
        #[serde(default)]
        pub modifiers: Vec<Modifier>,
    }
}

fn place(selector: &Option<String>, x: Option<f64>, y: Option<f64>) -> Result<Option<Place>, Refusal> {
    match (selector, x, y) {
        (None, None, None) => Ok(None),
        (Some(selector), None, None) => Ok(Some(Place::Selector(selector.clone()))),
        (None, Some(x), Some(y)) => Ok(Some(Place::Point(Point { x, y }))),
        (Some(_), _, _) => Err("give `selector`, or `x` and `y`, but not both"),
        (None, _, _) => Err("`x` and `y` go together"),
    }
}

const NO_PLACE: Refusal = "give `selector`, or `x` and `y`";

fn check_steps(steps: Option<u16>) -> Result<(), Refusal> {
    within(steps, 1..=1000, "`steps` must be from 1 to 1000")
}

impl Click {
    pub fn place(&self) -> Result<Place, Refusal> {
        place(&self.selector, self.x, self.y)?.ok_or(NO_PLACE)
    }
}

impl Hover {
    pub fn place(&self) -> Result<Place, Refusal> {
        place(&self.selector, self.x, self.y)?.ok_or(NO_PLACE)
    }
}

impl Scroll {
    pub fn place(&self) -> Result<Option<Place>, Refusal> {
        place(&self.selector, self.x, self.y)
    }
}

impl Move {
    pub fn motion(&self) -> Result<Motion, Refusal> {
        match (self.x, self.y, self.dx, self.dy) {
            (Some(x), Some(y), None, None) => Ok(Motion::To(Point { x, y })),
            (None, None, dx, dy) if dx.or(dy).is_some() => {
                Ok(Motion::By(Point { x: dx.unwrap_or(0.0), y: dy.unwrap_or(0.0) }))
            }
            _ => Err("give either `x` and `y`, or `dx` and `dy`"),
        }
    }
}

impl Drag {
    /// The places in order: at least two.
    pub fn route(&self) -> Result<Vec<&Place>, Refusal> {
        match (&self.from, &self.to, &self.path) {
            (Some(from), Some(to), None) => Ok(vec![from, to]),
            (None, None, Some(path)) if (2..=200).contains(&path.len()) => Ok(path.iter().collect()),
            (None, None, Some(_)) => Err("`path` must have from 2 to 200 points"),
            _ => Err("give either `from` and `to`, or `path`"),
        }
    }
}

impl Validate for Click {
    fn validate(&self) -> Result<(), Refusal> {
        self.place()?;
        within(self.count, 1..=3, "`count` must be 1, 2 or 3")
    }
}

impl Validate for Hover {
    fn validate(&self) -> Result<(), Refusal> {
        self.place().map(drop)
    }
}

impl Validate for Scroll {
    fn validate(&self) -> Result<(), Refusal> {
        self.place()?;
        let has_work = self.delta_x.or(self.delta_y).is_some() || self.selector.is_some();
        require(has_work, "give `deltaY`, `deltaX` or `selector`")
    }
}

impl Validate for Move {
    fn validate(&self) -> Result<(), Refusal> {
        self.motion()?;
        check_steps(self.steps)
    }
}

impl Validate for MouseButton {}

impl Validate for Drag {
    fn validate(&self) -> Result<(), Refusal> {
        self.route()?;
        check_steps(self.steps)
    }
}
