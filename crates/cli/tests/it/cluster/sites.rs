//! Sites with stores of their own divide the numbers.

use std::sync::Arc;
use std::time::Duration;

use fahao_client::{Client, Request};
use fahao_testkit::{StoreKind, StoreServer};
use serde_json::json;

use super::PACE;
use super::moves::run_with_kills;
use super::rig::{Journal, Load, Stream, assert_never_stopped, wait_for_refusal};
use crate::failover::rig::nodes_on;
use crate::support::{Node, assert_unique};

const DIVIDED: [Stream; 4] = [Stream::SNOWFLAKE, Stream::TREND, Stream::OTHERS[0], Stream::OTHERS[1]];

#[test]
#[ignore = "needs mariadb-server, postgresql and redis-server"]
fn one_site_is_split_into_three_under_load() {
    let stores = [StoreKind::MySql, StoreKind::Postgres, StoreKind::Redis].map(StoreServer::start);
    let (declared, journal) = ([&DIVIDED[..], &[Stream::DENSE]].concat(), Arc::new(Journal::new()));
    let mut nodes = nodes_on([stores[0].url()], &declared);
    for pair in stores.windows(2) {
        let load = Load::start(&nodes, &DIVIDED, &journal, PACE);
        load.set_batch(&Stream::TREND, 700);
        load.wait_for_service();
        assert!(run_with_kills("split", &pair[0].url(), &pair[1].url()).contains("not divided: dense"));
        nodes.extend(nodes_on([pair[1].url()], &declared));
        load.wait_for_service();
        assert!(DIVIDED.iter().all(|stream| load.calls(stream).1 == 0), "a split fails no call");
        load.finish();
    }
    for (node, site) in
        nodes.iter().zip(["site1, with one in 2", "site2, with one in 4", "site4, with one in 4"])
    {
        for stream in &DIVIDED {
            assert_eq!(journal.call(&mut node.http(), stream, 20_000, None).unwrap().status, 200);
        }
        assert!(node.cli(&["status"]).ok().contains(site));
        assert!(node.cli(&["recover", "--plan"]).ok().contains(site));
    }
    assert_eq!(nodes[0].http().numbers("dense", 1), [1]);
    wait_for_refusal(&nodes[2], &journal, &Stream::DENSE, 1, "only site1 serves it");
    assert_never_stopped(&nodes);
    journal.verify();
}

#[test]
#[ignore = "needs redis-server"]
fn a_client_of_two_sites_fails_no_call_when_either_is_lost() {
    let mut stores = [StoreKind::Redis; 2].map(StoreServer::start);
    // A bounded counter is granted in small ranges, so the client must keep asking.
    let mut streams = DIVIDED;
    streams[1].definition = "kind = 'sequence'\nmax = 9999999";
    let mut nodes = nodes_on([stores[0].url()], &streams);
    crate::support::run(&mut crate::support::fahao(&[
        "split",
        "--from",
        &stores[0].url(),
        "--to",
        &stores[1].url(),
    ]))
    .ok();
    nodes.extend(nodes_on([stores[1].url()], &streams));
    // The client must step down when it goes from the first site to the second.
    nodes[0].cli(&["advance", "trend", "--above", "5000000"]).ok();
    nodes[1].http().define("site2-invoice", r#"{"kind":"sequence","order":"dense"}"#);

    let client = Client::new(&format!("{},{}", nodes[0].url(), nodes[1].url())).unwrap();
    let invoices = client.generator("site2-invoice").wait().unwrap();
    let generators = DIVIDED.map(|stream| client.generator(stream.name).wait().unwrap());
    let mut ids = Vec::new();
    for lost in [1, 0] {
        assert_eq!(invoices.next_u64().unwrap(), 2 - lost as u64);
        nodes[lost].kill();
        stores[lost].kill();
        // For longer than the short windows last, and for more than any reserve holds.
        for round in 0..30 {
            for (index, generator) in generators.iter().enumerate() {
                let count = if round == 0 { 30_000 } else { 100 };
                ids.extend(
                    generator.strings(&Request::new(count)).unwrap().into_iter().map(|id| (index, id)),
                );
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        if lost == 1 {
            stores[lost].restart();
            super::rig::start(&mut nodes[lost]);
            crate::failover::rig::wait_for_grants(&nodes[lost..]);
        }
    }
    let is_high = |id: &str| id.len() > 6;
    let trend: Vec<_> = ids.iter().filter(|(index, _)| *index == 1).map(|(_, id)| is_high(id)).collect();
    assert!(trend.windows(2).any(|pair| pair == [true, false]), "the client went from one site to the other");
    assert_unique(ids);
}

#[test]
fn sites_that_were_divided_by_hand_are_divided_again() {
    let sites = [(); 3].map(|()| Node::new().started());
    let [a, b, c] = &mut sites.each_ref().map(Node::http);
    let sequence = |start: u64, increment: u64| {
        json!({ "kind": "sequence", "start": start, "increment": increment }).to_string()
    };
    a.define("orders", &sequence(1, 2));
    b.define("orders", &sequence(2, 2));
    let mut orders = [a.numbers("orders", 3000), b.numbers("orders", 3000)].concat();

    let mark: u64 = b.define("orders", &sequence(2, 4)).json()["mark"].as_str().unwrap().parse().unwrap();
    assert!(orders.iter().all(|order| order % 2 == 1 || *order <= mark));
    c.define("orders", &sequence((mark + 1).next_multiple_of(4), 4));
    for site in [a, b, c] {
        orders.extend(site.numbers("orders", 100_000));
    }
    assert_unique(orders);
}
