use crate::support::{Ran, fahao, run};

/// The flags of every command that calls a node. `a|b` stands for each of the values.
const REMOTE: &str = "--server=127.0.0.1:1 --token=t --tls-ca=f --tls-client-cert=f --tls-client-key=f";
const LAYOUT: &str = "--layout=twitter --epoch=0 --tick=10ms --json";
const TAGS: &str = "--tag=t --skip=t --take-over --margin=1 --table=t --apply";
const WORKERS: &str = "--name=n --count=1 --label=l --layout=twitter --epoch=0 --tick=10ms --table=t --apply";

const SERVE: &str = "--config=f --store=memory:// --data-dir=d --threads=1 --drain-delay=5s --log-format=text|json \
    --check --http=127.0.0.1:1 --resp=127.0.0.1:1 --grpc=127.0.0.1:1 --advertise=localhost --worker=1 \
    --offline-start --offline-start=true|false --trust-store --trust-store=true|false --auto-recover-margin=1 \
    --admin-token=t --allow-anonymous --allow-anonymous=true|false --tls-cert=f --tls-key=f --tls-client-ca=f";

const CREATE: &str = "-f=f --file=f --json --kind=snowflake|sequence|uuid|ulid --version=7|4 --outage-budget=1m \
    --idempotency-ttl=1h --layout=twitter --epoch=0 --tick=10ms --workers=1-3 --max-workers=2 --max-drift=1s \
    --order=trend|strict|dense --lease=2s --start=1 --increment=2 --reset=never|daily|monthly|yearly \
    --redis-keys=k:* --source-type=leaf|tinyid|ecp-uid|cosid|redis --source-url=mysql://user@localhost/d \
    --source-key=k --source-table=t --max=9 --timezone=UTC --format={n} --scramble --scramble=true|false|tail \
    --scramble-key-file=f";

const BENCH: &str = "--protocol=http|resp|incr|grpc|grpc-stream -c=1 --connections=1 -P=1 --pipeline=1 -n=1 \
    --count=1 -s=1 --seconds=1 --calls=1 --rate=1 --keys=1 --key-prefix=k --field=gene=1 --json";

/// Each command with its arguments, and its flags.
const COMMANDS: &[(&str, &[&str])] = &[
    ("", &["-h -V --version"]),
    ("serve", &[SERVE]),
    ("next name", &[REMOTE, "-n=1 --count=1 --key=k --field=gene=1|gene.key=1 --idempotency-key=k"]),
    ("decode name 1 2", &[REMOTE, LAYOUT]),
    ("explain name", &[REMOTE, LAYOUT]),
    ("range name", &[REMOTE, LAYOUT, "--from=2024-01-01 --to=2024-01-02T00:00:00Z"]),
    ("compose name", &[REMOTE, LAYOUT, "--time=1700000000000 --field=gene=1"]),
    ("verify a b", &["--strict --memory=64"]),
    ("create name", &[REMOTE, CREATE]),
    ("list", &[REMOTE, "--json"]),
    ("show name", &[REMOTE, "--json"]),
    ("advance name", &[REMOTE, "--above=1 --key=k -f=f --file=f"]),
    ("delete name", &[REMOTE]),
    ("status", &[REMOTE, "--json"]),
    ("detach name", &[REMOTE]),
    ("recover", &[REMOTE, "--margin=1 --config=f --store=memory:// --data-dir=d"]),
    ("bench name", &[REMOTE, BENCH]),
    ("completions bash|elvish|fish|powershell|zsh", &[]),
    ("import leaf|tinyid|ecp-uid|cosid", &[REMOTE, TAGS, "--url=u"]),
    ("import leaf-properties file", &[REMOTE, TAGS, WORKERS]),
    ("import redis", &[REMOTE, "--url=u --pattern=k:* --name=n --margin=1 --fence --apply"]),
    (
        "import auto-increment",
        &[REMOTE, "--url=u --table=t --name=n --margin=1 --offset=1 --increment=1 --apply"],
    ),
    ("import sequence", &[REMOTE, "--url=u --sequence=s --name=n --margin=1 --apply"]),
    ("import workers leaf|ecp-uid|uid-generator|vesta", &[REMOTE, WORKERS, "--url=u --leaf-name=n"]),
    ("import baidu-ids", &[REMOTE, "--oldest=1 --newest=2 --name=n --apply"]),
];

/// The variables of a command, without their `FAHAO_`.
const VARIABLES: &[(&str, &str)] = &[
    (
        "serve",
        "CONFIG STORE DATA_DIR THREADS DRAIN_DELAY LOG_FORMAT HTTP RESP GRPC ADVERTISE WORKER OFFLINE_START \
         TRUST_STORE AUTO_RECOVER_MARGIN ADMIN_TOKEN ALLOW_ANONYMOUS TLS_CERT TLS_KEY TLS_CLIENT_CA",
    ),
    ("next", "SERVER TOKEN TLS_CA TLS_CLIENT_CERT TLS_CLIENT_KEY"),
    ("bench", "TOKEN TLS_CA TLS_CLIENT_CERT TLS_CLIENT_KEY"),
    ("import leaf", "IMPORT_URL"),
];

/// `--kind=a|b` gives `--kind=a` and `--kind=b`, and `import a|b` likewise.
fn spellings(pattern: &str) -> Vec<String> {
    let first = pattern.split('|').next().unwrap();
    let (start, choices) = pattern.split_at(first.find('=').or(first.rfind(' ')).map_or(0, |at| at + 1));
    choices.split('|').map(|choice| format!("{start}{choice}")).collect()
}

/// All that comes before `--help` is parsed, values included, and then nothing is run.
fn help_after(line: &str) -> Ran {
    run(fahao(&[]).args(line.split_whitespace()).arg("--help"))
}

#[test]
fn every_command_and_flag_is_accepted() {
    for (commands, flags) in COMMANDS {
        let flags: Vec<_> = flags.iter().flat_map(|group| group.split(' ')).flat_map(spellings).collect();
        for command in spellings(commands) {
            for flag in flags.iter().map(String::as_str).chain([""]) {
                let ran = help_after(&format!("{command} {flag}"));
                assert_eq!(ran.code, 0, "`fahao {command} {flag}` is no longer accepted: {}", ran.stderr);
            }
        }
    }
}

/// The judge of the test above, shown what was never accepted.
#[test]
fn asking_for_help_hides_no_mistake() {
    for line in
        ["serve --no-such-flag", "create name --kind=other", "list name", "import other", "list --json=1"]
    {
        help_after(line).fails(2, "error");
    }
}

#[test]
fn every_variable_still_stands_for_a_flag() {
    for (command, variables) in VARIABLES {
        let help = help_after(command).ok();
        let words: Vec<_> = help.split(['=', ']', ' ']).collect();
        for variable in variables.split(' ').map(|name| format!("FAHAO_{name}")) {
            assert!(words.contains(&&*variable), "`fahao {command}` no longer reads {variable}");
        }
    }
}
