//! Which addresses Drover may connect to on a user's behalf.
