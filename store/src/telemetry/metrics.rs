//! The page that Prometheus scrapes. A label is always `&'static str`, so no caller can add a series.

use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
    },
    registry::{Metric, Registry},
};

use super::Health;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const SECONDS: [f64; 15] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 120.];

/// Names and values.
pub type Labels<const N: usize> = [(&'static str, &'static str); N];
pub type Count = Counter;
pub type Counts<const N: usize> = Family<Labels<N>, Counter>;
pub type Time = Histogram;
pub type Times<const N: usize> = Family<Labels<N>, Histogram>;

pub fn time() -> Time {
    Histogram::new(SECONDS)
}

pub fn times<const N: usize>() -> Times<N> {
    Family::new_with_constructor(time)
}

/// One scrape's metrics. Names get `drover_` in front, and a counter's `_total` behind.
pub struct Page(Registry);

impl Page {
    /// Begins with what both roles show.
    pub fn new(role: &'static str, health: Health) -> Self {
        let mut page = Self(Registry::with_prefix("drover"));
        let build = [("role", role), ("version", env!("CARGO_PKG_VERSION"))];
        page.gauges("build_info", "The role and release of this process", [(build, 1)]);
        let servers = [("nats", health.nats), ("redis", health.redis), ("store", health.store)];
        let servers = servers.map(|(name, up)| ([("server", name)], up.into()));
        page.gauges("server_up", "Whether the server answers this process", servers);
        page
    }

    pub fn add(&mut self, name: &str, help: &str, metric: &(impl Metric + Clone)) {
        self.0.register(name, help, metric.clone());
    }

    pub fn gauge(&mut self, name: &str, help: &str, value: impl Into<f64>) {
        self.0.register(name, help, ConstGauge::new(value.into()));
    }

    pub fn gauges<const N: usize>(&mut self, name: &str, help: &str, all: impl IntoIterator<Item = (Labels<N>, i64)>) {
        let family = Family::<Labels<N>, Gauge>::default();
        for (labels, value) in all {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    pub fn text(&self) -> String {
        let mut page = String::new();
        text::encode(&mut page, &self.0).expect("a string takes any text");
        page
    }
}
