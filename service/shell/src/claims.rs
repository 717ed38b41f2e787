//! Reads a tool event for commits and pull requests. The shim does this too while the service is
//! down, so it runs nothing and reads no more than the end of a reflog.

use std::path::{Path, PathBuf};

use confab_proto::{
    Environment, Repository,
    hook::{Checkout, Claims, Event, Payload, PullRequest, ToolCall},
};

use crate::{Action, Call, calls};

/// Of each kind, in one tool call.
const MAX_CLAIMS: usize = 100;

/// Whether the user has turned links off for this agent.
pub fn links_are_off(environment: &Environment) -> bool {
    environment.get("CONFAB_DISABLE_LINK_FROM_GITHUB").is_some()
}

/// Whether this is the GitHub MCP server's tool, under any agent's prefix.
pub fn opens_pull_request(tool: &ToolCall<'_>) -> bool {
    tool.name.ends_with("create_pull_request")
}

/// `None` for nearly every event.
pub fn of(
    event: Event,
    payload: &Payload<'_>,
    environment: &Environment,
    home: &Path,
) -> Option<Claims> {
    let is_tool_event = matches!(event, Event::PreToolUse | Event::PostToolUse);
    let tool = payload.tool().filter(|_| is_tool_event && !links_are_off(environment))?;
    let mut claims = Claims::default();
    if opens_pull_request(&tool) {
        claims.pull_requests.extend(opened_by_tool(&tool, payload.cwd()?));
    } else {
        let calls = Some(calls(&tool.shell_command()?)).filter(|calls| !calls.is_empty())?;
        let start = payload.cwd()?.join(tool.shell_dir().unwrap_or_default());
        let dir = |call: &Call| {
            let dir = call.dir.as_deref()?;
            Some(dir.strip_prefix("~").map_or_else(|_| start.join(dir), |rest| home.join(rest)))
        };
        let output = tool.output_text();
        let mut urls = opened_by_gh(&output);
        for call in calls.iter().rev().take(MAX_CLAIMS) {
            match &call.action {
                Action::Commit { announced } => {
                    dir(call)
                        .into_iter()
                        .for_each(|dir| add_checkout(&mut claims, dir, *announced));
                    // The folder may be unknown, or the agent may report the one that `cd` led to.
                    add_checkout(&mut claims, start.clone(), true);
                }
                Action::PullRequest { repository } => {
                    let is_in =
                        |url: &&str| repository.as_ref().is_none_or(|name| names(name, url));
                    let url = urls.iter().rposition(is_in).map(|index| urls.remove(index));
                    claims.pull_requests.extend(url.map(|url| PullRequest {
                        url: url.into(),
                        dir: dir(call).filter(|dir| dir.is_dir()).unwrap_or_else(|| start.clone()),
                        is_named: repository.is_some(),
                    }));
                }
            }
        }
        claims.printed_commits =
            output.lines().filter_map(printed_commit).take(MAX_CLAIMS).collect();
    }
    let call_id = tool.id.filter(|id| confab_proto::hook::is_plain_id(id));
    (claims != Claims::default()).then_some(Claims { call_id, ..claims })
}

fn add_checkout(claims: &mut Claims, dir: PathBuf, needs_printing: bool) {
    match claims.checkouts.iter_mut().find(|known| known.dir == dir) {
        Some(known) => known.needs_printing &= needs_printing,
        None => {
            let mark = Repository::around(&dir).and_then(|repository| repository.last_head_move());
            claims.checkouts.push(Checkout { dir, mark, needs_printing });
        }
    }
}

/// Gemini CLI labels the first line of output.
fn unlabelled(line: &str) -> &str {
    line.strip_prefix("Output: ").unwrap_or(line).trim()
}

fn printed_commit(line: &str) -> Option<String> {
    let (_, id) = unlabelled(line).strip_prefix('[')?.split_once("] ")?.0.rsplit_once(' ')?;
    ((4..=64).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_hexdigit())).then(|| id.into())
}

/// gh prints a new pull request's URL on a line of its own, and an old one's after a complaint.
fn opened_by_gh(output: &str) -> Vec<&str> {
    let (mut opened, mut old, mut previous) = (Vec::new(), Vec::new(), "");
    for line in output.lines().map(unlabelled) {
        if pull_request_repository(line).is_some() && opened.len() + old.len() < MAX_CLAIMS {
            if previous.ends_with("already exists:") { &mut old } else { &mut opened }.push(line);
        }
        previous = line;
    }
    opened.retain(|url| !old.contains(url));
    opened
}

/// The tool answers with the new pull request as JSON, or with a sentence that has its URL.
fn opened_by_tool(tool: &ToolCall<'_>, dir: PathBuf) -> Option<PullRequest> {
    let repository = format!("{}/{}", tool.argument(&["owner"])?, tool.argument(&["repo"])?);
    let text = tool.output_text();
    let url = match Payload::parse(&text)
        .or_else(|| Payload::parse(tool.output?.get()).filter(|_| text.is_empty()))
    {
        Some(object) => object.text(&["html_url", "url"])?,
        None if ["already exists", "failed"].iter().any(|word| text.contains(word)) => return None,
        None => text.split_whitespace().find(|word| names(&repository, word))?.into(),
    };
    names(&repository, &url).then_some(PullRequest { url, dir, is_named: true })
}

/// Whether `repository`, in any form that `--repo` takes, is the pull request's.
fn names(repository: &str, url: &str) -> bool {
    let mut parts = repository.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    pull_request_repository(url).is_some_and(|(owner, name)| {
        [name, owner].iter().all(|part| parts.next().is_some_and(|p| p.eq_ignore_ascii_case(part)))
    })
}

/// The owner and the name in `https://<host>/<owner>/<name>/pull/<number>`.
pub fn pull_request_repository(url: &str) -> Option<(&str, &str)> {
    let parts: Vec<_> = url.strip_prefix("https://")?.splitn(6, '/').collect();
    let [_, owner, name, "pull", number] = parts[..] else { return None };
    (parts.iter().all(|part| is_plain_name(part)) && number.parse::<u32>().is_ok())
        .then_some((owner, name))
}

/// Whether this could be the name of a host, an owner or a repository.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"-_.".contains(&b);
    (1..=100).contains(&name.len()) && name.bytes().all(is_plain)
}
