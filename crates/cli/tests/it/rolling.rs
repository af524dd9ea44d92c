//! Every node is restarted behind a real nginx that runs `deploy/nginx.conf`, while callers keep calling.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use tempfile::TempDir;

use crate::support::{Http, Node, assert_unique, free_port, wait_until};

const GENERATORS: [&str; 4] = ["snowflake", "trend", "strict", "dense"];
const CONFIG: &str = r#"
drain_delay = "300ms"
[generators]
snowflake = { kind = "snowflake" }
trend = { kind = "sequence" }
strict = { kind = "sequence", order = "strict" }
dense = { kind = "sequence", order = "dense" }
"#;

struct Nginx {
    port: u16,
    process: Child,
    folder: TempDir,
}

impl Nginx {
    /// Only the addresses in the shipped config are changed.
    fn start(nodes: &[Node]) -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/nginx.conf");
        let mut site = fs::read_to_string(shipped).unwrap();
        let upstreams = (1..).zip(nodes).map(|(n, node)| (format!("fahao-{n}:7070"), node.http_port));
        for (address, port) in upstreams.chain([("8080".into(), port)]) {
            assert!(site.contains(&address), "nginx.conf no longer has {address}");
            site = site.replace(&format!(" {address}"), &format!(" 127.0.0.1:{port}"));
        }
        let paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path temp;"));
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {} {site} }}",
            paths.concat()
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let spawn = |program| {
            Command::new(program).args(["-c", "nginx.conf", "-e", "log", "-p"]).arg(folder.path()).spawn()
        };
        let process = spawn("nginx").or_else(|_| spawn("/usr/sbin/nginx"));
        let process = process.expect("this test needs `sudo apt-get install nginx-light`");
        let mut nginx = Self { port, process, folder };
        wait_until("nginx to listen", || {
            assert!(nginx.process.try_wait().unwrap().is_none(), "nginx ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        nginx
    }

    fn wait_to_reach(&self, node: &Node) {
        let name = |mut http: Http| http.get("/v1/status").json()["node"]["node"].take();
        let wanted = name(node.http());
        wait_until("nginx to use the node again", || name(Http::new(self.port)) == wanted);
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if thread::panicking() {
            eprintln!(
                "--- nginx\n{}",
                fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
            );
        }
    }
}

/// One generator's callers, who never retry.
#[derive(Default)]
struct Load {
    calls: AtomicU64,
    highest: AtomicU64,
}

impl Load {
    fn call_until(&self, done: &AtomicBool, port: u16, name: &str) -> Vec<u64> {
        let _done = SetOnDrop(done);
        let (mut http, mut all) = (Http::new(port), Vec::new());
        while !done.load(SeqCst) {
            let before = self.highest.load(SeqCst);
            let ids = http.numbers(name, 3);
            if matches!(name, "strict" | "dense") {
                assert!(ids[0] > before, "{name} gave {} after {before}", ids[0]);
            }
            self.highest.fetch_max(ids[2], SeqCst);
            self.calls.fetch_add(1, SeqCst);
            all.extend(ids);
        }
        all
    }
}

/// Lets a failure in one thread end the others.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
#[ignore = "needs nginx"]
fn a_rolling_restart_fails_no_call_and_repeats_no_id() {
    let folder = tempfile::tempdir().unwrap();
    let store = format!("sqlite://{}/fahao.db", folder.path().display());
    let mut nodes = [(); 3].map(|()| Node::new().config(CONFIG).store(&store).started());
    let nginx = Nginx::start(&nodes);
    let (loads, done) = (&GENERATORS.map(|name| (name, Load::default())), &AtomicBool::new(false));
    let wait_for_calls = || {
        for (name, load) in loads {
            let enough = load.calls.load(SeqCst) + 40;
            wait_until(&format!("calls to {name}"), || {
                load.calls.load(SeqCst) >= enough || done.load(SeqCst)
            });
        }
    };

    let issued = thread::scope(|scope| {
        let (finish, port) = (SetOnDrop(done), nginx.port);
        let callers = loads
            .each_ref()
            .map(|(name, load)| [(); 2].map(|()| scope.spawn(move || load.call_until(done, port, name))));
        wait_for_calls();
        for node in &mut nodes {
            node.stop();
            wait_for_calls();
            node.start();
            nginx.wait_to_reach(node);
            wait_for_calls();
        }
        drop(finish);
        callers.map(|pair| pair.map(|caller| caller.join().unwrap()).concat())
    });

    for (name, ids) in GENERATORS.iter().zip(&issued) {
        println!("{name}: {} IDs", ids.len());
        assert_unique(ids);
    }
    let [.., dense] = issued;
    assert_eq!(dense.iter().max(), Some(&(dense.len() as u64)), "the dense sequence has a gap");
}
