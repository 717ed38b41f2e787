//! The redactor's tests, as one program so that they link once.

mod config;
mod fidelity;
mod labelled;
mod layers;
mod template;

use confab_redact::Redactor;
use serde_json::Value;

fn standard() -> Redactor {
    Redactor::from_config(None).unwrap()
}

fn configured(section: Value) -> Redactor {
    Redactor::from_config(Some(&section)).unwrap()
}
