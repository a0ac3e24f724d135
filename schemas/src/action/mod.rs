//! The actions of a batch, and their results.

mod input;
mod model;
mod page;
mod pointer;
mod result;
mod step;
mod tabs;
mod text;

pub use input::*;
pub use model::*;
pub use page::*;
pub use pointer::*;
pub use result::*;
pub use step::*;
pub use tabs::*;
pub use text::TypedText;

/// Why an action's fields do not fit together.
pub type Refusal = &'static str;

/// The longest time that any field of an action may name: one day.
const MAX_MS: u64 = 86_400_000;

/// The rules that an action's types cannot state.
trait Validate {
    fn validate(&self) -> Result<(), Refusal> {
        Ok(())
    }
}

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}

fn within<T: PartialOrd>(
    value: Option<T>,
    range: std::ops::RangeInclusive<T>,
    refusal: Refusal,
) -> Result<(), Refusal> {
    require(value.is_none_or(|value| range.contains(&value)), refusal)
}

/// Declares the fields of actions: camelCase on the wire, and strict.
macro_rules! fields {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $item
    )*};
}
use fields;

/// Declares the closed sets of words that fields take. The first word is the default.
macro_rules! words {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "lowercase")]
        $item
    )*};
}
use words;

#[cfg(test)]
mod tests;
