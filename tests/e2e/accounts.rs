//! Logging in and out, bound folders, and the way from the service to a backend.

use std::fs;

use confab_testkit::{Backend, Fault, Gateway, Ran, Sandbox, claude::Session, wait_for};
use serde_json::Value;

const WORK: [&str; 4] = ["--provider", "claude-code", "--config-dir", "~/my work"];
const PENDING: Fault = Fault::Refuse(400, "authorization_pending");

fn config(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&fs::read(&sandbox.paths.config).unwrap_or(b"{}".into())).unwrap()
}

fn is_logged_in(sandbox: &Sandbox) -> bool {
    config(sandbox)["api_key"].as_str().is_some_and(|key| !key.is_empty())
}

fn login_at(sandbox: &Sandbox, url: &str, backend: &Backend) -> Ran {
    sandbox.ctl(&["login", "--backend-url", url, "--api-key", &backend.key()])
}

fn bind_work(sandbox: &Sandbox) -> Backend {
    let backend = Backend::start();
    let (url, key) = (backend.url(), backend.key());
    sandbox.ctl(&[&["setup", "--backend-url", &url, "--api-key", &key][..], &WORK].concat()).ok();
    backend
}

/// Runs a turn of a new session in this agent folder, and returns its lines.
fn turn(sandbox: &Sandbox, id: &str, folder: &str) -> Vec<String> {
    let session = Session::at(sandbox, id, folder, &sandbox.home.join("shop"));
    let lines = session.write_prompts(2);
    session.hook("stop");
    lines
}

fn key_names(backend: &Backend) -> Vec<Value> {
    let state = backend.state();
    let requests = state.requests.iter().filter(|request| request.path.ends_with("/device/code"));
    requests.map(|request| request.body["key_name"].clone()).collect()
}

#[test]
fn a_device_login_waits_through_a_rate_limit_and_a_server_error() {
    let (sandbox, backend) = (Sandbox::new(), Backend::start());
    let limited = Fault::Plain(429, "Rate limit exceeded");
    for fault in [PENDING, limited, Fault::Refuse(500, "server_error")] {
        backend.fail("/device/token", 1, fault);
    }
    let login = sandbox.ctl(&["login", "--backend-url", &format!("{}/", backend.url())]);
    assert!(login.stderr.contains("/auth/device?code=WXYZ-2345"), "{login:?}");
    assert!(!format!("{login:?}").contains(&backend.key()));
    assert_eq!(login.ok(), format!("Logged in to {} as dev@example.com.\n", backend.url()));
    backend.wait_lines("first", &turn(&sandbox, "first", ".claude"));
}

#[test]
fn a_refused_device_login_says_why_and_stores_no_key() {
    let (sandbox, backend) = (Sandbox::new(), Backend::start());
    let refusals = [
        (409, "api_key_limit_exceeded", format!("delete some at {}/keys", backend.url())),
        (403, "access_denied", "was denied".into()),
        (400, "expired_token", "expired".into()),
    ];
    for (status, code, advice) in refusals {
        backend.fail("/device/token", 1, Fault::Refuse(status, code));
        let error = sandbox.ctl(&["login", "--backend-url", &backend.url()]).failed();
        assert!(error.contains(&advice), "{error}");
    }
    assert!(!is_logged_in(&sandbox));
}

#[test]
fn a_keys_name_is_the_same_each_time_and_differs_by_home_and_by_folder() {
    let (one, other) = (Sandbox::new(), Sandbox::new());
    let backend = bind_work(&one);
    for (sandbox, flags) in [(&one, &[][..]), (&one, &[]), (&other, &[]), (&one, &WORK)] {
        sandbox.ctl(&[&["login", "--backend-url", &backend.url()], flags].concat()).ok();
    }
    let names = key_names(&backend);
    assert!(names[0] == names[1] && names[0] != names[2] && names[0] != names[3], "{names:?}");
}

#[test]
fn a_wrong_key_leaves_the_stored_one() {
    let (sandbox, backend) = Sandbox::with_backend();
    for (key, cause) in [("hunter2", "not a Confab key"), ("cfb_0123456789abcdefgh", "rejected")] {
        assert!(sandbox.ctl(&["login", "--api-key", key]).failed().contains(cause));
    }
    assert_eq!(config(&sandbox)["api_key"], backend.key());
}

#[test]
fn plain_http_to_another_machine_needs_a_flag() {
    let (mut sandbox, backend) = (Sandbox::new(), Backend::start());
    // The stand-in answers a proxy's requests too.
    sandbox.variables.push(("http_proxy".into(), backend.url()));
    assert!(login_at(&sandbox, "http://confab.test", &backend).failed().contains("--allow-http"));
    assert_eq!(backend.requests_to(""), 0);

    let login = ["login", "--backend-url", "http://confab.test", "--allow-http"];
    sandbox.ctl(&[&login[..], &["--api-key", &backend.key()]].concat()).ok();
    backend.wait_lines("plain", &turn(&sandbox, "plain", ".claude"));
}

#[test]
fn a_redirect_takes_the_key_nowhere() {
    let (sandbox, backend, elsewhere) = (Sandbox::new(), Backend::start(), Backend::start());
    backend.fail("", 1, Fault::Redirect(format!("{}/api/v1/auth/validate", elsewhere.url())));
    assert!(login_at(&sandbox, &backend.url(), &backend).failed().contains("URL may be wrong"));
    assert_eq!(elsewhere.requests_to(""), 0);
}

#[test]
fn a_companys_certificate_is_trusted_only_once_its_ca_is_named() {
    let (mut sandbox, backend) = (Sandbox::new(), Backend::start());
    let gateway = Gateway::start(&sandbox, &backend);
    let url = format!("https://{}", gateway.address);
    let error = login_at(&sandbox, &url, &backend).failed();
    assert!(error.contains("SSL_CERT_FILE"), "{error}");
    assert_eq!(backend.requests_to(""), 0);

    sandbox.variables.push(("SSL_CERT_FILE".into(), gateway.ca_file.display().to_string()));
    login_at(&sandbox, &url, &backend).ok();
    backend.wait_lines("secure", &turn(&sandbox, "secure", ".claude"));
}

#[test]
fn the_service_uses_the_proxy_of_the_shell_that_logged_in() {
    let (mut sandbox, backend) = (Sandbox::new(), Backend::start());
    let gateway = Gateway::start(&sandbox, &backend);
    sandbox.variables = vec![
        ("HTTPS_PROXY".into(), format!("http://me:pass@{}", gateway.address)),
        ("NODE_EXTRA_CA_CERTS".into(), gateway.ca_file.display().to_string()),
    ];
    login_at(&sandbox, "https://confab.test", &backend).ok();

    sandbox.variables.clear();
    sandbox.ctl(&["service", "restart"]).ok();
    backend.wait_lines("proxied", &turn(&sandbox, "proxied", ".claude"));
    let tunnel = gateway.tunnels().pop().unwrap();
    assert!(tunnel.starts_with("CONNECT confab.test:443") && tunnel.contains("Basic bWU6cGFzcw=="));
}

#[test]
fn a_revoked_key_is_renewed_in_its_own_place_without_a_restart() {
    let (sandbox, personal) = Sandbox::with_backend();
    let (work, service) = (bind_work(&sandbox), sandbox.service_pid());
    work.state().key.push('2');
    let lines = turn(&sandbox, "waiting", "my work");
    let remedy = wait_for("status names the remedy", || {
        let problems = sandbox.ctl_json(&["status"])["problems"].to_string();
        problems.contains("rejected").then_some(problems)
    });
    sandbox.follow(&remedy).ok();
    work.wait_lines("waiting", &lines);
    assert_eq!(config(&sandbox)["backend_url"], personal.url());
    assert_eq!(sandbox.service_pid(), service);
    assert!(sandbox.ctl(&["login", "--renew"]).failed().contains("no stored key is rejected"));
}

#[test]
fn a_bound_folder_logs_out_and_in_by_the_printed_commands() {
    let (sandbox, personal) = Sandbox::with_backend();
    let work = bind_work(&sandbox);
    let still_in = sandbox.ctl(&["logout"]).ok();
    sandbox.login(&personal);
    sandbox.follow(&still_in).ok();

    let lines = turn(&sandbox, "held", "my work");
    personal.wait_lines("personal", &turn(&sandbox, "personal", ".claude"));
    let refusal = sandbox.ctl(&["save", "held"]).failed();
    assert_eq!(work.requests_to("/sync/"), 0);
    sandbox.follow(&refusal).ok();
    sandbox.follow(&sandbox.ctl_json(&["status"])["problems"].to_string()).ok();
    assert_eq!(work.lines("held"), lines);
    assert_eq!(config(&sandbox)["backend_url"], personal.url());
    assert!(personal.session("held").is_none());
}

#[test]
fn a_missing_binding_is_an_error_with_the_setup_command() {
    let (sandbox, personal) = Sandbox::with_backend();
    let session = Session::at(&sandbox, "unbound", "my work", &sandbox.home);
    let lines = session.write_prompts(2);
    let mut errors = Vec::new();
    for command in [&["save", "unbound"][..], &["retro", "theirs"], &["login"], &["logout"]] {
        errors.push(sandbox.ctl(&[command, &WORK].concat()).failed());
        assert!(errors.last().unwrap().contains("`confabctl setup --provider"), "{errors:#?}");
    }
    assert_eq!(personal.requests_to("/api/v1/s"), 0);

    let work = Backend::start();
    sandbox.follow(&errors[0].replace("URL", &work.url())).ok();
    sandbox.ctl(&[&["save", "unbound"][..], &WORK].concat()).ok();
    assert_eq!(work.lines("unbound"), lines);
    Session::new(&sandbox, "unbound").write_prompts(1);
    sandbox
        .ctl(&["save", "unbound", "--provider", "claude-code", "--config-dir", "~/.claude"])
        .ok();
    assert_eq!((personal.lines("unbound").len(), work.lines("unbound")), (1, lines));
}

#[test]
fn the_go_clients_hook_commands_do_what_the_shim_does() {
    let (sandbox, backend) = Sandbox::with_backend();
    assert!(sandbox.ctl(&["hook"]).ok().contains("Usage"));
    for (id, start, end) in [
        ("hook", ["hook", "session-start"], ["hook", "session-end"]),
        ("sync", ["sync", "start"], ["sync", "stop"]),
    ] {
        let session = Session::new(&sandbox, id);
        let (lines, payload) = (session.write_prompts(2), session.payload().to_string());
        let run = |words| Ran::of(sandbox.program("confabctl").args(words), payload.as_bytes());
        run(start).ok();
        backend.wait_lines(id, &lines);
        assert_eq!(run(end).ok(), sandbox.hook("claude-code", "session-end", &Value::Null));
        wait_for("the end is sent", || backend.session(id).unwrap().events.pop());
    }
}
