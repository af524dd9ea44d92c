package fahao.client;

import fahao.client.FahaoException.Kind;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;

/** Time, a worker number and a sequence, inside windows that are reserved ahead. */
final class SnowflakeSupply extends Supply {
    /** A quiet tick starts below this, so that {@code id % n} is even for as many shards. */
    private static final long SPREAD = 1024;
    private static final long MAX_DRIFT_MS = 3_600_000;
    /** With several workers stamps stay true. This much lead only covers the coarseness of a sleep. */
    private static final long SEVERAL_WORKERS_DRIFT_MS = 4;
    /** IDs a millisecond at which the coarse clock is cheaper than the clock. */
    private static final long BUSY = 200;
    private static final long YEAR_MS = 365 * 86_400_000L;
    private static final long PACE_MS = 50;

    final Windows windows;
    /** Gives a random number below its argument. A trace puts its own in its place. */
    LongUnaryOperator random = bound -> ThreadLocalRandom.current().nextLong(bound);
    private final Layout layout;
    private final Format format;
    private final long sequenceMask;
    private final long sequenceStep;
    private final long lastTick;
    private final long driftMs;

    /** The last ID issued, without the caller's fields; or SPENT, which reads as a full tick. No ID recurs. */
    private final AtomicLong cursor = new AtomicLong(SPENT);
    /** The wall clock's reading when the cursor's tick was last found current. */
    private volatile long checkedAtMs;
    /** The same while this generator is busy, when the coarse clock may vouch for the tick. Else a time long past. */
    private volatile long coarseLimitMs = -1;

    /** The highest tick stamped. It only rises, and within it so does the worker number. */
    private long tick = -1;
    private long worker;
    /** That worker's next sequence value, while the cursor is shut; its first one, while the cursor is open. */
    private long nextSequence;
    private int workersInTick;
    private long issued;
    private long busyAtMs;

    SnowflakeSupply(Terms terms, Layout layout, Format format, Clock clock) {
        super(terms, clock);
        this.layout = layout;
        this.format = format;
        Json snowflake = terms.reply.object("snowflake");
        sequenceMask = layout.sequence.mask();
        sequenceStep = layout.sequence.place(1);
        lastTick = snowflake.number("last_tick", 0, layout.lastTick());
        int maxWorkers = (int) snowflake.number("max_workers", 1, Integer.MAX_VALUE);
        long allowedMs = snowflake.number("max_drift_ms", 0, MAX_DRIFT_MS);
        driftMs = maxWorkers > 1 ? Math.min(allowedMs, SEVERAL_WORKERS_DRIFT_MS) : allowedMs;
        windows = new Windows(this, layout, lastTick, maxWorkers);
        if (layout.startMs(lastTick + 1) - Terms.serverMs(terms.reply) < YEAR_MS) {
            Fahao.LOG.warning("the layout of \"" + name + "\" runs out of time at " + end()
                    + "; plan a successor whose IDs cannot equal its own");
        }
    }

    @Override
    long place(IdRequest request) {
        return layout.place(request.fieldNames, request.fieldValues);
    }

    @Override
    String print(long id) {
        return format == null ? Long.toString(id) : format.snowflake(id);
    }

    @Override
    long drawFast() {
        if (CoarseClock.wallMs > coarseLimitMs && clock.wallMs() != checkedAtMs) {
            return SPENT;
        }
        while (true) {
            long last = cursor.get();
            if ((last & sequenceMask) == sequenceMask) {
                return SPENT;
            }
            if (cursor.compareAndSet(last, last + sequenceStep)) {
                return last + sequenceStep;
            }
        }
    }

    @Override
    long draw() {
        long issuedBefore = issued;
        shut();
        long wallMs = clock.wallMs();
        if (issued - issuedBefore >= BUSY * Math.max(1, wallMs - checkedAtMs)) {
            CoarseClock.start();
            busyAtMs = wallMs;
        }
        long nowMs = timeline.advance(wallMs, clock.elapsedUs());
        wantsRefill = timeline.needsWitness();
        long now = layout.tickAt(nowMs);
        boolean isCurrent = tick >= 0 && tick >= now;
        boolean isFull = nextSequence > layout.sequence.highest();
        if (!isCurrent || isFull && !takeNextWorker()) {
            long refusal = beginTick(now, nowMs, isFull && tick + 1 >= now);
            if (refusal < 0) {
                return refusal;
            }
        }
        long id = layout.firstId(tick, worker) | layout.sequence.place(nextSequence);
        checkedAtMs = wallMs;
        coarseLimitMs = Math.abs(wallMs - busyAtMs) <= 1 ? wallMs : -1;
        cursor.set(id);
        return id;
    }

    /** Goes on in a full tick with a higher worker number, if one covers it. */
    private boolean takeNextWorker() {
        long higher = windows.workerAbove(worker, tick);
        if (higher < 0) {
            wantsRefill |= windows.wantMore();
            return false;
        }
        worker = higher;
        nextSequence = 0;
        windows.noteUse(++workersInTick);
        return true;
    }

    /** Moves to the next tick that may be stamped and gives 0, or gives the reason why not. */
    private long beginTick(long now, long nowMs, boolean isBusy) {
        long wanted = Math.max(tick + 1, now);
        if (wanted > lastTick) {
            throw new FahaoException(Kind.EXHAUSTED, "the layout of \"" + name + "\" ran out of time at " + end()
                    + "; move to a new generator whose IDs cannot equal this one's, such as one whose `format`"
                    + " begins with another letter. Another epoch, tick or layout alone would repeat them");
        }
        long next = windows.firstTickFrom(wanted);
        if (next < 0) {
            return SPENT;
        }
        earlyMs = layout.startMs(next) - nowMs - driftMs;
        if (earlyMs > 0) {
            return EARLY;
        }
        tick = next;
        worker = windows.workerAbove(-1, next);
        workersInTick = 1;
        nextSequence = isBusy || sequenceStep > 1 ? 0 : random.applyAsLong(Math.min(SPREAD, sequenceMask + 1));
        return 0;
    }

    private Instant end() {
        return Instant.ofEpochMilli(layout.startMs(lastTick + 1));
    }

    /** The first tick that nothing has been issued in. */
    long nextTick() {
        return tick + 1;
    }

    @Override
    Json plan(boolean callerWaits) {
        long now = layout.tickAt(nowMs());
        return now > lastTick && !callerWaits ? null : windows.plan(callerWaits || timeline.needsWitness());
    }

    @Override
    void accept(Json request, Json reply) {
        long serverMs = Terms.serverMs(reply);
        windows.accept(request, reply, serverMs);
        timeline.hear(serverMs, clock);
    }

    @Override
    boolean isHarmedByFailureOf(Json request) {
        return windows.isHarmedByFailureOf(request);
    }

    @Override
    void shut() {
        long last = cursor.getAndSet(SPENT);
        if (last != SPENT) {
            long after = layout.sequence.read(last) + 1;
            issued += after - nextSequence;
            nextSequence = after;
        }
    }

    @Override
    List<Json> giveBacks() {
        return windows.giveBacks();
    }

    @Override
    long paceMs() {
        return windows.isHurried() ? 0 : PACE_MS;
    }

    @Override
    boolean mayBorrow() {
        return true;
    }

    @Override
    void report(GeneratorStatus status) {
        shut();
        long nowMs = nowMs();
        long next = Math.max(tick + 1, layout.tickAt(nowMs));
        status.issuedHere = issued;
        status.workers = windows.workersFrom(next);
        status.timeLeft = Duration.ofMillis(status.workers.isEmpty() ? 0 : layout.startMs(windows.end()) - nowMs);
    }
}
