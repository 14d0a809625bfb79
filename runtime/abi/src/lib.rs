//! The C ABI between Gantry and its device plugins.
