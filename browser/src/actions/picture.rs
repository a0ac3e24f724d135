//! `screenshot` and `pdf`.

use chromiumoxide::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams, PrintToPdfParams, Viewport,
};
use drover_schemas::action::{ActionCode, ImageFormat, Pdf, Point, Screenshot};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::Page;
use super::locate::{Locator, Try};
use super::outcome::{Done, Failure, Outcome};
use crate::cdp::CdpError;

/// The most pixels in a picture. Chrome needs several times four bytes for each.
const MOST_PIXELS: f64 = 100e6;

/// In the page's coordinates.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
struct Area {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

#[derive(Deserialize)]
struct Extent {
    view: Area,
    page: Area,
}

#[derive(Deserialize, Serialize)]
struct File {
    data: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Picture {
    data: String,
    mime_type: &'static str,
    width: u32,
    height: u32,
}

impl Area {
    /// The whole pixels that hold `corners`, which are in the coordinates of the viewport `view`.
    fn around(corners: &[Point], view: Area) -> Self {
        let span = |offset: f64, of: fn(&Point) -> f64| {
            let start = (offset + corners.iter().map(of).fold(f64::INFINITY, f64::min)).max(0.0).floor();
            (start, ((offset + corners.iter().map(of).fold(f64::NEG_INFINITY, f64::max)).ceil() - start).max(1.0))
        };
        let ((x, width), (y, height)) = (span(view.x, |corner| corner.x), span(view.y, |corner| corner.y));
        Self { x, y, width, height }
    }

    fn is_inside(self, outer: Area) -> bool {
        let (right, bottom) = (outer.x + outer.width, outer.y + outer.height);
        self.x >= outer.x && self.y >= outer.y && self.x + self.width <= right && self.y + self.height <= bottom
    }
}

/// The corners of an element in the tab's viewport.
async fn corners(locator: &Locator<'_>) -> Try<Vec<Point>> {
    let page = locator.page;
    let (mut world, mut corners): (_, Vec<Point>) = locator.attempt("corners", Value::Null).await?;
    if world.frame != page.target {
        // A frame in another process scrolls the page around it a little later.
        page.read::<Value>("scrollEnded", json!([])).await?;
    }
    while world.frame != page.target {
        let (outer, handle) = page.leave(&world.frame).await?.ok_or_else(|| locator.document_gone())?;
        corners =
            locator.accept(outer.call(page.connection(), "spotsOutside", json!([handle, corners])).await?, &outer)?;
        world = outer;
    }
    Ok(corners)
}

/// What to show, and the viewport. A plain picture of the viewport needs no word from the page.
async fn frame_shot(page: &Page<'_>, shot: &Screenshot) -> Outcome<(Area, Area)> {
    let viewport = page.run.browser.model().settings.viewport;
    let corners = match &shot.selector {
        Some(selector) => {
            let locator = Locator::new(page, selector)?;
            Some(page.persist(|| corners(&locator)).await?)
        }
        None if shot.region.is_some_and(|[.., right, bottom]| right > viewport.width || bottom > viewport.height) => {
            return Err(Failure::invalid(format!(
                "`region` is outside the viewport of {}×{}.",
                viewport.width, viewport.height
            )));
        }
        None if shot.region.is_some() => shot
            .region
            .map(|edges| edges.map(f64::from))
            .map(|[left, top, x, y]| vec![Point { x: left, y: top }, Point { x, y }]),
        None if !shot.full_page && shot.scale.is_none() && shot.max_width.is_none_or(|most| most >= viewport.width) => {
            let view = Area { x: 0.0, y: 0.0, width: viewport.width.into(), height: viewport.height.into() };
            return Ok((view, view));
        }
        None => None,
    };
    let Extent { view, page: whole } = page.read("extent", json!([])).await?;
    Ok((corners.map_or(if shot.full_page { whole } else { view }, |corners| Area::around(&corners, view)), view))
}

pub(super) async fn screenshot(page: &Page<'_>, shot: &Screenshot) -> Outcome {
    let (format, mime_type, longest_side) = match shot.format {
        ImageFormat::Png => (CaptureScreenshotFormat::Png, "image/png", MOST_PIXELS),
        ImageFormat::Jpeg => (CaptureScreenshotFormat::Jpeg, "image/jpeg", 65_500.0),
        ImageFormat::Webp => (CaptureScreenshotFormat::Webp, "image/webp", 16_383.0),
    };
    let (area, view) = frame_shot(page, shot).await?;
    let wanted = shot.scale.unwrap_or(1.0);
    let scale = shot.max_width.map_or(wanted, |most| (f64::from(most) / area.width).min(wanted));
    let (width, height) = ((area.width * scale).round(), (area.height * scale).round());
    if width * height > MOST_PIXELS || width.max(height) > longest_side {
        let message =
            format!("A picture of {width}×{height} is too large for {mime_type}. Scale it down with `maxWidth`.");
        return Err(Failure::new(ActionCode::PayloadTooLarge, message));
    }
    if width.min(height) < 1.0 {
        return Err(Failure::invalid("`maxWidth` or `scale` leaves the picture less than one pixel."));
    }
    let capture = CaptureScreenshotParams {
        format: Some(format),
        quality: shot.quality.filter(|_| shot.format != ImageFormat::Png).map(i64::from),
        clip: (area != view || scale != 1.0).then_some(Viewport {
            x: area.x,
            y: area.y,
            width: area.width,
            height: area.height,
            scale,
        }),
        capture_beyond_viewport: Some(!area.is_inside(view)),
        optimize_for_speed: Some(true),
        from_surface: None,
    };
    let File { mut data } = loop {
        // A picture that was asked of a document never comes once another has taken its place.
        let world = page.main_world().await?;
        tokio::select! {
            file = page.ask(capture.clone()) => match file {
                Err(CdpError::DocumentGone) => page.outlive(&world).await?,
                file => break file?,
            },
            replaced = page.until(|tab| (!tab.has_world(&world)).then_some(())) => replaced?,
        }
    };
    if shot.cursor {
        let at = page.with(|tab| tab.mouse.at).unwrap_or_default();
        let tip = Point { x: (view.x + at.x - area.x) * scale, y: (view.y + at.y - area.y) * scale };
        data = page.read("withPointer", json!([data, mime_type, shot.quality, tip])).await?;
    }
    let picture = Picture { data, mime_type, width: width as u32, height: height as u32 };
    Done::new(format!("Took a picture of {width}×{height}")).with(picture)
}

pub(super) async fn pdf(page: &Page<'_>, pdf: &Pdf) -> Outcome {
    let print = PrintToPdfParams::builder().landscape(pdf.landscape).print_background(true).prefer_css_page_size(true);
    Done::new("Printed the page").with(page.ask::<File>(print.build()).await?)
}
