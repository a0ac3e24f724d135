//! The blob store: S3 or a directory.
