use fahao_core::address::{native, redact};
use fahao_core::{Source, System};

use crate::{assert_refused, compile};

#[test]
fn other_clients_forms_are_rewritten() {
    for (given, own) in [
        ("jdbc:mysql://db:3307/ids?useSSL=false&user=app&password=p@ss", "mysql://app:p%40ss@db:3307/ids"),
        ("jdbc:mysql://a@db/ids?serverTimezone=GMT%2B8&amp;nullCatalogMeansCurrent=true", "mysql://a@db/ids"),
        ("jdbc:mysql://a@db/ids?useSSL=true", "mysql://a@db/ids?sslmode=no-verify"),
        (
            "jdbc:mysql://a@db/ids?useSSL=true&verifyServerCertificate=true",
            "mysql://a@db/ids?sslmode=verify-ca",
        ),
        (
            "jdbc:mysql://a@db/ids?useSSL=false&sslMode=VERIFY_IDENTITY",
            "mysql://a@db/ids?sslmode=verify-full",
        ),
        ("jdbc:mariadb://a@db/ids?useSsl=true", "mariadb://a@db/ids?sslmode=verify-full"),
        (
            "jdbc:postgresql://db/ids?user=a&ssl=true&currentSchema=s",
            "postgresql://a@db/ids?sslmode=verify-full&schema=s",
        ),
        ("mysql+pymysql://a:b@db/ids?charset=utf8mb4&ssl_ca=/ca.pem", "mysql://a:b@db/ids?tls_ca=/ca.pem"),
        ("mysql://a@db/ids?ssl-mode=PREFERRED&table=t", "mysql://a@db/ids?table=t&sslmode=prefer"),
        (
            "postgresql://a@db/ids?sslmode=require&sslrootcert=ca",
            "postgresql://a@db/ids?sslmode=verify-ca&tls_ca=ca",
        ),
        ("postgresql:///ids?host=db&user=a&sslrootcert=system", "postgresql://a@db/ids?sslmode=verify-full"),
        (
            r"host=a,::1 port = 1,2 user=u password='a \'b?' dbname=ids",
            "postgres://u:a%20%27b%3F@a:1,[::1]:2/ids",
        ),
    ] {
        assert_eq!(native(given).unwrap(), own, "{given}");
        assert_eq!(native(own).unwrap(), own);
    }
}

#[test]
fn fahaos_own_urls_are_left_as_written() {
    for url in [
        "MySQL://a:p@s/s#@db/ids/?tls=true&table=t",
        "postgres://a:@db?sslmode=require&tls_ca=ca.pem",
        "redis://:p@a,b/0?sentinel=m&sentinel_password=s",
        "sqlite://a=b?.db",
    ] {
        assert_eq!(native(url).unwrap(), url);
    }
}

#[test]
fn what_cannot_be_honoured_is_named_without_the_password() {
    for (given, cause) in [
        (
            "jdbc:mysql://db/ids?trustCertificateKeyStoreUrl=file:a.jks&password=hunter2",
            "`trustCertificateKeyStoreUrl`",
        ),
        ("jdbc:mysql://db/ids?socksProxyHost=p&password=hunter2", "`socksProxyHost`"),
        ("jdbc:mysql://a:hunter2@db/ids?tabel=t", "did you mean `table`"),
        ("jdbc:mysql:loadbalance://a:hunter2@db/ids", "leave out a mode"),
        ("jdbc:mysql://(host=db,password=hunter2)/ids", "HOST:PORT"),
        ("jdbc:mysql://db/ids;password=hunter2", "after a ?"),
        ("mysql://a:hunter2@db/ids?colour=red", "`colour` is unknown"),
        ("mysql://a:hunter2@db/ids?user=b", "the user twice"),
        ("mysql://db/ids?password=a&hunter2=b", "option 2 (not shown"),
        ("mysql://a:1?hunter2@db/ids", "%3F"),
        ("mysql://a:password=hunter2?@db/ids", "HOST:PORT"),
        ("postgres://a:hunter2@db?sslcrl=list.pem", "`sslcrl` bears on safety"),
        ("postgres://a:hunter2@db?options=-csearch_path%3Ds", "schema=NAME"),
        ("host=db target_session_attrs=standby password = hunter2", "`target_session_attrs`"),
        ("host=/run/postgresql password=hunter2", "Unix socket"),
        ("host=db password='a://hunter2", "quotes"),
        ("jdbc:sqlite:ids.db", "sqlite://relative.db"),
    ] {
        let shown =
            format!("{:?} {} {:?}", native(given), redact(given), Source::new(System::Leaf, given, "k"));
        assert!(!shown.contains("hunter2"), "{shown}");
        assert_refused(native(given), cause);
    }
}

#[test]
fn a_source_is_stored_in_the_form_that_every_version_reads() {
    let source = |url| {
        compile(&format!(r#"kind = "sequence", source = {{ type = "leaf", key = "k", url = "{url}" }}"#))
    };
    let spec = source("jdbc:mysql://db/leaf?user=app&password=hunter2&useSSL=false").unwrap();
    assert_eq!(spec.definition().source.as_ref().unwrap().url, "mysql://app:hunter2@db/leaf");
    assert_refused(source("jdbc:mysql://db/leaf?socketFactory=a"), "`socketFactory`");
}
