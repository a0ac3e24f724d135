//! Encryption and signatures.
