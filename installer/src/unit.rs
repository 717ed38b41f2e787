//! The systemd unit and the launchd plist.
//!
//! Both start the service at login and after a failure, but not after a clean stop. Neither lowers
//! its priority: hooks wait on it, so it lowers that of its own bulk threads.

use anyhow::ensure;
use confab_proto::Paths;
use plist::{Dictionary, Value};

/// Pairs of a name and a value.
pub type Variables = Vec<(&'static str, String)>;

pub fn systemd(program: &str, variables: &Variables) -> anyhow::Result<String> {
    // systemd refuses these in a program's name, but not in an argument.
    let start = if program.contains(['\'', '"', '\\', '$']) {
        format!(r#"/bin/sh -c 'exec "$$0"' {}"#, quote(&program.replace('$', "$$"))?)
    } else {
        quote(program)?
    };
    let mut environment = String::new();
    for (name, value) in variables {
        environment += &format!("Environment={}\n", quote(&format!("{name}={value}"))?);
    }
    Ok(format!(
        "# Written by confabctl. `confabctl service uninstall` removes it.\n\
         [Unit]\n\
         Description=Confab, which captures the sessions of coding agents\n\
         StartLimitIntervalSec=60\n\
         StartLimitBurst=10\n\
         \n\
         [Service]\n\
         ExecStart={start}\n\
         {environment}\
         Restart=on-failure\n\
         RestartSec=2\n\
         \n\
         [Install]\n\
         WantedBy=default.target\n"
    ))
}

fn quote(text: &str) -> anyhow::Result<String> {
    ensure!(!text.contains(char::is_control), "{text:?} has a control character; rename it");
    Ok(format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%")))
}

pub fn launchd(program: &str, variables: &Variables) -> anyhow::Result<String> {
    let environment = variables.iter().map(|(name, value)| (*name, value.as_str()));
    let job = Dictionary::from_iter([
        ("Label", Value::from(Paths::SERVICE_NAME)),
        ("ProgramArguments", vec![Value::from(program)].into()),
        ("EnvironmentVariables", Dictionary::from_iter(environment).into()),
        ("RunAtLoad", true.into()),
        ("KeepAlive", Dictionary::from_iter([("SuccessfulExit", false)]).into()),
        // Any other type has its CPU and I/O throttled.
        ("ProcessType", "Interactive".into()),
    ]);
    let mut text = Vec::new();
    Value::from(job).to_writer_xml(&mut text)?;
    Ok(String::from_utf8(text)? + "\n")
}
