//! Input that is meant to hurt: known cases, and a seeded mutation loop that looks for more.

use std::{
    panic,
    process::{Command, Stdio},
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use confab_shell::{MAX_COMMAND_BYTES, add_links, calls};

use crate::link;

const SEEDS: [&str; 10] = [
    "git add . && git commit -m 'é x' -- f | tail -1",
    "git commit -m \"$(cat <<'EOF'\nIt's (a) \"b\"\nEOF\n)\" && git push",
    "cat <<-EOF | gh pr create -F -\n\tbody\n\tEOF\necho git commit",
    "(cd a; git -C b commit --amend) || gh pr create --body=\"it's ${x:-y}\"",
    "if x; then git commit -F - <<A; fi\nmessage\nA",
    "case a in a) git commit -am x;; esac # git commit -m y",
    "for a in 1 2; do u=$(gh pr create -t \"`b`\" -b $'a\\'b'); done",
    "a[1]=b c=(d e); A=1 git commit \\\n -m \"$((1 + 2))\" 2>&1",
    "[[ a =~ (b|c) ]] && { sh -c 'git commit -m x'; git commit -m y <<< z; }",
    "echo 'git commit -m x' \"gh pr create -b y\"; git commit -m z",
];

const PIECES: &str = "$(|${|$[|$((|(|)|((|))|{ | }|[|]|[[ | ]]|<<|<<-|<<<|<<''|<<A|\nA\n|\nEOF\n|<(|\
    '|\"|`|\\|\\\n|$'|$|#| #|\n|\t| |;|;;|&|&&|!|=|*|@(|~|é|99999999999>|a[|case a in a) | esac|\
    if a; then |; fi|coproc |function |f() | -- | -m |git commit -m x|gh pr create -b y";

fn mutant(random: &mut fastrand::Rng) -> String {
    let pieces: Vec<_> = PIECES.split('|').chain(["|"]).chain(SEEDS).collect();
    let mut text = random.choice(SEEDS).unwrap().to_owned();
    for _ in 0..random.usize(1..6) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(at + random.usize(..12));
        let piece = *random.choice(&pieces).unwrap();
        match random.u8(..32) {
            0 => text.insert_str(at, &piece.repeat(random.usize(..4000))),
            1 | 2 => text.insert_str(at, &piece.repeat(random.usize(..50))),
            3 | 4 => text.insert_str(at, &text[at..end].repeat(random.usize(..50))),
            5..12 => text.replace_range(at..end, ""),
            _ => text.insert_str(at, piece),
        }
    }
    text
}

/// Reads lines on a small stack, and fails on one that runs away or whose calls a rewrite changes.
fn reader() -> impl Fn(&str) -> Option<String> {
    let (lines, inbox) = mpsc::channel::<String>();
    let (outbox, results) = mpsc::channel();
    let read = move || {
        for line in inbox {
            let rewritten = add_links(&line, &link()).map(|rewrite| rewrite.command);
            let after = rewritten.as_deref().map(calls).filter(|calls| !calls.is_empty());
            assert!(after.is_none_or(|after| after == calls(&line)));
            outbox.send(rewritten).unwrap();
        }
    };
    thread::Builder::new().stack_size(1 << 20).spawn(read).unwrap();
    move |line| {
        lines.send(line.into()).unwrap();
        results.recv_timeout(Duration::from_secs(30)).unwrap_or_else(|e| panic!("{e}: {line:?}"))
    }
}

#[test]
fn input_that_would_hang_or_crash_the_parser_is_left_alone() {
    let read = reader();
    for tail in [
        "$(".repeat(20_000),
        "${".repeat(20_000),
        "( ".repeat(200),
        "{ ".repeat(1000),
        "cat <(".repeat(100),
        "case a in a) ".repeat(100),
        "coproc ".repeat(1000),
        format!("[[ {}", "! ".repeat(1000)),
        format!("a{}=", "[a".repeat(100)),
        format!("cat <<A {}\nA", "a;".repeat(30_000)),
        format!("echo {}", "x".repeat(MAX_COMMAND_BYTES)),
        "cat <<'' ".into(),
        "echo $(cat <<  A".into(),
        "echo 99999999999>x".into(),
    ] {
        assert_eq!(read(&format!("git commit -m x; {tail}")), None, "{tail:.40}");
    }
}

#[test]
fn mutated_lines_are_read_or_left_alone() {
    let (read, mut random) = (reader(), fastrand::Rng::with_seed(1));
    let rewritten = (0..1500).filter_map(|_| read(&mutant(&mut random))).count();
    assert!(rewritten > 100, "only {rewritten} lines reached a rewrite");
}

/// What a line prints and passes to programs, in a restricted bash that can find none. A trailer
/// that reaches `git` as two whole arguments is left out.
fn trace(line: &str) -> String {
    let prelude = r#"PATH=/nowhere; exec 3>&1
        cat() { while IFS= read -r l; do printf '%s\n' "$l"; done; }
        command_not_found_handle() {
            local all=$(printf '<%s>' "$@") trailer="<--trailer><$TRAILER>"
            [[ ${1##*/} == git ]] && all=${all/"$trailer"}
            printf '%s\n' "$all$(cat)" >&3
        }
        set -r"#;
    let mut bash = Command::new("timeout");
    bash.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("TRAILER", link().trailer());
    bash.args(["60", "bash", "-c", &format!("{prelude}\neval \"$LINE\"")])
        .env("LINE", line)
        .stdin(Stdio::null());
    let printed = String::from_utf8_lossy(&bash.output().unwrap().stdout).into_owned();
    // A body may lose line ends to `$(…)`, and the commands of a pipeline print in any order.
    let mut bytes = printed.replace(&link().body_line(), "").replace('\n', "").into_bytes();
    bytes.sort_unstable();
    String::from_utf8_lossy(&bytes).into()
}

#[test]
fn bash_sees_nothing_new_in_a_rewritten_seed_but_the_link() {
    for seed in SEEDS {
        assert_eq!(trace(&add_links(seed, &link()).unwrap().command), trace(seed), "{seed}");
    }
    let misplaced = format!("git commit -m x | tail --trailer '{}'", link().trailer());
    assert_ne!(trace(&misplaced), trace("git commit -m x | tail"));
}

/// `FUZZ_SEED=7 FUZZ_SECONDS=600 cargo test -p confab-shell -- --ignored --nocapture`
#[test]
#[ignore = "runs for ten minutes"]
fn fuzz_against_bash() {
    static PANICS: AtomicUsize = AtomicUsize::new(0);
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let (read, mut random) = (reader(), fastrand::Rng::with_seed(setting("FUZZ_SEED", 2)));
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        report(info);
    }));
    let (start, mut lines, mut compared, mut faults) = (Instant::now(), 0, 0, 0);
    while start.elapsed().as_secs() < setting("FUZZ_SECONDS", 600) {
        let line = mutant(&mut random);
        lines += 1;
        let rewritten = read(&line).filter(|_| lines % 3 == 0 && line.len() < 400);
        // The line must not start what outlives it, nor print what differs between two runs.
        let is_tame = !["coproc", "f()", "function", "$$", "$!"].iter().any(|w| line.contains(w));
        let differs = rewritten.filter(|_| is_tame).is_some_and(|rewritten| {
            compared += 1;
            trace(&rewritten) != trace(&line)
        });
        if differs || PANICS.swap(0, Ordering::Relaxed) > 0 {
            faults += 1;
            println!("{}: {line:.400?}", if differs { "bash disagrees" } else { "caught a panic" });
        }
    }
    println!("{lines} lines, {compared} of them run in bash");
    assert_eq!(faults, 0);
}
