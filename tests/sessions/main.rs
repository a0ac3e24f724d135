//! Sessions and their commands, through both doors.

mod bad_input;
mod doors;
mod expiry;
mod lifecycle;
mod overload;
mod settings;
