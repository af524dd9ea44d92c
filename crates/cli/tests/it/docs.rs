//! Every command in the manual and in the help is run, against a node with that page's TOML.
//!
//! After `$ command` come the lines that it prints, where `…` stands for anything. The comment
//! `# exits with 1` expects that, and `# yours will differ` lets words that hold a digit vary.

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Node, Ran, fahao, run};

fn shell(node: &Node, line: &str) -> Ran {
    let ports = [("7070", node.http_port), ("7071", node.resp_port)];
    let mut line = line.replace("./target/release/", "").replace("target/release/", "");
    for (usual, port) in ports {
        line = line.replace(&format!(":{usual}"), &format!(":{port}"));
        line = line.replace(&format!("-p {usual}"), &format!("-p {port}"));
    }
    if line.starts_with("curl") || line.starts_with("redis-cli") {
        assert!(ports.iter().any(|(_, port)| line.contains(&port.to_string())), "not for this node: {line}");
        // So that an error from the node is an exit code.
        line = line.replacen("curl", "curl --fail", 1).replacen("redis-cli", "redis-cli -e", 1);
    }
    // The node is running already, and an example may name a store that is not here.
    if !line.contains("--check") {
        line = line.replace("fahao serve", "fahao serve --check=offline");
    }
    let path =
        format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.env_clear().env("PATH", path).env("FAHAO_SERVER", node.url()).current_dir(node.folder());
    run(bash.args(["-o", "pipefail", "-c", &format!("exec 2>&1; {line}")]))
}

fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once('…') {
        None => pattern == text,
        Some((head, tail)) => text.strip_prefix(head).is_some_and(|rest| {
            (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|rest| matches(tail, rest)))
        }),
    }
}

fn shape(text: &str) -> String {
    let vary = |word| if str::contains(word, |c: char| c.is_ascii_digit()) { "9" } else { word };
    text.split_whitespace().map(vary).collect::<Vec<_>>().join(" ")
}

fn read_page(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// Runs a page from top to bottom, and returns its node and how many commands it had.
fn run_page(path: &str) -> (Node, usize) {
    run_text(&read_page(path))
}

fn run_text(page: &str) -> (Node, usize) {
    let page = page.replace("\\\n", " ");
    let blocks: Vec<_> =
        page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    let toml: String =
        blocks.iter().filter(|(language, _)| *language == "toml").map(|(_, text)| *text).collect();
    let node = Node::new().config(&toml).started();
    let mut commands = 0;
    for (language, block) in blocks {
        let steps: Vec<_> = match language {
            "console" => {
                block[2..].split("\n$ ").map(|step| step.split_once('\n').unwrap_or((step, ""))).collect()
            }
            "sh" => block.lines().filter(|line| !line.is_empty()).map(|line| (line, "…")).collect(),
            _ => continue,
        };
        // Building and testing are what this test is part of.
        let is_run =
            |line: &str| !["cargo ", "git ", "docker ", "scripts/", "#"].iter().any(|s| line.starts_with(s));
        for (line, expected) in steps.into_iter().filter(|(line, _)| is_run(line)) {
            let ran = shell(&node, line);
            assert_eq!(ran.code, i32::from(line.ends_with("# exits with 1")), "{line}\n{}", ran.stdout);
            let agrees = match line.ends_with("# yours will differ") {
                true => matches(&shape(expected), &shape(&ran.stdout)),
                false => matches(expected.trim_end(), ran.stdout.trim_end()),
            };
            assert!(agrees, "{line} printed\n{}\nnot\n{expected}", ran.stdout);
            commands += 1;
        }
    }
    (node, commands)
}

#[test]
fn the_command_line_page_is_true() {
    assert!(run_page("docs/cli.md").1 >= 20);
}

#[test]
#[ignore = "needs curl and redis-tools"]
fn the_readme_commands_work() {
    assert!(run_page("README.md").1 >= 5);
    assert!(run_page("README.zh-CN.md").1 >= 5);
}

#[test]
#[ignore = "needs curl and mariadb-server"]
fn the_walk_to_three_nodes_works_in_both_languages() {
    let database = fahao_testkit::StoreServer::start(fahao_testkit::StoreKind::MySql);
    for (table, path) in [("en", "docs/getting-started.md"), ("zh", "docs/zh/getting-started.md")] {
        let url = format!("{}?table={table}", database.url());
        let (mut node, commands) = run_text(&read_page(path).replace("mysql://fahao:password@db/ids", &url));
        assert!(commands >= 8);
        node.stop();
        assert_eq!(node.store(url).started().http().ids("invoice", 1), ["INV-000002"]);
    }
}

#[test]
fn the_chinese_pages_work_and_import_as_the_english_ones_do() {
    for page in ["choosing-an-id", "spring-boot", "failover"] {
        assert!(run_page(&format!("docs/zh/{page}.md")).1 >= 1);
    }
    let english = read_page("docs/migrate/leaf.md") + &read_page("docs/migrate/counters.md");
    let chinese = read_page("docs/zh/migrating.md");
    let imports: Vec<_> =
        chinese.split(['\n', '`']).map(str::trim).filter(|line| line.starts_with("fahao import ")).collect();
    assert!(imports.len() >= 5);
    for line in imports {
        assert!(english.contains(line), "{line}");
    }
}

#[test]
fn the_recipes_are_true_and_each_issues_what_it_decodes() {
    let (node, commands) = run_page("docs/recipes.md");
    assert!(commands >= 4);
    let listed = node.cli(&["list", "--json"]).json();
    assert!(listed["generators"].as_array().unwrap().len() > 10);
    for generator in listed["generators"].as_array().unwrap() {
        let (name, layout) =
            (generator["name"].as_str().unwrap(), generator["definition"]["layout"].to_string());
        let fields = ["type", "gene"].into_iter().filter(|field| layout.contains(field));
        let definition = &generator["definition"];
        let key = (definition["order"] == "dense" || definition["keyed"] == true).then(|| "--key=7".into());
        let flags = fields.map(|field| format!("--field={field}=3")).chain(key);
        let id = run(node.command(&["next", name]).args(flags)).ok();
        assert_eq!(node.cli(&["decode", name, id.trim(), "--json"]).json()["id"], id.trim());
    }
}

#[test]
fn the_monitoring_page_has_every_metric() {
    let config =
        "[generators.trend]\nkind = 'sequence'\n[generators.strict]\nkind = 'sequence'\norder = 'strict'";
    let node = Node::new().config(config).started();
    let mut http = node.http();
    for name in ["default", "trend", "strict"] {
        http.ids(name, 1);
    }
    assert_eq!(http.get("/v1/ids/nothing").status, 404);
    let (page, manual) = (http.get("/metrics").body, read_page("docs/monitoring.md"));
    let families: Vec<_> =
        page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    assert!(families.len() > 10, "{page}");
    node.cli(&["delete", "trend"]).ok();
    assert!(page.contains("\"trend\"") && !http.get("/metrics").body.contains("generator=\"trend\""));
    for family in families {
        assert!(manual.contains(&format!("`{family}`")), "{family}");
    }
}

#[test]
fn the_examples_in_the_help_work() {
    let config = "[generators.invoice]\nkind = 'sequence'\norder = 'dense'\n\
                  [generators.order]\nlayout = 'time:41 worker:6 sequence:8 type:4 gene:4'";
    let node = Node::new().config(config).started();
    node.write("generators.toml", config);
    node.write("ids.txt", "1724551114655502435\n");
    node.write("old-system.txt", "17\n");
    node.write("counters.csv", "acme,5000\n");
    let commands = "serve next decode explain range compose verify create edit apply list show keys status upgrade \
        advance completions delete split move";
    for command in [""].into_iter().chain(commands.split(' ')) {
        let help = run(fahao(&["help"]).args(command.split_whitespace())).ok();
        for line in help.split_once("Examples:\n").unwrap().1.lines() {
            let ran = shell(&node, line.trim());
            assert_eq!(ran.code, 0, "{line}\n{}", ran.stdout);
        }
    }
}
