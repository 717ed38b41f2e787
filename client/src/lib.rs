//! The typed client of the Confab service, and the hook shim.
