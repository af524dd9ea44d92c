package fahao.client;

import fahao.client.FahaoException.Kind;
import java.lang.System.Logger.Level;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** Time, a worker number and a sequence, inside windows that are reserved ahead. */
final class SnowflakeGenerator extends LocalGenerator {
    /** A quiet tick starts below this, so that {@code id % n} is even for as many shards. */
    private static final long SPREAD = 1024;
    /** A disagreement with the server beyond this is a wrong clock, not skew. */
    private static final long LEAP_MS = 10_000;
    private static final long MAX_DRIFT_MS = 3_600_000;
    private static final long YEAR_MS = 365 * 86_400_000L;
    private static final long PACE_MS = 50;

    /** Ticks of one worker number that are this process's alone: from, up to but not including until. */
    private record Window(long worker, long from, long until, String receipt) {
    }

    private final Layout layout;
    private final long sequenceMask;
    private final long sequenceStep;
    private final long lastTick;
    private final long driftMs;
    private final Timeline timeline;
    /** The end of the last window held on each worker number. */
    private final Map<Long, Long> ceilings = new HashMap<>();

    /** The last ID issued, without the caller's fields; or SPENT, which reads as a full tick. No ID recurs. */
    private final AtomicLong cursor = new AtomicLong(SPENT);
    /** The wall clock's reading when the cursor's tick was last found current. */
    private volatile long checkedAtMs;

    /** The highest tick stamped. It only rises. */
    private long tick = -1;
    private long firstOfTick;
    /** The tick's next sequence value, while the cursor is shut. */
    private long nextSequence;
    private Window window;
    private boolean isRenewable;
    private long renewAtUs;

    SnowflakeGenerator(Nodes nodes, Terms terms, Clock clock) {
        super(nodes, terms, clock);
        Json snowflake = terms.reply().object("snowflake");
        layout = Layout.read(snowflake);
        sequenceMask = layout.sequence.mask();
        sequenceStep = layout.sequence.place(1);
        lastTick = snowflake.number("last_tick", 0, layout.lastTick());
        driftMs = snowflake.number("max_drift_ms", 0, MAX_DRIFT_MS);
        long serverMs = Terms.serverMs(terms.reply());
        // A short window leaves less room for skew.
        timeline = new Timeline(Math.min(LEAP_MS, budgetMs / 4), serverMs, clock);
        if (layout.startMs(lastTick + 1) - serverMs < YEAR_MS) {
            LOG.log(Level.WARNING, "the layout of \"{0}\" runs out of time at {1};"
                    + " plan a successor whose IDs cannot equal its own", name, end());
        }
    }

    @Override
    public long getAsLong() {
        return place(IdRequest.NONE) | draw();
    }

    @Override
    public Decoded decode(long id) {
        return layout.decode(id);
    }

    @Override
    long place(IdRequest request) {
        return layout.place(request.fieldNames, request.fieldValues);
    }

    @Override
    long drawFast() {
        long wallMs = clock.wallMs();
        while (true) {
            long last = cursor.get();
            if ((last & sequenceMask) == sequenceMask || wallMs != checkedAtMs) {
                return SPENT;
            }
            if (cursor.compareAndSet(last, last + sequenceStep)) {
                return last + sequenceStep;
            }
        }
    }

    @Override
    long drawOrWait(long deadline) {
        shut();
        long wallMs = clock.wallMs();
        long nowMs = timeline.advance(wallMs, clock.elapsedUs());
        if (timeline.needsWitness()) {
            wakeKeeper();
        }
        long now = layout.tickAt(nowMs);
        boolean isFull = nextSequence > layout.sequence.highest();
        if (tick < 0 || tick < now || isFull) {
            long next = Math.max(Math.max(tick + 1, now), window == null ? 0 : window.from());
            if (!mayStamp(next, nowMs, deadline)) {
                return SPENT;
            }
            boolean isBusy = isFull && tick + 1 >= now;
            long spread = isBusy || sequenceStep > 1 ? 1 : Math.min(SPREAD, sequenceMask + 1);
            tick = next;
            firstOfTick = layout.firstId(tick, window.worker());
            nextSequence = ThreadLocalRandom.current().nextLong(spread);
        }
        long id = firstOfTick | layout.sequence.place(nextSequence);
        checkedAtMs = wallMs;
        cursor.set(id);
        return id;
    }

    /** Whether a new tick may be stamped at once. If not, it has waited. */
    private boolean mayStamp(long next, long nowMs, long deadline) {
        if (next > lastTick) {
            throw new FahaoException(Kind.EXHAUSTED, "the layout of \"" + name + "\" ran out of time at " + end()
                    + "; move to a new generator whose IDs cannot equal this one's, such as one whose `format`"
                    + " begins with another letter. Another epoch, tick or layout alone would repeat them");
        }
        if (window == null || next >= window.until()) {
            awaitGrant(deadline);
            return false;
        }
        long earlyMs = layout.startMs(next) - nowMs - driftMs;
        if (earlyMs <= 0) {
            return true;
        }
        long nanos = TimeUnit.MILLISECONDS.toNanos(earlyMs);
        if (nanos > deadline - System.nanoTime()) {
            throw new FahaoException(Kind.UNAVAILABLE, "\"" + name + "\" is as far ahead of the clock as `max_drift`"
                    + " allows, and the wait would pass the timeout; retry, or use a layout with more sequence bits");
        }
        pause(nanos);
        return false;
    }

    private Instant end() {
        return Instant.ofEpochMilli(layout.startMs(lastTick + 1));
    }

    @Override
    Json.Raw plan(boolean callerWaits) {
        long elapsedUs = clock.elapsedUs();
        long nowMs = timeline.advance(clock.wallMs(), elapsedUs);
        if (layout.tickAt(nowMs) > lastTick && !callerWaits) {
            return null;
        }
        if (!isRenewable) {
            return Json.write("action", "claim", "length_ms", horizonMs());
        }
        if (!callerWaits && elapsedUs - renewAtUs < 0 && !timeline.needsWitness()) {
            return null;
        }
        return Json.write(
                "action", "extend", "worker", window.worker(), "receipt", window.receipt(), "length_ms", horizonMs());
    }

    @Override
    void accept(Json reply) {
        long serverMs = Terms.serverMs(reply);
        if (isRenewable && reply.flag("lost")) {
            isRenewable = false;
        } else {
            long from = reply.number("from", 0, lastTick);
            Window granted = new Window(reply.number("worker", 0, (1L << layout.workerBits()) - 1), from,
                    reply.number("until", from + 1, lastTick + 1), reply.text("receipt"));
            window = isRenewable ? extended(granted) : claimed(granted, serverMs);
            isRenewable = true;
            ceilings.put(window.worker(), window.until());
            // With a fifth gone, so that an outage finds most of the window left.
            renewAtUs = clock.elapsedUs() + horizonMs() * 1000 / 5;
        }
        timeline.hear(serverMs, clock);
    }

    /** A tick that has begun is finished on the old worker number, whose window still covers it. */
    private Window claimed(Window granted, long serverMs) {
        if (granted.from() < ceilings.getOrDefault(granted.worker(), 0L)) {
            throw overlap("the window from tick " + granted.from() + " on worker " + granted.worker());
        }
        timeline.reach(Math.min(layout.startMs(granted.from()), serverMs));
        return granted;
    }

    private Window extended(Window granted) {
        if (granted.worker() != window.worker() || !granted.receipt().equals(window.receipt())
                || granted.from() > window.until()) {
            throw FahaoException.badReply("it extends another window");
        }
        if (granted.until() < window.until()) {
            throw overlap("the extension to tick " + granted.until());
        }
        return new Window(window.worker(), window.from(), granted.until(), window.receipt());
    }

    @Override
    void shut() {
        long last = cursor.getAndSet(SPENT);
        if (last != SPENT) {
            nextSequence = layout.sequence.read(last) + 1;
        }
    }

    @Override
    Json.Raw giveBack() {
        if (window == null) {
            return null;
        }
        String unused = Long.toString(Math.max(tick + 1, window.from()));
        return Json.write(
                "action", "give_back", "worker", window.worker(), "receipt", window.receipt(), "unused", unused);
    }

    @Override
    long paceMs() {
        return PACE_MS;
    }
}
