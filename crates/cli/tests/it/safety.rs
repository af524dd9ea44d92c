//! One node on SQLite: whatever happens to its process, disk or files, no ID comes twice.

use std::fs;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crate::support::{Node, Reply, Seeded, assert_unique, run, wait_until};

const SEQUENCES: [&str; 3] = ["trend", "strict", "dense"];
const ALL: [&str; 4] = ["trend", "strict", "dense", "default"];
const CONFIG: &str = "
    generators.trend = { kind = 'sequence' }
    generators.strict = { kind = 'sequence', order = 'strict', lease = '500ms' }
    generators.dense = { kind = 'sequence', order = 'dense' }";

/// Every ID that was handed out, by generator.
#[derive(Default)]
struct Issued(Mutex<Vec<(&'static str, u64)>>);

impl Issued {
    fn add(&self, name: &'static str, ids: impl IntoIterator<Item = u64>) {
        self.0.lock().unwrap().extend(ids.into_iter().map(|id| (name, id)));
    }

    /// Whether the node issued. All that it may do instead is answer 503.
    fn try_draw(&self, node: &Node, name: &'static str, count: u32) -> bool {
        let response = node.http().issue(name, count).unwrap();
        if response.status != 503 {
            self.add(name, response.numbers());
        }
        response.status == 200
    }

    fn draw_all(&self, node: &Node, count: u32) {
        for name in ALL {
            wait_until(&format!("{name} to issue"), || self.try_draw(node, name, count));
        }
    }

    /// Draws from `names`, side by side, until each is refused.
    fn exhaust(&self, node: &Node, names: &[&'static str]) {
        thread::scope(|scope| {
            for name in names {
                scope.spawn(|| wait_until("a refusal", || !self.try_draw(node, name, 500)));
            }
        });
    }

    fn assert_unique(&self) {
        assert_unique(self.0.lock().unwrap().iter());
    }
}

/// Lowers a flag when dropped, so that a failing test stops its callers.
struct Lower<'a>(&'a AtomicBool);

impl Drop for Lower<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

#[test]
fn kill_9_at_random_moments_repeats_nothing() {
    let (mut node, issued, running) =
        (Node::new().config(CONFIG), &Issued::default(), &AtomicBool::new(true));
    thread::scope(|scope| {
        let _lower = Lower(running);
        for name in ALL {
            let (mut http, mut resp) = (node.http(), node.resp());
            scope.spawn(move || {
                while running.load(Relaxed) {
                    let batch = http.issue(name, 50).ok().filter(|response| response.status == 200);
                    issued.add(name, batch.iter().flat_map(|response| response.numbers()));
                    if let Ok(Reply::Integer(id)) = resp.call(&["INCR", name]) {
                        issued.add(name, [id as u64]);
                    }
                    thread::sleep(Duration::from_millis(2));
                }
            });
        }
        let mut random = Seeded(9);
        for round in 0..16 {
            // Every other kill falls while the node starts, the first while it creates the store.
            if round % 2 == 0 {
                node.spawn();
            } else {
                node.start();
                issued.draw_all(&node, 10);
            }
            thread::sleep(Duration::from_micros(random.below(80_000)));
            node.kill();
        }
    });
    issued.assert_unique();
}

#[test]
fn a_clean_restart_leaves_no_gap() {
    let mut node = Node::new().config(CONFIG.replace("500ms", "30s").as_str());
    for round in 0..3 {
        node.start();
        for name in SEQUENCES {
            assert_eq!(node.http().numbers(name, 2), [2 * round + 1, 2 * round + 2], "{name}");
        }
        node.stop();
    }
}

#[test]
fn a_full_disk_yields_only_what_was_reserved() {
    let (mut node, issued) = (Node::new().config(CONFIG).started(), Issued::default());
    for name in SEQUENCES {
        assert!(issued.try_draw(&node, name, 1));
    }
    node.http().define("unused", r#"{"kind":"snowflake"}"#);
    node.limit_file_size(Some(0));
    // That snowflake has no window yet, and `default` has had one since the start.
    assert!(issued.try_draw(&node, "default", 1));
    issued.exhaust(&node, &["trend", "strict", "dense", "unused"]);
    assert!(!issued.0.lock().unwrap().iter().any(|&issued| matches!(issued, ("unused", _) | ("dense", 2..))));
    node.kill();
    node.start();
    issued.draw_all(&node, 1000);
    issued.assert_unique();
}

#[test]
fn a_node_serves_again_once_the_disk_has_room() {
    let (node, issued) = (Node::new().config(CONFIG).started(), Issued::default());
    issued.draw_all(&node, 1);
    node.limit_file_size(Some(0));
    issued.exhaust(&node, &["dense"]);
    node.limit_file_size(None);
    issued.draw_all(&node, 5000);
    issued.assert_unique();
}

/// Files stand where folders should, since permissions do not bind root.
#[test]
fn an_unwritable_store_or_data_folder_stops_the_start() {
    let refusal = |flags: &[&str]| {
        let mut node = Node::new().args(flags);
        node.write("file", "");
        node.write("node-0", "");
        node.try_start().unwrap_err()
    };
    assert!(refusal(&["--data-dir", "file/data"]).contains("--data-dir"));
    assert!(refusal(&["--data-dir", "."]).contains("cannot use the data folder"));
    assert!(refusal(&["--store", "sqlite://file/ids.db"]).contains("ids.db"));
}

#[test]
fn a_damaged_emptied_or_restored_store_is_refused() {
    let (mut node, issued) = (Node::new().config(CONFIG).started(), Issued::default());
    let store = node.data_dir().join("fahao.db");
    node.stop();
    let backup = fs::read(&store).unwrap();
    node.start();
    issued.draw_all(&node, 100);
    node.stop();

    let torn = [&backup[..100], &vec![0x5a; backup.len() - 100]].concat();
    for (contents, words) in
        [(&b"not a database"[..], "damaged"), (&torn, "damaged"), (b"", "recover"), (&backup, "recover")]
    {
        fs::write(&store, contents).unwrap();
        let refusal = node.try_start().unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    node.cli(&["recover", "--config", "fahao.toml"]).ok();
    node.start();
    issued.draw_all(&node, 100);
    issued.assert_unique();
}

#[test]
fn a_declared_sequence_lost_with_the_store_skips_the_margin() {
    let mut node = Node::new().config(CONFIG).started();
    Issued::default().draw_all(&node, 100);
    node.stop();
    fs::remove_file(node.data_dir().join("fahao.db")).unwrap();
    assert!(node.try_start().unwrap_err().contains("fahao recover"));
    node.cli(&["recover", "--config", "fahao.toml"]).ok();
    node.start();
    for name in SEQUENCES {
        assert!(node.http().numbers(name, 1)[0] > 100, "{name} repeats");
    }
}

#[test]
fn a_damaged_data_folder_repeats_nothing() {
    let (mut node, issued) = (Node::new().config(CONFIG).started(), Issued::default());
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().skip(40).for_each(|byte| *byte ^= 1),
        Vec::clear,
    ];
    for damage in damages {
        issued.draw_all(&node, 5000);
        node.kill();
        for file in fs::read_dir(node.data_dir().join("node-0")).unwrap() {
            let path = file.unwrap().path();
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        node.start();
    }
    issued.draw_all(&node, 5000);
    issued.assert_unique();
}

#[test]
fn a_store_deleted_under_a_node_stops_it_until_recovered_through_it() {
    let (node, issued) = (Node::new().config(CONFIG).started(), Issued::default());
    issued.draw_all(&node, 100);
    for suffix in ["", "-wal", "-shm"] {
        fs::remove_file(node.data_dir().join(format!("fahao.db{suffix}"))).unwrap();
    }
    wait_until("the node to stop", || node.cli(&["status"]).ok().starts_with("STOPPED"));
    node.cli(&["next", "dense"]).fails(1, "fahao recover");
    node.cli(&["recover", "--site", "site1"]).fails(1, "shows no split");
    assert!(node.cli(&["recover", "--margin", "500"]).ok().contains(&node.url()));
    issued.draw_all(&node, 100);
    issued.assert_unique();
}

#[test]
fn a_copied_store_is_refused_until_recovered() {
    let (mut original, mut copy) = (Node::new().config(CONFIG).started(), Node::new());
    copy.cli(&["recover"]).fails(1, "there is no store");
    copy.cli(&["recover", "--data-dir", "absent"]).fails(1, "no data folder");
    assert!(!copy.data_dir().exists());

    assert_eq!(original.http().numbers("trend", 1), [1]);
    original.stop();
    run(Command::new("cp").arg("-r").arg(original.data_dir()).arg(copy.data_dir())).ok();
    assert!(copy.try_start().unwrap_err().contains("fahao recover"));
    copy.cli(&["recover", "--server", &copy.url()]).fails(1, "cannot reach");
    assert!(copy.cli(&["recover", "--margin", "5000"]).ok().contains("fahao.db"));
    copy.start();
    assert!((5002..1_000_000).contains(&copy.http().numbers("trend", 1)[0]));
}

#[test]
fn a_second_claimant_of_a_worker_number_is_refused() {
    let mut first = Node::new().args(["--worker", "5"]).started();
    let mut second = Node::new().store(first.sqlite_url()).args(["--worker", "5"]);
    let refusal = second.try_start().unwrap_err();
    assert!(refusal.contains("worker") && refusal.contains('5'), "{refusal}");
    let earlier = first.http().numbers("default", 1)[0];
    first.stop();
    second.start();
    let later = second.http().numbers("default", 1)[0];
    assert!(later > earlier && later >> 12 & 1023 == 5);
}
