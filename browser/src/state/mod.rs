//! Capture and restore of a browser's state.
