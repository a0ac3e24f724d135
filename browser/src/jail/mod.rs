//! The jail in which a session's processes run.
