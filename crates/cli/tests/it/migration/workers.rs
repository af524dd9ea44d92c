//! Reserving worker numbers, and Leaf's `leaf.properties`.

use fahao_migrate::import::LeafProperties;
use fahao_testkit::{StoreKind, StoreServer};
use zookeeper_client::{Acls, Client, CreateMode};

use super::{assert_has, import, old};
use crate::support::{Node, wait_until};

fn workers(node: &Node, name: &str) -> String {
    node.http().get(&format!("/v1/generators/{name}")).json()["definition"]["workers"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs ZooKeeper"]
fn numbers_reserved_in_a_tree_are_never_handed_out() {
    let (server, node, runtime) =
        (StoreServer::start(StoreKind::ZooKeeper), Node::new().started(), old::runtime());
    let servers = format!("127.0.0.1:{}", server.port());
    let (url, client) =
        (format!("zookeeper://{servers}"), runtime.block_on(Client::connect(&servers)).unwrap());
    let [leaf, ecp, uid] = ["/snowflake/shop/forever", "/ecp-uid/forever", "/uid-generator/workId/sequence"];
    // As each of them gets its number.
    let join = |parent: &str, name: &str| {
        let options = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
        runtime.block_on(client.create(&format!("{parent}/{name}"), b"", &options)).unwrap().1.into_i64()
    };
    import(&node, &url, "workers leaf --leaf-name shop --apply")
        .fails(1, "there is no /snowflake/shop/forever");
    for parent in [leaf, ecp, uid] {
        runtime
            .block_on(client.mkdir(parent, &CreateMode::Persistent.with_acls(Acls::anyone_all())))
            .unwrap();
    }

    assert_eq!([join(leaf, "10.0.0.1:8080-"), join(leaf, "10.0.0.2:8080-")], [0, 1]);
    node.http().ids("default", 1);
    let properties =
        format!("leaf.name=shop\nleaf.snowflake.enable=true\nleaf.snowflake.zk.address={servers}\n");
    node.write("leaf.properties", properties);
    assert_has(&node.cli(&["import", "leaf-properties", "leaf.properties"]).ok(), "reserve 8 worker numbers");
    node.cli(&["import", "leaf-properties", "leaf.properties", "--count", "3", "--apply"]).ok();
    import(&node, &url, "workers leaf --leaf-name shop --count 3 --apply").fails(0, "Nothing to do");
    assert_eq!((workers(&node, "default"), join(leaf, "10.0.0.3:8080-")), ("2-4".into(), 5));
    wait_until("the node to use a reserved number", || {
        (2..=4).contains(&(node.http().numbers("default", 1)[0] >> 12 & 1023))
    });
    import(&node, &url, "workers leaf --leaf-name shop --count 4 --apply").ok();
    import(&node, &url, "workers leaf --leaf-name shop --count 1 --label west --name west --apply").ok();
    assert_eq!([workers(&node, "default"), workers(&node, "west")], ["2-4,6", "7"]);
    let children = runtime.block_on(client.list_children(leaf)).unwrap();
    assert!(children.iter().all(|child| child.matches('-').count() == 1), "Leaf cannot start: {children:?}");
    let (payload, _) = runtime.block_on(client.get_data(&format!("{leaf}/fahao_2:0-0000000002"))).unwrap();
    assert!(payload.starts_with(br#"{"ip":"fahao_2","port":"0","timestamp":"#));

    import(&node, &url, "workers ecp-uid --apply").fails(1, "another layout, epoch or tick");
    import(&node, &url, "workers ecp-uid --name ecp --count 32 --apply").fails(1, "31 are left");
    import(&node, &url, "workers ecp-uid --name ecp --count 2 --apply").ok();
    assert_eq!((workers(&node, "ecp"), join(ecp, "10.0.0.1_-1")), ("1-2".into(), 3));

    import(&node, &url, "workers uid-generator --name uid --layout baidu --apply")
        .fails(1, "ended at 2024-11-20");
    join(uid, "10.0.0.1#80-");
    import(&node, &url, "workers uid-generator --name uid --layout baidu-29-21-13 --count 2 --apply").ok();
    assert_eq!((workers(&node, "uid"), join(uid, "10.0.0.2#80-")), ("1-2".into(), 3));
}

#[test]
#[ignore = "needs MariaDB"]
fn numbers_reserved_in_a_table_are_never_handed_out() {
    let (db, node) = (old::database(), Node::new().started());
    let url = db.url();
    db.execute(
        "CREATE TABLE WORKER_NODE (ID bigint AUTO_INCREMENT PRIMARY KEY, HOST_NAME varchar(64) NOT NULL,
            PORT varchar(64) NOT NULL, TYPE int NOT NULL, LAUNCH_DATE date NOT NULL, MODIFIED timestamp NOT NULL,
            CREATED timestamp NOT NULL) AUTO_INCREMENT = 40;
         CREATE TABLE DB_MACHINE_ID_PROVIDER (ID bigint PRIMARY KEY, IP varchar(64) UNIQUE);
         INSERT INTO DB_MACHINE_ID_PROVIDER SELECT seq, IF(seq = 1019, '10.0.0.1', NULL) FROM seq_0_to_1023;
         INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('order', 77, 7)",
    );
    let uid = "workers uid-generator --name uid --count 3 --apply --epoch 2024-01-01T00:00:00+08:00 --layout";
    import(&node, &url, &format!("{uid} time:45~worker:5~sequence:13")).fails(1, "0 are left");
    import(&node, &url, "workers vesta --name vesta --count 3").ok();
    assert_eq!(
        db.execute("SELECT COUNT(*) FROM WORKER_NODE UNION ALL SELECT COUNT(IP) FROM DB_MACHINE_ID_PROVIDER"),
        "0\n1"
    );
    for _ in 0..2 {
        import(&node, &url, &format!("{uid} time:31~worker:19~sequence:13")).ok();
        import(&node, &url, "workers vesta --name vesta --count 3 --apply").ok();
    }
    assert_eq!([workers(&node, "uid"), workers(&node, "vesta")], ["40-42", "1017-1018,1020"]);
    assert_eq!(
        db.execute("SELECT COUNT(*) FROM WORKER_NODE UNION ALL SELECT COUNT(IP) FROM DB_MACHINE_ID_PROVIDER"),
        "3\n4"
    );
    assert_eq!(node.http().get("/v1/generators/uid").json()["definition"]["tick"], "1s");

    let jdbc = format!("jdbc:mysql://127.0.0.1:{}/fahao?useUnicode=true&useSSL=false", db.port());
    node.write(
        "leaf.properties",
        format!("leaf.segment.enable=true\nleaf.jdbc.url={jdbc}\nleaf.jdbc.username=fahao"),
    );
    node.cli(&["import", "leaf-properties", "leaf.properties", "--apply"]).ok();
    assert_eq!(node.http().numbers("order", 1), [77]);
}

#[test]
fn properties_read_as_java_reads_them() {
    let clean = "# 配置\nleaf.segment.enable = TRUE\n\n  leaf.jdbc.url=jdbc\\:mysql://db:3306/leaf?a=b&\\\n    useSSL=true\n\
        leaf.jdbc.username: leaf \nleaf.jdbc.password=p@ss/\\u4e2d#\n!leaf.snowflake.enable=true\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let gbk_comment = [b"#\xc5\xe4\xd6\xc3\n", clean.as_bytes()].concat();
    for bytes in
        [clean.into(), format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), utf16, gbk_comment]
    {
        let found = LeafProperties::parse(&bytes).unwrap();
        assert_eq!(found.segment_url.unwrap(), "mysql://leaf:p%40ss%2F%E4%B8%AD%23@db:3306/leaf?tls=true");
        assert!(found.snowflake.is_none());
    }
    for (text, words) in [
        ("leaf.segment.enable=false", "neither"),
        ("leaf.segment.enable=true", "leaf.jdbc.url is missing"),
        ("leaf.segment.enable=true\nleaf.jdbc.url=${DB}", "placeholder"),
        ("leaf.snowflake.enable=true\nleaf.snowflake.address=zk", "leaf.name is missing"),
    ] {
        assert_has(LeafProperties::parse(text.as_bytes()).err().unwrap().detail(), words);
    }
}
