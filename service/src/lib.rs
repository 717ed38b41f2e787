//! The per-user Confab service.
