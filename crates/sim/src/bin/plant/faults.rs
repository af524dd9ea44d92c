//! The faults to plant. Each takes one safety rule out of a copy of the source.

/// A change to the source, in force only while its name is in `FAHAO_PLANT`.
pub struct Cut {
    pub name: &'static str,
    /// Under `crates/`.
    pub file: &'static str,
    /// Must occur once. White space is ignored.
    pub find: &'static str,
    /// What takes its place: `$` stands for the text found, and `ON` for whether the cut is in force.
    pub put: &'static str,
}

macro_rules! cuts {
    ($($file:literal { $($name:literal: $find:literal => $put:literal,)+ })+) => {
        &[$($(Cut { name: $name, file: $file, find: $find, put: $put },)+)+]
    };
}

pub const CUTS: &[Cut] = cuts! {
    "store/src/memory.rs" {
        "compare": "records.get(op.key()).map(|record| record.token) != op.expected()"
            => "$ && !(ON && matches!(op, Op::Replace(..)) && op.key().folder.contains('/'))",
    }
    "engine/src/ledger/mod.rs" {
        "random-token": "Token(self.context.random())" => "if ON { Token(writes.into()) } else { $ }",
        "read-back": "!self.reads_back(&ops).await" => "!ON && $",
        "read-back-token": "found.token == token" => "ON || $",
        "identity": "ops.push(Op::Check(records::identity_key(), identity));" => "if !ON { $ }",
        "seen": "found.as_ref().is_none_or(|found| found.writes <= writes && found.token != token)" => "!ON && $",
    }
    "engine/src/ledger/book.rs" {
        "definition": "ops.push(Op::Check(records::generator_key(&self.name), view.entry.token));"
            => "if !ON { $ }",
        "range-floor": "let known = mark.map(|mark| mark.next" => "$.saturating_sub(ON.into())",
        "advance-floor": "generator.floors.get(&period).copied()" => "$.filter(|_| !ON)",
        "margin": "margin.saturating_mul(spec.increment)" => "if ON { 0 } else { $ }",
    }
    "engine/src/grants/mod.rs" {
        "invalidate": "self.origin.worker_file.iter().try_for_each(|file| file.drop_window(&window.receipt))?;"
            => "if !ON { $ }",
    }
    "engine/src/grants/ranges.rs" {
        "own-range": "receipt(token) == held" => "ON || $",
    }
    "engine/src/grants/windows.rs" {
        "window-floor": "resume_at.unwrap_or(ceiling)" => "if ON { resume_at.unwrap_or(0) } else { $ }",
        "own-window": "mark.holder.as_ref() == Some(&window.receipt)" => "ON || $",
        "narrowed-worker": "!spec.workers.contains(window.worker)" => "!ON && $",
    }
    "engine/src/grants/worker_file.rs" {
        "file-lock": "left.lock == lock" => "(ON || $)",
        "file-token": "window.worker == worker && window.receipt == holder" => "(ON && window.worker == worker) || $",
        "file-granted": "&& *granted" => "&& (ON || *granted)",
        "file-mark": "left.mark.max(" => "(if ON { 0 } else { left.mark }).max(",
        "file-boot-clock": "ticks.at(reach_ms) + 1" => "if ON { 0 } else { $ }",
        "file-wall-clock": "context.now_ms() + max_drift.as_millis() as i64" => "if ON { 0 } else { $ }",
        "file-first-reach": "contents.reach_ms = reach_ms.max(contents.reach_at(now.elapsed_us).unwrap_or(0));
            contents.elapsed_us = now.elapsed_us;" => "if !ON { $ }",
    }
    "engine/src/grants/lend.rs" {
        "client-skew": "request.now_ms.saturating_sub(now_ms).clamp(0, MAX_SKEW_MS)" => "if ON { 0 } else { $ }",
    }
    "engine/src/kinds/mod.rs" {
        "drop-below-floor": "self.floors.get(&run.period).copied()" => "$.filter(|_| !ON)",
    }
    "engine/src/kinds/lanes.rs" {
        "window-end": "lane.window.from.max(wanted) < lane.window.until" => "ON || $",
        "unused-ticks": "(lane.window.from.max(next_tick), lane.window)" => "if ON { (0, lane.window) } else { $ }",
    }
    "engine/src/kinds/trend.rs" {
        "trend-period": "period > state.period" => "$ || (ON && period < state.period)",
    }
    "engine/src/host/timeline.rs" {
        "time-floor": "wall_us.max(self.now_us + passed / 2)" => "if ON { wall_us } else { $ }",
    }
    "engine/src/kinds/counter.rs" {
        "dense-period": "mark.as_ref().map_or(0, |mark| mark.period)" => "if ON { 0 } else { $ }",
    }
    "engine/src/kinds/committer.rs" {
        "replay": "reply.expires_ms > now_ms" => "!ON && $",
        "reply-with-counter": "(memo, &answer)" => "(memo.filter(|_| !ON || work.counter().is_none()), &answer)",
    }
    "engine/src/kinds/strict/mod.rs" {
        "lease-before": "stale_at_us.min(self.lease_until())" => "if ON { stale_at_us } else { $ }",
        "lease-after": "is_leased.then_some(run)" => "(ON || is_leased).then_some(run)",
    }
    "engine/src/kinds/strict/owner.rs" {
        "owner-period": ".max(mark.period);" => ".max(if ON { 0 } else { mark.period });",
        "shorter-lease": "self.lease_until_us.fetch_min(until_us, Ordering::AcqRel);" => "if !ON { $ }",
        "lease-from-sending": "self.lease_until_us.store(until_us,"
            => "self.lease_until_us.store(if ON { self.context.elapsed_us() + length_us } else { until_us },",
        "earlier-term": "Option<Term> { let undrawn = self.dispenser.close();"
            => "$ if ON { self.dispenser.open(undrawn, 0); }",
        "earlier-term": "!term.stock.absorb(run)" => "$ && !(ON && !is_renewal && term.stock.count > 0)",
        "own-lease": "mark.holder.as_ref() == Some(&term.holder)" => "ON || $",
    }
    "engine/src/kinds/strict/follower.rs" {
        "wait": "!sighting.left(self.context.elapsed_us()).is_zero()" => "!ON && $",
        "tenth": "self.lease.length_us / 10" => "if ON { 0 } else { $ }",
        "wait-per-token": "earlier.token == token" => "ON || $",
        "direct-period": ".max(mark.period);" => ".max(if ON { 0 } else { mark.period });",
        "late-join": "&self.book.name, &holder, count)" => "&self.book.name, &holder, u64::strict_add(count, 16 * u64::from(ON)))",
        "late-join": "owner.failures = 0;" => "$ let mut group = group;
            if ON && self.state.lock().waiting.front().is_some_and(|late| late.count <= 16) {
                group.extend(self.take_group(16));
            }",
    }
    "engine/src/cluster/watch.rs" {
        "quiet": "QUIET.as_micros() as u64" => "if ON { 0 } else { $ }",
    }
    "engine/src/cluster/join.rs" {
        "quiet-at-start": "if self.meet_peers(&probe.server).await?" => "$ || ON",
    }
    "engine/src/cluster/peers.rs" {
        "tripwire": "if is_lost &&" => "$ !ON &&",
    }
    "engine/src/cluster/repair.rs" {
        "repair": "key.folder == GENERATORS || records::holds_marks(&key.folder)"
            => "($) && !(ON && key.folder != GENERATORS)",
        "repair-overlap": "let is_clear =" => "$ ON ||",
        "repair-count": "stored.writes > seen.writes" => "$ || (ON && stored.writes == seen.writes)",
        "repair-edition": "theirs.edition >= own.edition" => "ON || $",
    }
    "engine/src/cluster/definitions.rs" {
        "reborn": "recovery.at_ms < old_ms" => "ON || $",
        "narrow-recheck": "self.recheck().await?;" => "if !ON { $ }",
        "advance-wait": "self.context.sleep(QUIET).await;" => "if !ON { $ }",
        "narrow-margin": "view.frontier(spec, Some(mark), mark.period)" => "if ON { Some(mark.next) } else { $ }",
        "narrow-margin": "unstored.unwrap_or(spec.start)" => "if ON { spec.start } else { $ }",
    }
};

/// Each rule, the cuts that remove it, and the topics of the seeds worth trying.
///
/// Where another rule backs it up, the cuts remove both.
pub const TRIALS: &[(&str, &[&str], &str)] = &[
    ("A write is conditional on the stored token", &["compare"], "Trend"),
    ("Tokens are random, not versions", &["random-token"], "Dense"),
    ("A write whose outcome is unknown granted nothing", &["read-back"], "Dense"),
    ("Only its own token, read back, proves a write", &["read-back-token"], "Dense"),
    ("A range starts above the stored mark", &["range-floor"], "Trend"),
    ("A window starts above the stored ceiling", &["window-floor"], "Snowflake,Shutdown"),
    ("Nothing is stamped past a window's end", &["window-end"], "Snowflake"),
    ("Only unused ticks are given back", &["unused-ticks"], "Snowflake,Shutdown"),
    ("A range is given back only from the holder's own last write", &["own-range"], "Trend,Shutdown"),
    ("So is a window, and extended too", &["own-window"], "Snowflake"),
    ("So is a lease", &["own-lease"], "Strict"),
    ("A grant is conditional on the definition", &["definition"], "Narrow"),
    ("A grant is conditional on the cluster's identity", &["identity"], "Loss"),
    (
        "A worker number that has left the pool is not extended",
        &["narrowed-worker"],
        "Snowflake,Narrow,Client",
    ),
    ("A grant starts above an `advance`", &["advance-floor"], "Trend,Advance,Client"),
    ("Nodes drop what lies below an `advance`", &["drop-below-floor"], "Advance"),
    ("`advance` waits for the nodes", &["advance-wait"], "Advance"),
    ("The owner checks its lease after drawing, and before", &["lease-after", "lease-before"], "Strict"),
    ("A lease counts from before its write was sent", &["lease-from-sending"], "Strict"),
    ("A shorter lease is adopted before it is written", &["shorter-lease"], "Strict,Edit"),
    ("A successor waits out the lease", &["wait"], "Strict"),
    ("It waits a tenth more", &["tenth"], "Strict,Drift"),
    ("It waits anew for each token", &["wait-per-token"], "Strict"),
    ("Nothing is kept from an earlier term", &["earlier-term"], "Strict"),
    ("A caller joins only a forward not yet sent", &["late-join"], "Strict"),
    ("An owner never goes back a period", &["owner-period"], "Strict,Reset"),
    ("Nor does a strict draw without an owner", &["direct-period"], "Strict,Reset"),
    ("Nor does a dense counter", &["dense-period"], "Dense,Reset"),
    ("Nor does a trend sequence's node, or its time", &["trend-period", "time-floor"], "Trend,Reset"),
    ("An idempotency key's IDs are replayed", &["replay"], "Dense"),
    ("They are committed with a dense counter", &["reply-with-counter"], "Dense"),
    (
        "A worker file counts only under the lock that it was written under",
        &["file-lock"],
        "Snowflake,CopyFolder",
    ),
    ("It counts only while the store names its holder", &["file-token"], "Snowflake,OldFiles"),
    ("An offline start uses only a window known to be granted", &["file-granted"], "Snowflake,Offline"),
    ("A node resumes above the file's mark", &["file-mark", "file-wall-clock"], "Snowflake,ClockStep,Crash"),
    ("It resumes above what the boot clock allows", &["file-boot-clock"], "Snowflake,OldFiles"),
    (
        "The file bounds a window's stamps before the first is made",
        &["file-first-reach", "file-wall-clock"],
        "Snowflake,OldFiles",
    ),
    ("The file is invalidated before a give-back", &["invalidate"], "Snowflake,Offline,Shutdown"),
    (
        "A window is lengthened for a client whose clock is ahead",
        &["client-skew"],
        "Snowflake,Client,ClockStep",
    ),
    ("A node compares what it reads with what it saw", &["seen"], "Loss"),
    ("A node notices that its own report was lost", &["tripwire"], "Loss"),
    ("No grant is taken for three seconds after a failover", &["quiet"], "Loss"),
    ("Nor by a node that starts just after one", &["quiet-at-start"], "Loss"),
    ("Survivors put back the marks that they saw", &["repair"], "Snowflake,Loss"),
    ("Survivors put back the latest definition", &["repair-edition"], "Loss,Narrow"),
    ("A recovery skips its margin", &["margin"], "Loss"),
    ("So does a sequence that is made again after it", &["reborn"], "Loss"),
    ("The mark that narrowing answers with includes that margin", &["narrow-margin"], "Loss,Narrow"),
];

/// The rules whose removal no seed catches: each with its cut, and the engine's test that does catch it.
pub const DIRECTED: &[(&str, &str, &str)] = &[
    (
        "An older worker file is not trusted to know today's drift",
        "file-wall-clock",
        "snowflake::an_older_worker_file_repeats_nothing_after_a_larger_drift_or_a_step_ahead",
    ),
    (
        "Where two windows overlap, neither holder may give back",
        "repair-overlap",
        "loss::where_a_lost_window_overlaps_a_later_one_neither_is_given_back",
    ),
    (
        "A repair outranks every version that its node saw",
        "repair-count",
        "loss::a_node_lets_go_of_a_lost_edit_for_a_later_one_with_the_same_write_count",
    ),
    (
        "Narrowing takes no mark from a store that has gone back",
        "narrow-recheck",
        "loss::narrowing_gives_no_bound_from_a_store_that_has_gone_back",
    ),
];
