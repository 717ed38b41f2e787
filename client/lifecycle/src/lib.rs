//! Loads and runs the user's own hooks.
