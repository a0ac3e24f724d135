//! Computer use: one action in the shape that Anthropic's or OpenAI's models give it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Command, Error, ErrorCode, Lifecycle, Route, Viewport,
    action::{ActionCode, Effects, ImageFormat, Point, Step, TypedText},
    decode,
};

/// CSS pixels for one of Anthropic's clicks of the wheel.
const WHEEL_CLICK: f64 = 100.0;
const LONGEST_SECONDS: f64 = 300.0;
const ANTHROPIC: &str = "key hold_key type cursor_position mouse_move left_mouse_down left_mouse_up left_click \
    left_click_drag right_click middle_click double_click triple_click scroll wait screenshot zoom";
const OPENAI: &str = "click double_click drag keypress move screenshot scroll type wait";

/// One action as the model gave it, and how to show the screen after it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Computer {
    #[serde(flatten)]
    pub input: Input,
    /// A wider screen is scaled down to this, and coordinates are in the picture's pixels.
    #[schemars(range(min = 1))]
    pub max_width: Option<u32>,
    /// `false` leaves the picture out.
    pub screenshot: Option<bool>,
    pub format: Option<ImageFormat>,
    #[schemars(range(max = 100))]
    pub quality: Option<u8>,
    /// Draws the pointer.
    pub cursor: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// The name of an action in Anthropic's shape.
    action: Option<String>,
    coordinate: Option<[f64; 2]>,
    start_coordinate: Option<[f64; 2]>,
    /// What to type or press. With a click or a scroll, the keys to hold.
    text: Option<TypedText>,
    key: Option<String>,
    repeat: Option<u8>,
    scroll_direction: Option<String>,
    scroll_amount: Option<u16>,
    /// Seconds.
    duration: Option<f64>,
    /// What `zoom` shows: left, top, right and bottom.
    region: Option<[f64; 4]>,
    /// The name of an action in OpenAI's shape.
    r#type: Option<String>,
    x: Option<f64>,
    y: Option<f64>,
    button: Option<String>,
    keys: Option<Vec<String>>,
    path: Option<Vec<Point>>,
    scroll_x: Option<f64>,
    scroll_y: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ComputerShape {
    Anthropic,
    OpenAi,
}

/// What happened, and the screen after it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComputerReply {
    pub ok: bool,
    /// The name that the model used.
    pub action: String,
    pub shape: ComputerShape,
    /// One line for the model. It never holds typed text.
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<ActionCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(skip_serializing_if = "Effects::is_empty")]
    pub effects: Effects,
    /// Base64.
    pub screenshot: Option<String>,
    /// Why there is no picture, though one was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot_error: Option<String>,
    pub mime_type: Option<String>,
    pub width: Option<u32>,
    pub height: Option<u32>,
    /// The picture's pixels for one CSS pixel.
    pub scale: f64,
    /// The pointer, in the picture's pixels.
    pub cursor: Option<Point>,
    pub url: Option<String>,
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
}

/// The session's viewport, as the model sees it.
#[derive(Clone, Copy)]
pub struct Screen {
    viewport: Viewport,
    pub scale: f64,
    /// Where the pointer is, in CSS pixels, if the action needs that.
    pub pointer: Point,
}

impl Screen {
    fn point(self, [x, y]: [f64; 2]) -> Result<Point, Error> {
        let (width, height) = (f64::from(self.viewport.width), f64::from(self.viewport.height));
        let (wide, high) = ((width * self.scale).round(), (height * self.scale).round());
        if !((0.0..wide).contains(&x) && (0.0..high).contains(&y)) {
            return Err(ErrorCode::OutOfViewport.because(format!("({x}, {y}) is outside the screen of {wide}×{high}")));
        }
        Ok(Point { x: (x / self.scale).round().min(width - 1.0), y: (y / self.scale).round().min(height - 1.0) })
    }

    /// A region of the picture in CSS pixels, and the scale at which it fills a picture of the screen's size.
    fn magnified(self, [left, top, right, bottom]: [f64; 4]) -> Result<([u32; 4], f64), Error> {
        if right - left < 1.0 || bottom - top < 1.0 {
            return Err(Error::invalid("region: is left, top, right and bottom, and must not be empty"));
        }
        let (width, height) = (f64::from(self.viewport.width), f64::from(self.viewport.height));
        let Point { x, y } = self.point([left, top])?;
        self.point([right - 1.0, bottom - 1.0])?;
        let (right, bottom) = ((right / self.scale).round().min(width), (bottom / self.scale).round().min(height));
        let fit = (width / (right - x)).min(height / (bottom - y)) * self.scale;
        Ok(([x, y, right, bottom].map(|edge| edge as u32), fit.clamp(0.01, 16.0)))
    }

    fn point_or_pointer(self, given: Option<[f64; 2]>) -> Result<Point, Error> {
        given.map_or(Ok(self.pointer), |given| self.point(given))
    }
}

impl Computer {
    pub fn name(&self) -> Result<(ComputerShape, &str), Error> {
        match (&self.input.action, &self.input.r#type) {
            (Some(name), None) => Ok((ComputerShape::Anthropic, name)),
            (None, Some(name)) => Ok((ComputerShape::OpenAi, name)),
            _ => Err(Error::invalid("give either `action` (Anthropic's shape) or `type` (OpenAI's)")),
        }
    }

    pub fn screen(&self, viewport: Viewport) -> Screen {
        let scale = self.max_width.map_or(1.0, |most| (f64::from(most) / f64::from(viewport.width)).min(1.0));
        Screen { viewport, scale, pointer: Point::default() }
    }

    /// Whether the action happens where the pointer is.
    pub fn needs_pointer(&self) -> bool {
        match self.input.action.as_deref() {
            Some("left_click_drag") => self.input.start_coordinate.is_none(),
            name => name.is_some_and(|name| name.ends_with("_click")) && self.input.coordinate.is_none(),
        }
    }

    /// The action that takes the picture.
    pub fn picture(&self, screen: Screen) -> Result<Step, Error> {
        let Self { max_width, format, quality, cursor, .. } = self;
        let (region, scale) = self.input.region.map(|region| screen.magnified(region)).transpose()?.unzip();
        let shot = json!({
            "action": "screenshot", "maxWidth": max_width, "format": format, "quality": quality, "cursor": cursor,
            "region": region, "scale": scale,
        });
        decode::from_value(shot)
    }

    /// The ordinary action that this stands for. One that only looks at the screen has none.
    pub fn step(&self, screen: Screen) -> Result<Option<Step>, Error> {
        let (shape, name) = self.name()?;
        // Each field is taken as it is used, so that what is left was not meant for this action.
        let mut input = Input { action: None, r#type: None, ..self.input.clone() };
        let action = match shape {
            ComputerShape::Anthropic => input.anthropic(name, screen)?,
            ComputerShape::OpenAi => input.openai(name, screen)?,
        };
        match json!(input).as_object().into_iter().flatten().find(|(_, value)| !value.is_null()) {
            Some((field, _)) => Err(Error::invalid(format!("`{name}` takes no `{field}`"))),
            None => decode::from_value(action),
        }
    }
}

fn need<T>(field: &mut Option<T>, name: &str) -> Result<T, Error> {
    field.take().ok_or_else(|| Error::invalid(format!("missing field `{name}`")))
}

fn unknown(kind: &str, given: &str, known: &str) -> Error {
    Error::invalid(decode::unknown(kind, given, known.split(' ')))
}

fn click(at: Point, button: &str, count: u8, modifiers: Vec<String>) -> Value {
    json!({"action": "click", "x": at.x, "y": at.y, "button": button, "count": count, "modifiers": modifiers})
}

impl Input {
    fn modifiers(&mut self) -> Vec<String> {
        let text = self.text.take().map(|text| text.expose().to_owned());
        let given = text.into_iter().chain(self.key.take()).chain(self.keys.take().into_iter().flatten());
        let joined = given.collect::<Vec<_>>().join("+").to_lowercase();
        joined.split('+').filter(|key| !key.is_empty()).map(str::to_owned).collect()
    }

    fn milliseconds(&mut self) -> Result<u64, Error> {
        match self.duration.take().unwrap_or(1.0) {
            seconds @ 0.0..=LONGEST_SECONDS => Ok((seconds * 1000.0) as u64),
            _ => Err(Error::invalid(format!("duration: must be from 0 to {LONGEST_SECONDS} seconds"))),
        }
    }

    fn anthropic(&mut self, name: &str, screen: Screen) -> Result<Value, Error> {
        let mut clicks = |button, count| {
            Ok::<_, Error>(click(screen.point_or_pointer(self.coordinate.take())?, button, count, self.modifiers()))
        };
        Ok(match name {
            "screenshot" | "cursor_position" => Value::Null,
            "left_click" => clicks("left", 1)?,
            "double_click" => clicks("left", 2)?,
            "triple_click" => clicks("left", 3)?,
            "right_click" => clicks("right", 1)?,
            "middle_click" => clicks("middle", 1)?,
            "left_mouse_down" => json!({"action": "mouse_down"}),
            "left_mouse_up" => json!({"action": "mouse_up"}),
            "mouse_move" => {
                let Point { x, y } = screen.point(need(&mut self.coordinate, "coordinate")?)?;
                json!({"action": "move", "x": x, "y": y})
            }
            "left_click_drag" => {
                let from = screen.point_or_pointer(self.start_coordinate.take())?;
                let to = screen.point(need(&mut self.coordinate, "coordinate")?)?;
                json!({"action": "drag", "from": from, "to": to, "modifiers": self.modifiers()})
            }
            "scroll" => {
                let far = f64::from(need(&mut self.scroll_amount, "scroll_amount")?) * WHEEL_CLICK;
                let (right, down) = match &*need(&mut self.scroll_direction, "scroll_direction")? {
                    "up" => (0.0, -far),
                    "down" => (0.0, far),
                    "left" => (-far, 0.0),
                    "right" => (far, 0.0),
                    other => return Err(unknown("scroll_direction", other, "up down left right")),
                };
                let at = self.coordinate.take().map(|at| screen.point(at)).transpose()?;
                self.scroll(at, right, down)
            }
            "type" => json!({"action": "type", "text": need(&mut self.text, "text")?}),
            "key" => {
                let (keys, times) = (need(&mut self.text, "text")?, self.repeat.take().unwrap_or(1));
                if keys.expose().len() > 1024 {
                    return Err(Error::invalid("text: is too long for the names of keys; `type` enters text"));
                }
                json!({"action": "key", "keys": vec![keys.expose(); times.into()].join(" ")})
            }
            "hold_key" => {
                json!({"action": "key", "keys": need(&mut self.text, "text")?, "holdMs": self.milliseconds()?})
            }
            "wait" => json!({"action": "wait", "ms": self.milliseconds()?}),
            "zoom" => need(&mut self.region, "region").map(|_| Value::Null)?,
            _ => return Err(unknown("action", name, ANTHROPIC)),
        })
    }

    fn openai(&mut self, name: &str, screen: Screen) -> Result<Value, Error> {
        let mut at = || screen.point([need(&mut self.x, "x")?, need(&mut self.y, "y")?]);
        Ok(match name {
            "screenshot" => Value::Null,
            "click" => match (at()?, self.button.take().as_deref().unwrap_or("left")) {
                (_, way @ ("back" | "forward")) => json!({"action": way}),
                (at, "wheel") => click(at, "middle", 1, self.modifiers()),
                (at, button) => click(at, button, 1, self.modifiers()),
            },
            "double_click" => click(at()?, "left", 2, self.modifiers()),
            "move" => {
                let Point { x, y } = at()?;
                json!({"action": "hover", "x": x, "y": y, "modifiers": self.modifiers()})
            }
            "scroll" => {
                let at = at()?;
                let [right, down] = [self.scroll_x.take(), self.scroll_y.take()].map(Option::unwrap_or_default);
                self.scroll(Some(at), right / screen.scale, down / screen.scale)
            }
            "drag" => {
                let path = need(&mut self.path, "path")?.into_iter().map(|Point { x, y }| screen.point([x, y]));
                let path = path.collect::<Result<Vec<_>, _>>()?;
                // A page takes one jump for no drag.
                let steps = (path.len() == 2).then_some(10);
                json!({"action": "drag", "path": path, "steps": steps, "modifiers": self.modifiers()})
            }
            "keypress" => {
                // Keys come in capitals, and `A` alone does not mean Shift.
                let keys: Vec<_> = need(&mut self.keys, "keys")?.iter().map(|key| key.to_lowercase()).collect();
                json!({"action": "key", "keys": keys})
            }
            "type" => json!({"action": "type", "text": need(&mut self.text, "text")?}),
            "wait" => json!({"action": "wait", "ms": self.milliseconds()?}),
            _ => return Err(unknown("type", name, OPENAI)),
        })
    }

    fn scroll(&mut self, at: Option<Point>, right: f64, down: f64) -> Value {
        let (x, y) = at.map(|at| (at.x, at.y)).unzip();
        json!({"action": "scroll", "x": x, "y": y, "deltaX": right, "deltaY": down, "modifiers": self.modifiers()})
    }
}

pub(crate) fn routes() -> Vec<Route> {
    vec![Route::new::<Computer, ComputerReply>(
        "session.{id}.computer",
        "POST /v1/sessions/{id}/computer",
        "Run one computer-use action, and get the screen after it",
        |id, body| Ok(Command::Computer(id.parse()?, Box::new(body))),
    )]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_pixel_of_the_picture_and_no_other_is_in_the_viewport(
            width in 1..4000_u32, height in 1..4000_u32, most in 1..5000_u32, across in 0.0..1.0_f64, down in 0.0..1.0_f64,
        ) {
            let computer: Computer = decode::from_value(json!({"maxWidth": most})).unwrap();
            let screen = computer.screen(Viewport { width, height });
            let (wide, high) = (f64::from(width.min(most)), (f64::from(height) * screen.scale).round());
            prop_assume!(high >= 1.0);
            for [x, y] in [[(wide * across).floor(), (high * down).floor()], [wide - 1.0, high - 1.0]] {
                let point = screen.point([x, y]).unwrap();
                prop_assert!(point.x < f64::from(width) && point.y < f64::from(height));
                prop_assert_eq!([(point.x * screen.scale).round(), (point.y * screen.scale).round()], [x, y]);
            }
            prop_assert!([[wide, 0.0], [0.0, high], [-1.0, 0.0]].into_iter().all(|at| screen.point(at).is_err()));
        }
    }
}
