use fahao_testkit::Certificates;

use crate::support::{Node, run};

#[test]
#[ignore = "needs openssl"]
fn every_config_key_is_accepted() {
    let node = Node::new();
    Certificates::create(node.folder());
    node.write("secret.txt", "from a file");
    node.write("scramble.key", "5a".repeat(32));
    let check = |toml: &str| {
        node.write("fahao.toml", toml);
        run(node.command(&["serve", "--check", "--config", "fahao.toml"]).env("SECRET", "from a variable"))
    };
    let toml = include_str!("every-key.toml");
    check(toml).ok();
    check(&toml.replace("stall_timeout", "stall_time")).fails(1, "unknown key");
}
