//! Every history of a few moves, by holders who may work from stale snapshots and may never hear their replies.

use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_core::{Definition, Order};
use fahao_store::{Key, Probe, Record, Replication, Token};

use super::batch::{self, Answer, Command, CounterOp, Slots};
use super::counters::{self, Counter, CounterAction, RangeRequest};
use super::failover::Review;
use super::format::{self, Stored};
use super::generator::{GeneratorRecord, Version};
use super::identity::Identity;
use super::leases::{self, Lease, Offer, Undrawn};
use super::margins::Recovery;
use super::moves::{Change, Holder};
use super::receipts::Stamp;
use super::resume::WindowLog;
use super::terms::Term;
use super::window::{Window, WindowRequest};
use super::windows::{self, Claimant};
use super::witness::Witness;
use super::{Move, Run, Snapshot, invariants, keys, losses};

const NAMES: [&str; 2] = ["a", "b"];

fn record(value: &impl Stored, token: u128) -> Record {
    Record { token: Token(token), writes: token as u64, value: format::encode(value) }
}

fn identity() -> Identity {
    Identity::found("cluster".into(), &Probe::default())
}

fn version(definition: Definition) -> Arc<Version> {
    let generator =
        GeneratorRecord::new(&definition.compile().unwrap(), &identity(), 0, None, [0; 32]).unwrap();
    Arc::new(Version::parse("g", &record(&generator, 1)).unwrap())
}

/// One mark in the store, its two would-be holders, and all that they have issued.
#[derive(Clone)]
struct World {
    generator: Arc<Version>,
    key: Key,
    stored: Option<Record>,
    hands: [Hand; 2],
    issued: BTreeSet<u64>,
    history: Vec<(usize, Step)>,
}

#[derive(Clone, Default)]
struct Hand {
    /// The record as this holder last knew it.
    seen: Option<Record>,
    /// The numbers, or ticks, that it may issue.
    run: Run,
    receipt: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Read,
    Issue,
    Reserve,
    /// The commit is applied, and the holder never learns of it.
    ReserveUnheard,
    GiveBack,
}

type Kind = fn(&mut World, usize, Step);

impl World {
    /// Makes a move from what `who` last saw. Gives the grant if the commit was applied and heard of.
    fn transact<G>(&mut self, who: usize, step: Step, make: impl FnOnce(&Snapshot) -> Move<G>) -> Option<G> {
        let (keys, seen) = ([self.key.clone()], self.hands[who].seen.clone());
        let (identity, generator) = (Arc::new(identity()), Some(self.generator.clone()));
        let records = vec![seen.clone()];
        let made = make(&Snapshot {
            identity,
            identity_token: Token(0),
            generator,
            keys: &keys,
            records,
            is_cached: true,
        });
        let write = made.writes.first()?;
        assert_eq!(
            invariants::broken(&self.key, seen.as_ref(), write, false).unwrap(),
            None,
            "{:?}",
            self.history
        );
        let (Change::Put(value), true) = (&write.change, seen == self.stored) else { return None };
        let writes = self.history.len() as u64;
        self.stored = Some(Record { token: Token(writes.into()), writes, value: value.clone() });
        if step == Step::ReserveUnheard {
            return None;
        }
        self.hands[who].seen = self.stored.clone();
        Some(made.release())
    }

    fn issue(&mut self, run: Run) {
        for number in run.numbers() {
            assert!(self.issued.insert(number), "{number} was issued twice after {:?}", self.history);
        }
    }

    /// Tries every way to go on for `depth` steps. Returns the most numbers that any history issued.
    fn explore(mut self, kind: Kind, depth: usize) -> usize {
        use Step::*;
        let mut most = 0;
        // The holders are alike, so the first step need only be tried for one.
        for who in 0..if depth == 0 { 0 } else { 1 + usize::from(!self.history.is_empty()) } {
            for step in [Read, Issue, Reserve, ReserveUnheard, GiveBack] {
                let Hand { seen, run, .. } = &self.hands[who];
                if (step == Read && *seen == self.stored) || (step == Issue && run.count == 0) {
                    continue;
                }
                let mut next = self.clone();
                next.history.push((who, step));
                match step {
                    Read => next.hands[who].seen = next.stored.clone(),
                    Issue => {
                        let one = next.hands[who].run.take(1);
                        next.issue(one);
                    }
                    _ => kind(&mut next, who, step),
                }
                most = most.max(next.explore(kind, depth - 1));
            }
        }
        // A holder may issue all that it holds at any moment, however long it has slept.
        self.hands.clone().into_iter().for_each(|hand| self.issue(hand.run));
        most.max(self.issued.len())
    }
}

fn explore(definition: Definition, key: Key, kind: Kind) {
    let (stored, hands, issued, history) = Default::default();
    let most = World { generator: version(definition), key, stored, hands, issued, history }.explore(kind, 6);
    assert!(most >= 6, "no history issued more than {most} numbers");
}

impl Hand {
    fn add(&mut self, run: Run) {
        if !self.run.absorb(run) {
            self.run = run;
        }
    }

    /// Stops issuing, and returns what is left.
    fn empty(&mut self) -> Run {
        let (unused, emptied) = (self.run, Run { count: 0, ..self.run });
        self.run = emptied;
        unused
    }
}

#[test]
fn ranges_never_overlap() {
    explore(Definition::sequence().increment(3), keys::counter("g", 0), |world, who, step| {
        let receipt = world.hands[who].receipt.clone();
        if step == Step::GiveBack {
            let unused = world.hands[who].empty().first;
            world.transact(who, step, |snapshot| {
                counters::give_back_range(snapshot, &receipt, unused).unwrap()
            });
            return;
        }
        let request = RangeRequest { want: 2, after: Some(receipt), ..RangeRequest::default() };
        if let Some((run, _)) =
            world.transact(who, step, |snapshot| counters::reserve(snapshot, &request).unwrap())
        {
            world.hands[who].add(run);
            world.hands[who].receipt = counters::receipt(world.stored.as_ref().unwrap().token);
        }
    });
}

#[test]
fn windows_never_overlap_whatever_the_clocks_say() {
    let definition = Definition::snowflake().layout("time:41 worker:1 sequence:2").epoch("0");
    explore(definition, keys::worker("g", 0), |world, who, step| {
        let (Hand { run, receipt, .. }, log) = (world.hands[who].clone(), &mut WindowLog::default());
        let held = Window { worker: 0, from: run.first, until: run.first + run.count, receipt };
        // One clock stands still, and the other runs.
        let request = WindowRequest { now_ms: (who * world.history.len()) as i64, length_ms: 1 + who as u64 };
        let claimant = Claimant { holder: &world.history.len().to_string(), client: None, label: "" };
        let granted = match step {
            Step::GiveBack => {
                world.hands[who] = Hand { seen: world.hands[who].seen.clone(), ..Hand::default() };
                world.transact(who, step, |snapshot| {
                    windows::give_back_window(snapshot, &held, run.first, log).unwrap()
                });
                None
            }
            _ if run.count == 0 => {
                world.transact(who, step, |it| windows::claim(it, 0, claimant, request, log).unwrap())
            }
            _ => (world.transact(who, step, |snapshot| {
                windows::extend(snapshot, &held, None, "", request).unwrap()
            }))
            .map(|longer| Window { from: held.from, ..longer.unwrap() }),
        };
        if let Some(Window { from, until, receipt, .. }) = granted {
            world.hands[who].run = Run { first: from, count: until - from, step: 1, period: 0 };
            world.hands[who].receipt = receipt;
        }
    });
}

#[test]
fn a_strict_sequence_repeats_nothing_even_if_no_lease_is_waited_out() {
    explore(Definition::sequence().order(Order::Strict), keys::counter("g", 0), |world, who, step| {
        let Hand { run, receipt: term, .. } = world.hands[who].clone();
        if step == Step::GiveBack {
            world.hands[who].empty();
            world.hands[who].receipt.clear();
            world.transact(who, step, |snapshot| leases::release(snapshot, &term, run).unwrap());
            return;
        }
        let mut holder = format!("{} {}", NAMES[who], world.history.len());
        let granted = world.transact(who, step, |snapshot| {
            let is_renewal = leases::is_held_by(snapshot, &term).unwrap();
            let undrawn =
                is_renewal.then_some(Undrawn { period: 0, end: run.first + run.count, count: run.count });
            holder = if is_renewal { term } else { holder.clone() };
            let lease = Lease { address: String::new(), length_us: 1, shared: None };
            Offer::new(snapshot, 0, undrawn).unwrap().lease(&holder, lease, run.count + 1, 1, 100)
        });
        if let Some((run, _)) = granted {
            world.hands[who].add(run);
            world.hands[who].receipt = holder;
        }
    });
}

#[test]
fn dense_numbers_never_repeat_though_the_counter_is_set() {
    explore(Definition::sequence().order(Order::Dense), Key::new("dense/g", ""), |world, who, step| {
        let next = CounterAction::Next { count: 1, consecutive: false };
        let actions = if step == Step::GiveBack { [CounterAction::Set(2), next] } else { [next, next] };
        let commands = actions.map(|action| Command::Counter(CounterOp { key: None, action }, None));
        let slots = Slots { counters: [(Vec::new(), 0)].into(), ..Slots::default() };
        let answers = world
            .transact(who, step, |snapshot| batch::apply(snapshot, &slots, commands.iter(), 0, 0).unwrap());
        for answer in answers.into_iter().flatten() {
            if let Ok(Answer::Issued(drawn)) = answer {
                world.issue(drawn.runs[0]);
            }
        }
    });
}

fn counter(period: u32, next: u64, from: u64) -> Counter {
    Counter { next, from, period, recoveries: 0 }
}

#[test]
fn a_repair_leaves_the_higher_of_any_two_marks() {
    let all = || (0..2).flat_map(|period| (0..4).map(move |next| counter(period, next, next / 2)));
    for (seen, stored) in all().flat_map(|seen| all().map(move |stored| (seen, stored))) {
        let (key, old) = (keys::counter("g", 0), Some(record(&stored, 1)));
        let made = losses::repair(&[(key.clone(), record(&seen, 2))], std::slice::from_ref(&old), None);
        let write = &made.unwrap().writes[0];
        let Change::Put(value) = &write.change else { panic!("a repair only puts") };
        let merged: Counter = format::decode(value).unwrap();
        assert_eq!((merged.period, merged.next), (seen.period, seen.next).max((stored.period, stored.next)));
        assert_eq!(
            (merged.from, invariants::broken(&key, old.as_ref(), write, true).unwrap()),
            (merged.next, None)
        );
    }
}

#[test]
fn a_write_that_breaks_an_invariant_is_named() {
    let broken = |key: Key, old: Record, made: Move<()>| {
        invariants::broken(&key, Some(&old), &made.writes[0], false).unwrap()
    };
    let (nothing, own) = (|| Move::granting(()), |token| Some(Holder::Token(Token(token))));
    let on_mark = |made| broken(keys::counter("g", 0), record(&counter(1, 10, 5), 1), made);
    assert_eq!(on_mark(nothing().mark(0, &counter(1, 20, 0), 10..20, None)), None);
    assert_eq!(on_mark(nothing().mark(0, &counter(1, 20, 0), 9..20, None)), Some(2));
    assert_eq!(on_mark(nothing().mark(0, &counter(1, 20, 0), 10..21, None)), Some(2));
    assert_eq!(on_mark(nothing().mark(0, &counter(1, 5, 5), 0..0, own(1))), None);
    assert_eq!(on_mark(nothing().mark(0, &counter(1, 4, 4), 0..0, own(1))), Some(3));
    assert_eq!(on_mark(nothing().mark(0, &counter(1, 9, 5), 0..0, own(2))), Some(3));
    assert_eq!(on_mark(nothing().put(0, &counter(0, 99, 0))), Some(3));
    assert_eq!(on_mark(nothing().change(0, Change::Delete)), Some(3));

    let (old, restarted) = (version(Definition::sequence().start(5)), version(Definition::sequence()));
    assert_eq!(
        broken(keys::generator("g"), record(&old.record, 1), nothing().put(0, &restarted.record)),
        Some(6)
    );

    let on_identity =
        |old: &Identity, new: &Identity| broken(keys::identity(), record(old, 1), nothing().put(0, new));
    let stopped = identity().stopped(&identity(), Some("a loss".into()));
    assert_eq!(
        on_identity(
            &stopped,
            &stopped.clone().recovered(Recovery::default(), "term".into(), &Probe::default())
        ),
        None
    );
    assert_eq!(on_identity(&stopped, &identity()), Some(7));
    assert_eq!(on_identity(&identity().upgraded("term".into(), &Probe::default()), &identity()), Some(8));
}

#[test]
fn a_record_that_older_nodes_cannot_read_needs_the_upgrade() {
    let made = Move::granting(()).change(0, Change::Put(b"2 {}".into()));
    let check =
        |identity: Identity| invariants::check_format(&identity, &keys::generator("g"), &made.writes[0]);
    assert!(check(identity()).unwrap_err().detail().ends_with("run `fahao upgrade`"));
    assert_eq!(check(identity().upgraded("term".into(), &Probe::default())), Ok(()));
}

#[test]
fn an_entry_into_the_first_term_that_is_cut_short_leaves_nothing_of_that_term_to_miss() {
    let (mut witness, counter) = (Witness::default(), Key::new("dense/g", ""));
    let (before, after) = (record(&Counter::default(), 1), record(&Counter::default(), 2));
    let read = [keys::identity(), counter.clone()];
    let expected = witness.before_read(&read).unwrap();
    witness.after_read(&read, &expected, &[Some(record(&identity(), 1)), Some(before.clone())]).unwrap();

    let upgraded = identity().upgraded("first".into(), &Probe::default());
    let term = upgraded.term().unwrap();
    witness.begin_entry(term, Review::Stop, &[]).unwrap();
    witness.end_review(vec![(counter.clone(), Some(after))]);
    // Another promotion comes before the node has a seat. A server that lacked any of these would stop the cluster.
    assert_eq!(witness.begin_entry(term, Review::Stop, &[]).unwrap(), [(counter, before)]);
}

fn replicated(server: &str) -> Probe {
    let replication = Replication { is_replicated: true, ..Replication::default() };
    Probe { server: server.into(), replication, ..Probe::default() }
}

/// The roll call that a node which `knew` some term begins on a server that holds `stored`.
fn roll_call(stored: &Term, knew: Option<&Term>, name: &str) -> Term {
    stored.succeed(0, knew, None, name.into(), &replicated(name))
}

/// The replies that a node puts back in `term`, on a server that holds its receipt number `horizon`.
fn replies_put_back(witness: &mut Witness, term: &Term, horizon: u64) -> usize {
    let receipts = [Some(record(&Stamp { serial: horizon, at_ms: 0 }, 1))];
    let reviewed = witness.begin_entry(term, Review::PutBack, &receipts).unwrap();
    let entered = identity().with_term(term.clone());
    witness.end_entry(&record(&entered, 1), entered);
    reviewed.iter().filter(|(key, _)| keys::is_reply(key)).count()
}

/// The first term, and a node in it that has committed a reply which no replica has confirmed.
fn node_with_a_reply() -> (Term, Witness) {
    let (first, mut witness) = (Term::first("first".into(), &replicated("first")), Witness::default());
    replies_put_back(&mut witness, &first, 0);
    witness.seen.note_reply(&Key::new("replies/g", "invoice"), &record(&Counter::default(), 1));
    (first, witness)
}

#[test]
fn a_reply_is_not_put_back_over_a_term_that_granted_while_its_node_answered_another() {
    let (first, mut witness) = node_with_a_reply();
    let (granted, never_opened) = (roll_call(&first, None, "a").granting(), roll_call(&first, None, "b"));
    assert_eq!(replies_put_back(&mut witness, &never_opened, 0), 1);
    assert_eq!(replies_put_back(&mut witness, &roll_call(&granted, Some(&never_opened), "c"), 0), 0);
}

#[test]
fn nor_after_its_node_has_heard_of_that_term_on_a_server_that_holds_the_reply() {
    let (first, mut witness) = node_with_a_reply();
    let granted = roll_call(&first, None, "a").granting();
    let failed_back = roll_call(&first, Some(&granted), "b");
    assert_eq!(replies_put_back(&mut witness, &failed_back, 9), 0);
    assert_eq!(replies_put_back(&mut witness, &roll_call(&granted, Some(&failed_back), "c"), 0), 0);
}

#[test]
fn replies_that_were_void_in_a_term_stay_void_on_a_server_that_missed_it() {
    let first = Term::first("first".into(), &replicated("first"));
    let granted = roll_call(&first, None, "a").granting();
    let failed_back = roll_call(&first, Some(&granted), "b").granting();
    assert!(!granted.is_void(1) && failed_back.is_void(1));
    assert!(roll_call(&granted, Some(&failed_back), "c").is_void(1));
}

#[test]
fn where_two_servers_opened_terms_of_one_number_the_replies_of_neither_are_repeated() {
    let (first, mut witness) = node_with_a_reply();
    let [own, rival] = ["a", "b"].map(|name| roll_call(&first, None, name).granting());
    replies_put_back(&mut witness, &own, 0);
    witness.seen.note_reply(&Key::new("replies/g", "invoice"), &record(&Counter::default(), 1));
    let (plain, met) = (roll_call(&own, Some(&own), "c"), roll_call(&rival, Some(&own), "d"));
    assert!(!plain.is_void(2) && met.is_void(1) && met.is_void(2));
    assert!(roll_call(&rival, Some(&met), "e").is_void(2));
    assert_eq!(replies_put_back(&mut witness, &plain, 0), 1);
    assert_eq!(replies_put_back(&mut witness, &met, 0), 0);
}

#[test]
fn after_many_fail_backs_it_is_the_earliest_void_terms_that_are_forgotten() {
    let mut term = Term::first("first".into(), &replicated("first"));
    for round in 0..20 {
        let granted = roll_call(&term, None, &format!("a{round}")).granting();
        term = roll_call(&term, Some(&granted), &format!("b{round}")).granting();
    }
    // Only the server that is failed back to, in a term that never opens, learns that the last of those is void.
    let elsewhere = roll_call(&term, None, "c").granting();
    let never_opened = roll_call(&term, Some(&elsewhere), "d");
    let elsewhere = roll_call(&elsewhere, Some(&elsewhere), "e").granting();
    let failed_back = roll_call(&never_opened, Some(&elsewhere), "f");
    assert!(failed_back.is_void(term.number()) && !failed_back.is_void(1));
}
