//! Actions, as JSON in and JSON out, on real pages in a real Chrome.

#![allow(clippy::unwrap_used)]

/// Makes a test of each function, with a session of its own on the headless shell, and `all`, which runs them in turn.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {
        mod on_the_shell {
            $(#[tokio::test]
            async fn $name() {
                super::$name(&crate::rig::Rig::start().await).await;
            })*
        }

        pub async fn all(rig: &crate::rig::Rig) {
            $(eprintln!("{}", stringify!($name));
            rig.reset().await;
            Box::pin($name(rig)).await;)*
        }
    };
}

mod apps;
mod click;
mod content;
mod events;
mod files;
mod forms;
mod frames;
mod hangs;
mod input;
mod limits;
mod navigation;
mod pictures;
mod rig;
mod selectors;
mod settings;
mod site;
mod tabs;

mod on_full_chromium {
    use serde_json::json;

    use crate::rig::Rig;

    async fn start() -> Rig {
        // Full Chromium asks for Google's hosts by itself.
        Rig::with(json!({"engine": "chrome", "allowedDomains": ["127.0.0.1", "localhost"]})).await
    }

    #[tokio::test]
    async fn input_reaches_pages_and_frames() {
        let rig = start().await;
        crate::click::all(&rig).await;
        crate::forms::all(&rig).await;
        crate::input::all(&rig).await;
        crate::frames::all(&rig).await;
        crate::selectors::all(&rig).await;
    }

    #[tokio::test]
    async fn pages_are_opened_read_and_saved() {
        let rig = start().await;
        crate::navigation::all(&rig).await;
        crate::content::all(&rig).await;
        crate::pictures::all(&rig).await;
        crate::files::all(&rig).await;
        crate::tabs::all(&rig).await;
    }
}
