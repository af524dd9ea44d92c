//! Holds `/openapi.json` to the types that the server and its clients share.
//!
//! Every sample names all of its type's fields, so a new field does not compile until it is set here, and then
//! fails until it is documented.

use std::collections::BTreeSet;

use fahao_core::{Definition, ErrorKind, Layout};
use fahao_wire::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::openapi::check;
use crate::support::Node;

struct Document(Value);

impl Document {
    fn served() -> Self {
        Self(Node::start("").ask("GET /openapi.json").json())
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        schema["$ref"].as_str().map_or(schema, |target| self.0.pointer(&target[1..]).unwrap())
    }

    fn named(&self, name: &str) -> &Value {
        &self.0["components"]["schemas"][name]
    }

    fn operation(&self, id: &str) -> &Value {
        let paths = self.0["paths"].as_object().unwrap().values();
        paths
            .flat_map(|methods| methods.as_object().unwrap().values())
            .find(|it| it["operationId"] == id)
            .unwrap()
    }

    fn reply_of(&self, id: &str) -> &Value {
        self.resolve(&self.operation(id)["responses"]["200"]["content"]["application/json"]["schema"])
    }

    /// Each sample fits `schema` and is read back unchanged. Together they have every key that it lists.
    #[track_caller]
    fn fits<T: Serialize + DeserializeOwned>(&self, schema: &Value, samples: &[T]) {
        let (name, mut keys) = (std::any::type_name::<T>(), BTreeSet::new());
        for sample in samples.iter().map(|sample| json!(sample)) {
            check(&self.0, schema, &sample, name).unwrap();
            assert_eq!(json!(T::deserialize(&sample).unwrap()), sample);
            keys.extend(sample.as_object().unwrap().keys().cloned());
        }
        assert_eq!(keys, keys_of(schema), "{name}");
    }

    /// As `fits`, and a client reads it from a newer server, and from one that sends only what it must.
    #[track_caller]
    fn reply<T: Serialize + DeserializeOwned>(&self, schema: &Value, samples: &[T]) {
        self.fits(schema, samples);
        let mut sample = json!(samples[0]);
        sample["from_a_newer_server"] = json!({ "a": [1] });
        assert_eq!(json!(T::deserialize(&sample).unwrap()), json!(samples[0]));
        if let Some(required) = schema["required"].as_array() {
            sample.as_object_mut().unwrap().retain(|key, _| required.contains(&json!(key)));
            T::deserialize(&sample).unwrap();
        }
    }

    /// As `fits`, and a server refuses a key that it does not know.
    #[track_caller]
    fn request<T: Serialize + DeserializeOwned>(&self, id: &str, sample: T) {
        let mut misspelt = json!(sample);
        misspelt["misspelt"] = 1.into();
        assert!(T::deserialize(misspelt).is_err());
        self.fits(
            self.resolve(&self.operation(id)["requestBody"]["content"]["application/json"]["schema"]),
            &[sample],
        );
    }
}

fn keys_of(schema: &Value) -> BTreeSet<String> {
    schema["properties"].as_object().unwrap().keys().cloned().collect()
}

fn reason() -> fahao_core::Reason {
    fahao_core::reason!(sample, [start], "{value}", value = 1)
}

fn text() -> String {
    "text".into()
}

const BIG: Number = Number(u64::MAX);

#[test]
fn the_documents_about_ids_are_as_documented() {
    let document = Document::served();
    document.reply(document.reply_of("issue"), &[Issued { ids: vec![text()], period: Some(text()) }]);
    document
        .reply(document.reply_of("current"), &[Current { current: Some(BIG) }, Current { current: None }]);
    document.reply(document.reply_of("range"), &[Bounds { min: BIG, max: BIG }]);
    document.reply(document.reply_of("compose"), &[Composed { id: text(), issued: false }]);
    let fields = Fields(vec![("small".into(), 1), ("big".into(), u64::MAX)]);
    let decoded = Decoded {
        id: text(),
        unix_ms: Some(1),
        time: Some(text()),
        n: Some(BIG),
        period: Some(text()),
        key: Some(text()),
        warning: Some(text()),
        warning_reason: Some(reason()),
        fields,
        holder: Some(text()),
    };
    let matches = vec![Match { name: text(), decoded: decoded.clone() }];
    document.reply(document.reply_of("decode"), &[decoded]);
    document.reply(document.reply_of("identify"), &[Identified { matches }]);
    let keys =
        vec![KeyNumber { key: Some(text()), key_hex: Some(text()), period: Some(text()), current: BIG }];
    document.reply(document.reply_of("keys"), &[Keys { keys, next: Some(text()) }]);
}

#[test]
fn the_documents_about_generators_are_as_documented() {
    let document = Document::served();
    assert_eq!(
        keys_of(document.named("Definition")),
        Definition::KEYS.iter().map(|&key| key.into()).collect()
    );
    let definition = || AnyDefinition::from(Definition::uuid());
    let changes = Some(Definition::uuid().changes_to(&Definition::sequence().start(2)));
    let described = Described {
        name: text(),
        definition: definition(),
        revision: Some(text()),
        mark: Some(BIG),
        ceiling_ms: Some(1),
        created: Some(true),
        changes,
        warnings: Some(vec![text()]),
        warning_reasons: Some(vec![reason()]),
    };
    document.reply(document.reply_of("describe"), std::slice::from_ref(&described));
    let refused = vec![Refused { name: text(), refusal: text(), refusal_reason: Some(reason()) }];
    document.reply(&document.reply_of("list")["properties"]["refused"]["items"], &refused);
    document.reply(
        document.reply_of("list"),
        &[Listed { generators: vec![described], refused, cluster: vec![text()], site: Some(text()) }],
    );
    let explanation =
        Layout::parse("time:41 era:1=0 worker:9 sequence:12", Some("2020-01-01"), None).unwrap().explain();
    document.reply(document.reply_of("explain"), std::slice::from_ref(&explanation));
    let preview = Preview {
        issued: false,
        definition: definition(),
        explanation: Some(explanation),
        samples: vec![text()],
        warnings: vec![text()],
        warning_reasons: vec![reason()],
    };
    document.reply(document.reply_of("preview"), &[preview]);
    let floors = || Some([(text(), BIG)].into());
    document.request(
        "advance",
        Advance { above: Some(BIG), key: Some(text()), keys: floors(), keys_hex: floors() },
    );
    document.reply(
        document.reply_of("advance"),
        &[Advanced { name: text(), raised: Some(1), warning: Some(text()), warning_reason: Some(reason()) }],
    );
    document.reply(document.reply_of("detach"), &[Detached { name: text(), first: BIG }]);
}

#[test]
fn the_documents_about_reserving_are_as_documented() {
    let document = Document::served();
    let schema = document.reply_of("terms");
    let field = FieldTerms { name: text(), role: "constant".into(), shift: 1, bits: 1, value: Some(BIG) };
    let snowflake = SnowflakeTerms {
        epoch_ms: 1,
        tick_ms: 1,
        last_tick: BIG,
        max_drift_ms: 1,
        max_workers: 1,
        fields: vec![field],
    };
    let sequence = SequenceTerms { start: BIG, increment: 1, last: BIG, resets: true };
    document.reply(&schema["properties"]["snowflake"]["properties"]["fields"]["items"], &snowflake.fields);
    document.reply(&schema["properties"]["snowflake"], std::slice::from_ref(&snowflake));
    document.reply(&schema["properties"]["sequence"], std::slice::from_ref(&sequence));
    let terms = Terms {
        name: text(),
        kind: "sequence".into(),
        order: Some("trend".into()),
        local: true,
        owner: true,
        sections: vec![true, false],
        integer: true,
        format: Some(text()),
        outage_budget_ms: 1,
        now_ms: 1,
        snowflake: Some(snowflake),
        sequence: Some(sequence),
        definition: Some(Definition::sequence().into()),
    };
    document.reply(schema, &[terms]);

    for action in [Action::Claim, Action::Extend, Action::GiveBack] {
        let reservation = Reservation {
            action: Some(action),
            count: Some(BIG),
            period: Some(1),
            after: Some(text()),
            length_ms: Some(BIG),
            worker: Some(BIG),
            receipt: Some(text()),
            unused: Some(BIG),
        };
        document.request("reserve", reservation);
    }
    let range = Range { first: BIG, count: 1, increment: 1, period: 1, receipt: text(), left: BIG };
    let window = Window { worker: 1, from: BIG, until: BIG, receipt: text() };
    let grants = [Some(Grant::Range(range)), Some(Grant::Window(window)), None];
    document.reply(
        document.reply_of("reserve"),
        &grants.map(|grant| Reserved { lost: grant.is_none(), grant, now_ms: 1 }),
    );
}

#[test]
fn the_documents_about_the_cluster_and_errors_are_as_documented() {
    let (document, node) = (Document::served(), Node::start(""));
    let engine = node.server.engine();
    let status = ClusterStatus {
        node: engine.status(),
        nodes: engine.nodes().wait().unwrap(),
        issued: [(text(), 1)].into(),
        clients: Some(vec![fahao_engine::Loan::default()]),
    };
    document.reply(document.reply_of("status"), &[status]);
    document.request(
        "recover",
        Recover { margin: Some(BIG), margins: [(text(), BIG)].into(), site: Some(text()) },
    );
    document.reply(document.reply_of("lift"), &[fahao_wire::Lifted { lifted: true }]);
    document.reply(document.reply_of("recover"), &[Recovered { recovered: true }]);
    document.reply(document.reply_of("upgrade"), &[Upgraded { upgraded: true }]);
    let (mut failover, mut server) = (engine.status().failover, fahao_engine::ServerStatus::default());
    server.standing = "awaited".into();
    (failover.waiting, failover.warning, failover.servers) = (Some(text()), Some(text()), vec![server]);
    document.reply(&document.named("Failover")["properties"]["servers"]["items"], &failover.servers);
    document.reply(document.named("Failover"), &[failover]);
    document.request("excuse", Excuse { server: text() });
    document.reply(document.reply_of("excuse"), &[Excused { excused: text() }]);
    let problem = |kind: &ErrorKind| Problem {
        code: kind.code().into(),
        reason: reason(),
        status: 400,
        title: text(),
        type_uri: text(),
    };
    document.reply(document.named("Reason"), &[reason()]);
    document.reply(document.named("Problem"), &ErrorKind::ALL.iter().map(problem).collect::<Vec<_>>());
}

#[test]
fn an_id_is_taken_apart_in_the_same_words_on_line_and_off() {
    let node = Node::with("[generators.uuid]\nkind = 'uuid'");
    for name in ["default", "invoice", "uuid"] {
        let generator = node.server.engine().generator(name).wait().unwrap();
        let (id, mut offline) = (generator.next_string().unwrap(), Vec::new());
        generator.decode(&id).unwrap().write_json(&mut offline);
        assert_eq!(node.ask(&format!("GET /v1/ids/{name}/{id}")).body.as_bytes(), offline);
    }
}
