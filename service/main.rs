//! `confabd`: the per-user service.

fn main() -> std::process::ExitCode {
    confab_service::main()
}
