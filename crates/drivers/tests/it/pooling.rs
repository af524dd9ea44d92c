//! Few connections, and connections that a pooler shares out.

use fahao_store::conformance::{self, create, get, record};
use fahao_store::{Op, Store};
use fahao_testkit::StoreKind::Postgres;
use fahao_testkit::{PgBouncer, StoreServer, wait_until};
use futures_util::future::join_all;

use crate::remote::{key, open, reach};

async fn crowd(store: &dyn Store, round: &str) {
    join_all((0..20).map(async |caller| {
        for call in 0..5 {
            create(store, &key(&format!("{round} {caller} {call}")), "").await;
        }
    }))
    .await;
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn makes_do_with_the_connections_that_it_gets() {
    let server = StoreServer::start(Postgres);
    let sessions = || server.execute("SELECT count(*) FROM pg_stat_activity WHERE usename = 'fahao'");
    let small = open(&format!("{}?pool_size=2", server.url()));
    crowd(&*small, "small").await;
    assert_eq!(sessions(), "2");

    server.execute("ALTER ROLE fahao CONNECTION LIMIT 2");
    let store = open(&server.url());
    assert!(store.probe().await.unwrap_err().to_string().contains("pool_size"));
    server.execute("ALTER ROLE fahao CONNECTION LIMIT 4");
    wait_until("the refused session to end", || sessions() == "2");
    reach(&*store).await;
    crowd(&*store, "limited").await;
}

#[tokio::test]
#[ignore = "needs postgresql and pgbouncer"]
async fn works_through_pgbouncer_and_leaves_nothing_on_its_sessions() {
    let mut server = StoreServer::start(Postgres);
    let [lone, pool] = [1, 3].map(|sessions| PgBouncer::start(&server, sessions));
    let nodes = [(); 3].map(|()| open(&server.url_via(&[pool.port()])));
    reach(&*nodes[0]).await;
    conformance::conditions(&*nodes[0], &*nodes[1]).await;
    conformance::exact_totals(&nodes).await;

    let left = "SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')
        UNION ALL SELECT name FROM pg_prepared_statements";
    let store = open(&server.url_via(&[lone.port()]));
    let kept = create(&*store, &key("kept"), "").await;
    assert_eq!(lone.execute(left), "");

    // What another application leaves on the session neither moves the table nor weakens a commit.
    server.execute("CREATE SCHEMA theirs AUTHORIZATION fahao");
    lone.execute("SET search_path = theirs; SET synchronous_commit = off");
    assert_eq!(get(&*store, &key("kept")).await, Some(kept));
    assert_eq!(store.risks().await.unwrap(), [""; 0]);
    let error = open(&server.url_via(&[lone.port()])).probe().await.unwrap_err();
    assert!(error.to_string().contains("schema=NAME"), "{error}");

    // The pooler keeps its clients through a restart, and a commit must not reach the new server unannounced.
    server.restart();
    assert_eq!(lone.execute("SELECT 1"), "1");
    let error = store.commit(&[Op::Create(key("blind"), record(""))]).await.unwrap_err();
    assert!(error.to_string().contains("behind the pooler"), "{error}");
    reach(&*store).await;
    assert_eq!(get(&*store, &key("blind")).await, None);

    // A server that hides the signs of a pooler is taken for one.
    server.execute("REVOKE SELECT ON pg_settings FROM PUBLIC");
    create(&*open(&server.url_via(&[lone.port()])), &key("hidden"), "").await;
    assert_eq!(lone.execute("SHOW statement_timeout"), "0");
}
