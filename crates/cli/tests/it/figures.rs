//! `/v1/cluster` while nodes and the store fail.

use fahao_testkit::{Proxy, StoreKind, StoreServer};
use serde_json::{Value, json};

use crate::support::{Node, wait_until};

#[track_caller]
fn figures_when(node: &Node, what: &str, test: impl Fn(&Value) -> bool) -> Value {
    let mut figures = Value::Null;
    wait_until(what, || {
        figures = node.http().get("/v1/cluster?generator=g").json();
        test(&figures)
    });
    figures
}

fn sorted<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    let mut column: Vec<_> = rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect();
    column.sort_unstable();
    column
}

#[test]
fn a_killed_owner_owns_nothing_and_a_restarted_node_is_listed_once() {
    let mut owner = Node::new().started();
    let other = Node::new().store(owner.sqlite_url()).started();
    owner.http().define("g", r#"{"kind":"sequence","order":"strict","lease":"2s"}"#);
    owner.http().ids("g", 5);
    let [killed, survivor] =
        [&owner, &other].map(|it| it.http().get("/v1/status").json()["node"]["node"].take());
    let owners = |figures: &Value| figures["generators"][0]["owners"].clone();
    wait_until("the owner to report its lease", || {
        other.http().get("/v1/status").body.contains(r#""owner":true"#)
    });
    assert_eq!(
        owners(&figures_when(&other, "both", |it| it["generators"][0]["issued"] == "5")),
        json!([killed])
    );

    owner.kill();
    wait_until("a new owner", || other.http().issue("g", 1).unwrap().status == 200);
    let figures = figures_when(&other, "the loss", |it| it["generators"][0]["issued"] == "1");
    assert_eq!(owners(&figures), json!([survivor]));
    assert_eq!(figures["nodes"].to_string().matches(r#""owner":true"#).count(), 1);
    let finding = &figures["health"]["findings"][0];
    assert!(finding["code"] == "node_unreachable" || finding["code"] == "node_silent", "{figures}");
    assert_eq!(finding["params"]["node"], format!("127.0.0.1:{}", owner.resp_port));

    owner.start();
    for node in [&owner, &other] {
        let figures = figures_when(node, "the restart", |it| it["health"]["verdict"] == "healthy");
        assert_eq!(sorted(&figures["nodes"], "state"), ["answered"; 2]);
        assert_eq!(sorted(&node.http().get("/v1/status").json()["nodes"], "node").len(), 2);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn in_an_outage_every_node_gives_the_same_figures() {
    let store = StoreServer::start(StoreKind::Redis);
    let link = Proxy::start(store.port());
    let nodes = [(); 2].map(|()| Node::new().store(store.url_via(&[link.port()])).started());
    nodes[0].http().define("g", r#"{"kind":"snowflake","outage_budget":"10m"}"#);
    nodes[0].http().ids("g", 7);
    for node in &nodes {
        figures_when(node, "both nodes", |it| sorted(&it["nodes"], "state") == ["answered"; 2]);
    }

    link.cut();
    let both = |it: &Value| {
        it["health"]["findings"][0]["params"]["nodes"].as_str().is_some_and(|it| it.contains(", "))
    };
    for node in &nodes {
        let figures = figures_when(node, "the outage", both);
        assert_eq!((&figures["health"]["verdict"], &figures["shortest"]), (&json!("critical"), &json!("g")));
        assert_eq!(sorted(&figures["health"]["findings"], "code"), ["store_down"]);
        assert_eq!(sorted(&figures["generators"], "issued"), ["7"]);
        // Only one node has a reserve, and its time is the cluster's.
        let mut held =
            figures["nodes"].as_array().unwrap().iter().map(|it| &it["generators"][0]["seconds_left"]);
        assert!(
            figures["seconds_left"].as_f64() > Some(0.0) && held.any(|it| *it == figures["seconds_left"])
        );
        wait_until("its copy of the names", || {
            sorted(&node.http().get("/v1/caller").json()["generators"], "name") == ["default", "g"]
        });
    }

    link.heal();
    figures_when(&nodes[1], "the store", |it| it["health"]["verdict"] == "healthy");
}
