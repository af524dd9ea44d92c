//! Sites with stores of their own divide the numbers.

use serde_json::json;

use crate::support::{Node, assert_unique};

#[test]
fn two_sites_become_three() {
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
