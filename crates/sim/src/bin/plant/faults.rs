//! The faults to plant. A *cut* is the name of a `rule!` in the engine's source.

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
    ("An edit keeps the keys that it does not name", &["patch-keeps"], "Snowflake,Narrow,Edit"),
    ("Only a name with no mark is defined anew", &["anew-unused"], "Anew"),
    ("Whoever holds its old definition gets no grant", &["anew-life"], "Anew"),
    ("A grant starts above an `advance`", &["advance-floor"], "Trend,Advance,Client"),
    ("Nodes drop what lies below an `advance`", &["drop-below-floor"], "Advance"),
    ("`advance` waits for the nodes", &["advance-wait"], "Advance"),
    ("The owner checks its lease after drawing, and before", &["lease-after", "lease-before"], "Strict"),
    ("A lease counts from before its write was sent", &["lease-from-sending"], "Strict"),
    ("A shorter lease is adopted before it is written", &["shorter-lease"], "Strict,Edit"),
    ("A successor waits out the lease", &["wait"], "Strict"),
    ("It waits a tenth more", &["tenth"], "Strict,Drift"),
    ("It waits anew for each token", &["wait-per-token"], "Strict"),
    ("Closing the dispenser returns only what nobody drew", &["close"], "Strict"),
    ("A caller joins only a forward not yet sent", &["late-join"], "Strict"),
    ("A strict sequence never goes back a period", &["strict-period"], "Strict,Reset"),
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
        "No name is defined anew after a recovery",
        "anew-recovered",
        "edits::a_name_that_may_have_issued_is_not_defined_anew",
    ),
    ("Survivors put back a name's last life", "repair-life", "edits::a_lost_definition_anew_is_put_back"),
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

/// The rules that only order or service rests on. They alone may live outside the engine's `protocol`, `transact`
/// and dispenser.
pub const HARMLESS_TO_UNIQUENESS: &[&str] = &[
    "advance-wait",
    "client-skew",
    "late-join",
    "lease-after",
    "lease-before",
    "lease-from-sending",
    "shorter-lease",
    "time-floor",
    "wait",
];
