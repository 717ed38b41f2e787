//! `confabctl`: the command line.

fn main() -> std::process::ExitCode {
    confab_ctl::main()
}
