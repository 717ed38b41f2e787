//! Confab's changes to other programs' files.
