//! What one seed is about: its generators, its machines and its kinds of fault.
//!
//! Each seed enables only some kinds, so that one fault does not always mask another.

use std::time::Duration;

use fahao_core::{Definition, Order, Reset, Scramble, Source, System};

use fahao_store::Replicas;

use crate::dice::Dice;

/// The first moment of a year, in UTC. Runs start shortly before it. It is a Monday, so that every period turns.
#[derive(Debug)]
pub(crate) struct NewYear {
    unix_ms: u64,
    /// The day before, and a day of the month before that.
    pub(crate) earlier_dates: [&'static str; 2],
}

const NEW_YEAR: NewYear = NewYear { unix_ms: 1_861_920_000_000, earlier_dates: ["2028-12-31", "2028-11-30"] };
const NEW_FISCAL_YEAR: NewYear =
    NewYear { unix_ms: 1_885_507_200_000, earlier_dates: ["2029-09-30", "2029-08-31"] };
const FISCAL_START: &str = "10-01";

/// A counter with a `reset` prints as its period, then this many digits.
pub(crate) const PERIOD_DIGITS: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Snowflake,
    Trend,
    Strict,
    Keyed,
    /// A strict snowflake.
    Timestamps,
    Dense,
    Uuid,
    Ulid,
}

/// What the director may do between calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Crash,
    Reboot,
    Shutdown,
    HandOver,
    Pause,
    /// A pause that the machine's elapsed clock does not count.
    Freeze,
    CutFromStore,
    CutFromPeers,
    StoreOutage,
    /// A node is replaced, and loses the store before its first call.
    ColdOutage,
    ClockStep,
    ClockLeap,
    CopyFolder,
    /// An older copy of the data folder is put back.
    OldFiles,
    /// The file system goes back to a snapshot, which keeps each file's birth.
    Rollback,
    Edit,
    Narrow,
    Delete,
    Anew,
    Advance,
    SourceRestart,
    Loss,
    Failover,
    Upgrade,
    /// The cluster moves to another store.
    Move,
    /// A site gives half of its share to a new one.
    Split,
}

/// The format that a cluster starts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Format 1, until the operator upgrades it.
    Released,
    /// Format 1, until it upgrades itself.
    New,
    Upgraded,
}

#[derive(Debug)]
pub(crate) struct Subject {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) definition: Definition,
}

impl Subject {
    pub(crate) fn resets(&self) -> bool {
        self.definition.reset.is_some()
    }

    pub(crate) fn is_scrambled(&self) -> bool {
        self.definition.scramble.is_some()
    }

    pub(crate) fn is_backdated(&self) -> bool {
        self.definition.backdate.is_some()
    }

    fn is_fiscal(&self) -> bool {
        self.definition.period_start.as_deref() == Some(FISCAL_START)
    }

    /// Whether it has periods that format 1 lacks. A client cannot issue such a sequence either.
    fn has_new_periods(&self) -> bool {
        self.is_backdated()
            || self.definition.period_start.is_some()
            || matches!(self.definition.reset, Some(Reset::Hourly | Reset::Weekly))
    }

    pub(crate) fn has_source(&self) -> bool {
        self.definition.source.is_some()
    }

    pub(crate) fn is_sequence(&self) -> bool {
        matches!(self.kind, Kind::Trend | Kind::Strict | Kind::Keyed | Kind::Dense)
    }

    pub(crate) fn is_leased(&self) -> bool {
        matches!(self.kind, Kind::Strict | Kind::Keyed | Kind::Timestamps)
    }

    /// The keys that its callers use.
    pub(crate) fn keys(&self) -> &'static [Option<u8>] {
        match self.kind {
            Kind::Dense => &[None, Some(b'a'), Some(b'b')],
            Kind::Keyed => &[Some(b'a'), Some(b'b'), Some(b'c'), Some(b'd'), Some(0xff)],
            _ => &[None],
        }
    }

    pub(crate) fn is_lendable(&self) -> bool {
        matches!(self.kind, Kind::Snowflake | Kind::Trend) && !self.is_scrambled() && !self.has_new_periods()
    }
}

/// The odds, as one in so many, of a fault at each opportunity; 0 is never.
#[derive(Debug)]
pub(crate) struct Odds {
    pub(crate) grant: u64,
    pub(crate) store_call: u64,
    pub(crate) message: u64,
    pub(crate) clock_read: u64,
    pub(crate) file_write: u64,
    pub(crate) idempotency_key: u64,
}

#[derive(Debug)]
pub(crate) struct Scenario {
    pub(crate) subjects: Vec<Subject>,
    pub(crate) nodes: usize,
    pub(crate) clients: usize,
    pub(crate) new_year: NewYear,
    pub(crate) start_ms: u64,
    /// How long after the faults the year turns, if not during them.
    pub(crate) eve_ms: u64,
    /// How long faults go on.
    pub(crate) length_ms: u64,
    /// The longest pause, partition or delay.
    pub(crate) longest_ms: u64,
    pub(crate) steps: u64,
    pub(crate) faults: Vec<Fault>,
    pub(crate) odds: Odds,
    /// How far a machine's clocks may run fast or slow, in thousandths.
    pub(crate) drift: u64,
    pub(crate) store_has_clock: bool,
    pub(crate) offline_start: bool,
    pub(crate) auto_recover: bool,
    pub(crate) format: Format,
    /// How many database servers there are, whether the nodes' URL lists them, and what it promises.
    pub(crate) servers: usize,
    pub(crate) lists_servers: bool,
    pub(crate) replicas: Replicas,
    /// No node is killed or stopped, so a failover must need no operator.
    pub(crate) spares_nodes: bool,
    /// Callers of plain dense counters also use scripts, and read and set them.
    pub(crate) has_counter_code: bool,
}

impl Scenario {
    pub(crate) fn new(dice: &Dice) -> Self {
        let is_long = dice.one_in(500);
        let names = &["default", "second", "third"][..if dice.one_in(12) { 2 + dice.index(2) } else { 1 }];
        let mut subjects: Vec<_> = names.iter().map(|name| subject(dice, name, is_long)).collect();
        let mut faults = faults(dice, &subjects);
        let fails_over = faults.contains(&Fault::Failover);
        let spares_nodes = fails_over && dice.one_in(2);
        faults.retain(|fault| {
            !spares_nodes
                || !matches!(
                    fault,
                    Fault::Crash
                        | Fault::Reboot
                        | Fault::Shutdown
                        | Fault::CopyFolder
                        | Fault::OldFiles
                        | Fault::Move
                        | Fault::Split
                )
        });
        let replicas = match dice.between(1, 8) {
            1..=3 if fails_over => Replicas::All,
            4 if fails_over => Replicas::Synchronous,
            _ => Replicas::Unstated,
        };
        let needs_upgrade = subjects
            .iter()
            .any(|it| matches!(it.kind, Kind::Keyed | Kind::Timestamps) || it.has_new_periods());
        let format = match dice.between(1, 8) {
            1 | 2 if !fails_over && !needs_upgrade => Format::Released,
            3 => Format::New,
            _ => Format::Upgraded,
        };
        faults.retain(|fault| *fault != Fault::Upgrade || format == Format::Released);
        // Long enough for a silent node to be struck off.
        let is_slow = fails_over && dice.one_in(25);
        let has = |fault| faults.contains(&fault);
        let length_ms = match (is_long, has(Fault::Loss)) {
            (true, _) => dice.spread(70_000, 2_000_000),
            (_, true) => dice.between(4000, 9000),
            _ if is_slow => dice.between(60_000, 120_000),
            _ if fails_over => dice.between(5000, 14_000),
            _ if has(Fault::Move) || has(Fault::Split) => dice.between(3000, 9000),
            _ => dice.spread(700, 7000),
        };
        // Long before any clock is in the next period, a process may hold a range of it.
        let first = &mut subjects[0];
        let is_eve = has(Fault::Loss) && first.kind == Kind::Trend && first.resets() && dice.one_in(2);
        let eve_ms = if is_eve { dice.between(660_000, 840_000) } else { 0 };
        if is_eve {
            first.definition.outage_budget = None;
        }
        let new_year = if subjects.iter().any(Subject::is_fiscal) { NEW_FISCAL_YEAR } else { NEW_YEAR };
        // The numbers of a dense reply that a failover has lost go to other callers.
        let risks_replies = fails_over && subjects.iter().any(|it| it.kind == Kind::Dense);
        let sometimes = |low, high| if dice.one_in(2) { dice.spread(low, high) } else { 0 };
        Self {
            nodes: dice.pick(&[1, 2, 2, 2, 2, 3, 3, 3, 4]),
            clients: if subjects.iter().any(Subject::is_lendable) { dice.pick(&[0, 0, 1, 2]) } else { 0 },
            start_ms: new_year.unix_ms - eve_ms - dice.between(0, length_ms),
            new_year,
            eve_ms,
            length_ms,
            longest_ms: if is_long || is_slow { length_ms } else { dice.pick(&[300, 1500, 1500, 5000]) },
            steps: dice.between(12, 40),
            odds: Odds {
                grant: sometimes(3, 20),
                store_call: if is_long { sometimes(10, 300) } else { sometimes(30, 300) },
                message: sometimes(3, 20),
                clock_read: if is_long { 0 } else { sometimes(60, 600) },
                file_write: sometimes(5, 40),
                idempotency_key: if risks_replies { dice.pick(&[0, 2, 2, 4]) } else { sometimes(2, 8) },
            },
            // Past 4.7% either way, a lease's tenth no longer covers it.
            drift: if has(Fault::Loss) || fails_over {
                dice.pick(&[0, 45])
            } else {
                dice.pick(&[0, 0, 1, 45, 45, 45, 400])
            },
            store_has_clock: dice.one_in(2),
            offline_start: !has(Fault::Rollback) && !spares_nodes && dice.one_in(2),
            auto_recover: has(Fault::Loss) && dice.one_in(3),
            format,
            servers: match replicas {
                _ if !fails_over => 1,
                Replicas::Synchronous => 2,
                _ => dice.pick(&[2, 2, 3]),
            },
            lists_servers: replicas == Replicas::All
                || (fails_over && replicas == Replicas::Unstated && dice.one_in(2)),
            replicas,
            spares_nodes,
            has_counter_code: subjects.iter().any(|it| it.kind == Kind::Dense) && dice.one_in(2),
            subjects,
            faults,
        }
    }

    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    pub(crate) fn keeps_leases(&self) -> bool {
        self.drift < 47 && !self.has(Fault::Freeze)
    }
}

fn faults(dice: &Dice, subjects: &[Subject]) -> Vec<Fault> {
    use Fault::*;
    let any = |kind| subjects.iter().any(|subject| subject.kind == kind);
    let (has_files, has_leases) = (any(Kind::Snowflake), subjects.iter().any(Subject::is_leased));
    let has_reserves = has_files || any(Kind::Trend);
    let has_owners = has_leases || any(Kind::Dense);
    let odds = [
        (Crash, 2),
        (Reboot, 5),
        (Shutdown, 2),
        (HandOver, if has_owners { 4 } else { 0 }),
        (Pause, 2),
        (Freeze, 8),
        (CutFromStore, 3),
        (CutFromPeers, if has_owners { 2 } else { 6 }),
        (StoreOutage, 5),
        (ColdOutage, if has_reserves { 3 } else { 10 }),
        (ClockStep, 3),
        (ClockLeap, 6),
        (CopyFolder, if has_files { 3 } else { 20 }),
        (OldFiles, if has_files { 4 } else { 20 }),
        (Rollback, if has_files { 8 } else { 0 }),
        (Edit, 3),
        (Narrow, 5),
        (Delete, 8),
        (Anew, 12),
        (Advance, if subjects.iter().any(Subject::is_sequence) { 5 } else { 0 }),
        (SourceRestart, if subjects.iter().any(Subject::has_source) { 2 } else { 0 }),
        (Loss, 10),
        (Failover, 6),
        (Upgrade, 2),
        (Move, 12),
        (Split, 12),
    ];
    let mut faults: Vec<_> = odds.iter().filter(|(_, odds)| dice.one_in(*odds)).map(|pair| pair.0).collect();
    // Mixtures that fahao does not claim to survive.
    if faults.contains(&Rollback) {
        faults.retain(|fault| !matches!(fault, ClockStep | ClockLeap | Freeze | Edit | Loss | Failover));
    }
    if faults.contains(&Failover) {
        faults.retain(|fault| *fault != Loss);
    }
    if faults.contains(&Loss) {
        faults.retain(|fault| !matches!(fault, Anew | Move));
    }
    if faults.contains(&Loss) || faults.contains(&Failover) {
        faults.retain(|fault| *fault != ClockLeap);
    }
    faults
}

fn subject(dice: &Dice, name: &'static str, is_long: bool) -> Subject {
    let kind = match dice.between(1, 50) {
        1..=17 => Kind::Snowflake,
        18..=27 => Kind::Trend,
        28..=41 => dice.pick(&[Kind::Strict, Kind::Strict, Kind::Keyed, Kind::Timestamps]),
        42..=49 => Kind::Dense,
        _ => dice.pick(&[Kind::Uuid, Kind::Ulid]),
    };
    let mut definition = match kind {
        Kind::Snowflake => snowflake(dice),
        Kind::Trend if dice.one_in(6) => Definition::sequence().start(1).increment(1).source(Source::new(
            System::Redis,
            "redis://source",
            name,
        )),
        Kind::Trend => sequence(dice, Order::Trend),
        Kind::Strict => sequence(dice, Order::Strict),
        Kind::Keyed => keyed(dice),
        Kind::Timestamps => timestamps(dice),
        Kind::Dense => sequence(dice, Order::Dense),
        Kind::Uuid => Definition::uuid(),
        Kind::Ulid => Definition::ulid(),
    };
    retune(dice, kind, &mut definition);
    if is_long {
        (definition.outage_budget, definition.lease) = (None, None);
    }
    // Longer than any leap of a clock.
    Subject { name, kind, definition: definition.idempotency_ttl(Duration::from_hours(30 * 24)) }
}

/// Few workers and few IDs a tick, so that numbers change hands and ticks fill up.
fn snowflake(dice: &Dice) -> Definition {
    let (layout, tick) = dice.pick(&[
        ("time:41 worker:6 sequence:2", "10ms"),
        ("time:41 worker:6 sequence:2", "100ms"),
        ("time:41 worker:6 sequence:4", "1s"),
        ("time:41 worker:6 sequence:1", "1ms"),
        ("time:30 worker:6 sequence:14", "20s"),
        ("twitter", "1ms"),
    ]);
    let mut definition = Definition::snowflake().layout(layout).tick(tick);
    definition.scramble = dice.one_in(30).then_some(Scramble::Whole);
    definition.workers(dice.pick(&["0-1", "0-2", "0-3", "0-7"]))
}

fn timestamps(dice: &Dice) -> Definition {
    let (layout, tick) = dice.pick(&[
        ("tso", "1ms"),
        ("twitter", "1ms"),
        ("time:41 sequence:1", "10ms"),
        ("time:41 sequence:2 worker:4", "100ms"),
        ("time:41 sequence:4", "1s"),
    ]);
    Definition::snowflake().order(Order::Strict).layout(layout).tick(tick)
}

fn keyed(dice: &Dice) -> Definition {
    let mut definition = sequence(dice, Order::Strict).keyed(true).sections(dice.pick(&[1, 2, 3, 3]));
    (definition.reset, definition.format, definition.period_start, definition.timezone) = Default::default();
    definition
}

fn sequence(dice: &Dice, order: Order) -> Definition {
    let (start, increment) = dice.pick(&[(1, 1), (1, 1), (0, 1), (2, 3), (1000, 10)]);
    let mut definition = Definition::sequence().order(order).start(start).increment(increment);
    // A bounded counter is granted in small ranges.
    definition.max = dice.one_in(2).then(|| start + increment * dice.spread(50, 50_000));
    if dice.one_in(4) {
        return with_periods(dice, definition);
    }
    definition.scramble = (definition.max.is_none() && dice.one_in(15)).then_some(Scramble::Whole);
    definition
}

fn with_periods(dice: &Dice, mut definition: Definition) -> Definition {
    let (reset, date) = dice.pick(&[
        (Reset::Hourly, "%Y%m%d%H"),
        (Reset::Daily, "%Y%m%d"),
        (Reset::Daily, "%Y%m%d"),
        (Reset::Weekly, "%G%V"),
        (Reset::Monthly, "%Y%m"),
        (Reset::Yearly, "%Y"),
    ]);
    let takes_dates = definition.order == Some(Order::Dense) && reset != Reset::Hourly;
    definition.backdate = (takes_dates && dice.one_in(2)).then_some(Duration::from_hours(90 * 24));
    let definition = definition.reset(reset).format(format!("{{date:{date}}}{{n:{PERIOD_DIGITS}}}"));
    match reset {
        // That is midnight in UTC.
        Reset::Daily if dice.one_in(3) => definition.timezone("-01:00").period_start("23:00"),
        Reset::Yearly if dice.one_in(2) => definition.period_start(FISCAL_START),
        _ => definition,
    }
}

/// Picks new values for the keys that may be edited freely.
pub(crate) fn retune(dice: &Dice, kind: Kind, definition: &mut Definition) {
    let millis = |choices: &[u64]| Some(Duration::from_millis(dice.pick(choices)));
    definition.outage_budget = millis(&[1000, 3000, 10_000, 900_000]);
    match kind {
        Kind::Snowflake => {
            definition.max_drift = millis(&[0, 100, 1000, 1000, 5000]);
            definition.max_workers = Some(dice.pick(&[1, 1, 1, 3]));
        }
        Kind::Timestamps => definition.max_drift = millis(&[0, 100, 1000, 5000]),
        // So few that keys are evicted.
        Kind::Keyed => {
            definition.max_keys = Some(dice.pick(&[2, 2, 500]) * u64::from(definition.sections.unwrap_or(3)))
        }
        _ => {}
    }
    if matches!(kind, Kind::Strict | Kind::Keyed | Kind::Timestamps) {
        definition.lease = millis(&[200, 500, 1000, 2000]);
    }
}
