//! Importing a segment table.

use fahao_migrate::generator_name;
use fahao_testkit::free_port;

use super::old::{self, Writer};
use super::{assert_has, generator_names, import};
use crate::support::{Node, assert_unique, wait_until};

const ORDER_IN_CHINESE: &str = "%E8%AE%A2%E5%8D%95%201";

#[test]
fn every_tag_has_its_own_valid_name() {
    assert_eq!(generator_name("order.v2"), "order.v2");
    assert_eq!(generator_name("订单 1"), "tag:_8BA2_5355_00201");
    let pieces = ["", "a", "_", " ", "_0020", "tag:", ".", "订", "😀", "_D83D", &"长".repeat(30)];
    let pairs = pieces.iter().flat_map(|one| pieces.iter().map(move |two| format!("{one}{two}")));
    let mut tags: std::collections::BTreeSet<_> = pairs.collect();
    tags.extend(tags.clone().iter().map(|tag| generator_name(tag).into_owned()));
    let names = tags.iter().map(|tag| generator_name(tag));
    assert_unique(names.inspect(|name| fahao_core::check_name(name).unwrap()));
}

#[test]
#[ignore = "needs MariaDB"]
fn a_table_is_planned_shared_and_taken_over() {
    let (db, node) = (old::database(), Node::new().started());
    let (url, mut http) = (db.url(), node.http());
    db.execute(
        "SET NAMES utf8mb4; INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES
         ('leaf', 100, 7), ('order.v2', 200, 7), ('订单 1', 300, 7), ('<b>', 400, 7), ('hidden', 500, 7)",
    );
    let checksum = || db.execute("CHECKSUM TABLE leaf_alloc");
    let untouched = checksum();

    // One tag that cannot be imported stops them all.
    http.define("hidden", r#"{"kind":"sequence","scramble":true}"#);
    import(&node, &url, "leaf --take-over --apply").fails(1, "\"hidden\" is scrambled");
    import(&node, &url, "leaf --tag ordre --apply").fails(1, "has no tag \"ordre\"");
    import(&node, &url, "leaf --table nowhere --apply").fails(1, "nowhere' doesn't exist");
    import(&node, &url, "tinyid --table leaf_alloc --apply").fails(1, "not that system's table");
    db.execute("CREATE TABLE flat LIKE leaf_alloc; ALTER TABLE flat ENGINE = MyISAM");
    import(&node, &url, "leaf --table flat --apply").fails(1, "no row locks");
    db.execute("CREATE USER reader IDENTIFIED BY 'hush'; GRANT SELECT ON fahao.* TO reader");
    let reader = url.replace("fahao@", "reader:hush@");
    let denied = import(&node, &reader, "leaf --skip hidden --apply").fails(1, "UPDATE command denied");
    assert!(!denied.stderr.contains("hush"));
    db.execute("GRANT UPDATE ON fahao.* TO reader");
    import(&node, &reader, "leaf --skip hidden --take-over --apply").fails(1, "INSERT command denied");
    import(&node, &db.url_via(&[free_port()]), "leaf --apply").fails(1, "check the server");

    let plan = import(&node, &url, "leaf --skip hidden").ok();
    assert_has(&plan, "tag:_8BA2_5355_00201  share \"订单 1\", now at 300");
    assert_eq!((generator_names(&node), checksum()), (vec!["default".into(), "hidden".into()], untouched));

    // A clash with a deleted name shows only once some generators exist. They go again, and nothing is fenced.
    db.execute("INSERT INTO leaf_alloc (biz_tag, step) VALUES ('once', 7)");
    http.define("once", r#"{"kind":"uuid"}"#);
    http.send("DELETE", "/v1/generators/once", &[], "").unwrap();
    import(&node, &url, "leaf --skip hidden --take-over --apply").fails(1, "Nothing was imported");
    assert_eq!(generator_names(&node), ["default", "hidden"]);
    db.execute("DELETE FROM leaf_alloc WHERE biz_tag = 'once'");

    import(&node, &url, "leaf --skip hidden --apply").ok();
    import(&node, &url, "leaf --skip hidden --apply").fails(0, "Nothing to do");
    assert_eq!(http.get("/api/segment/get/order.v2").body, "200");
    assert_eq!(http.get(&format!("/api/segment/get/{ORDER_IN_CHINESE}")).body, "300");
    assert_eq!(http.get(&format!("/tinyid/id/nextIdSimple?bizType={ORDER_IN_CHINESE}")).body, "301");
    assert_has(&http.get("/db").body, "<tr><td>leaf</td><td>100</td><td>7</td><td>20");
    assert_has(&http.get("/cache").body, "<td>&lt;b&gt;</td>");

    let take_over = "leaf --tag leaf --take-over --margin 1000 --apply";
    assert_has(&import(&node, &url, take_over).ok(), "fenced below 1100");
    assert_has(&import(&node, &url, take_over).ok(), "fenced below 1100");
    assert_eq!(Writer::sql("leaf", &db).fetch(), None);
    assert_eq!(http.numbers("leaf", 1), [1100]);

    // Into a generator that was made for it, in another order.
    db.execute("INSERT INTO id_segment (biz_tag, step, max_id) VALUES ('ecp-uid', 7, 40)");
    http.define("ecp-uid", r#"{"kind":"sequence","order":"dense"}"#);
    import(&node, &url, "ecp-uid --apply").fails(1, "counts by itself");
    for _ in 0..2 {
        import(&node, &url, "ecp-uid --take-over --margin 0 --apply").ok();
    }
    assert_eq!(http.numbers("ecp-uid", 1), [41]);

    // Another cluster must not start again from a fence.
    let other = Node::new()
        .args(["--admin-token", "root"])
        .config("[tokens.a]\nsecret='look'\nallow=['monitor']")
        .started();
    import(&other, &url, "leaf --tag leaf --token root --apply").fails(1, "was fenced by a fahao");
    let before = checksum();
    import(&other, &url, "leaf --tag hidden --take-over --token look --apply").fails(1, "`admin`");
    assert_eq!(checksum(), before);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_tag_added_later_is_picked_up() {
    let db = old::database();
    db.execute("INSERT INTO leaf_alloc (biz_tag, step) VALUES ('first', 7), ('default', 7)");
    let config = format!("[compat]\npoll = '100ms'\n[[compat.shared]]\ntype = 'leaf'\nurl = '{}'", db.url());
    let mut node = Node::new().config(&config).started();
    let appears = |node: &Node, tag: &str| {
        wait_until("the tag", || generator_names(node).contains(&tag.into()));
        node.http().get(&format!("/api/segment/get/{tag}")).body
    };
    assert_eq!(appears(&node, "first"), "1");
    node.wait_for_log("counts elsewhere");
    db.execute("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('later', 50, 7)");
    assert_eq!(appears(&node, "later"), "50");

    node.http().send("DELETE", "/v1/generators/first", &[], "").unwrap();
    node.stop();
    db.execute("INSERT INTO leaf_alloc (biz_tag, step) VALUES ('zzz', 7)");
    node.start();
    appears(&node, "zzz");
    assert_eq!(generator_names(&node), ["default", "later", "zzz"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_table_too_narrow_to_fence_is_named_before_anything_changes() {
    let (db, node) = (old::database(), Node::new().started());
    db.execute(
        "INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('order', 100, 7);
         ALTER TABLE leaf_alloc MODIFY max_id INT NOT NULL, MODIFY biz_tag VARCHAR(16) NOT NULL",
    );
    import(&node, &db.url(), "leaf --take-over --apply").fails(1, "cannot be fenced");
    assert_has(&import(&node, &db.url(), "leaf --apply").ok(), "cannot be fenced");
    db.execute("ALTER TABLE leaf_alloc MODIFY biz_tag VARCHAR(128) NOT NULL");
    node.cli(&["detach", "order"]).fails(1, "max_id is too narrow: widen it to BIGINT");
    db.execute("ALTER TABLE leaf_alloc MODIFY max_id BIGINT NOT NULL, MODIFY biz_tag VARCHAR(16) NOT NULL");
    node.cli(&["detach", "order"]).fails(1, "biz_tag is too narrow: widen it to VARCHAR(128)");
    db.execute("ALTER TABLE leaf_alloc MODIFY biz_tag VARCHAR(128) NOT NULL");
    assert_has(&node.cli(&["detach", "order"]).ok(), "detached order");
}
