//! Fleets, servers and sites for the tests.
