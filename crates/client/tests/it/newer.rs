//! A server that is newer than the client.

use fahao_client::Client;
use serde_json::json;

use crate::support::{Node, forward, generator, impostor};

#[test]
fn a_definition_that_is_not_understood_is_left_to_the_server() {
    let node = Node::start("");
    let port = node.port();
    for (key, value) in
        [("period_start", "04-01"), ("reset", "hourly"), ("format", "{key}-{n}"), ("kind", "new")]
    {
        let newer = impostor(move |request| {
            let mut reply = forward(port, request);
            reply["added_later"] = json!([1]);
            if request.starts_with("GET /v1/generators/trend/") {
                reply["definition"][key] = value.into();
            }
            Some(reply)
        });
        let client = Client::new(&newer).unwrap();
        let (changed, other) = (generator(&client, "trend"), generator(&client, "default"));
        assert_eq!((changed.is_local(), other.is_local()), (false, true), "{key}");
        assert!(changed.next_u64().unwrap() < changed.next_u64().unwrap());
        assert!(other.next_u64().unwrap() < other.next_u64().unwrap());
    }
}
