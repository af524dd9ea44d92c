package fahao.client;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongSupplier;

/** A sequence that rises in this process: ranges are reserved ahead, and sized by demand. */
final class TrendSupply extends Supply {
    /** The stock at which even an idle generator is refilled. */
    private static final long LOW_STOCK = 500;
    private static final long MAX_RANGE = 1_000_000_000;
    /** One range takes at most this fraction of what is left of the counter. */
    private static final long SHARE = 1000;
    /** Demand is measured each time a slice runs dry, which should be about this often. */
    private static final double SLICES_A_SECOND = 16;
    private static final long SMALLEST_SLICE = 64;
    /** How early, beyond the horizon, the next period is reserved. */
    private static final long PERIOD_LEAD_MS = 10_000;
    private static final Run NOTHING = new Run(0, 0, 1);

    /** The numbers that callers draw without the lock. It stays empty if the sequence resets. */
    volatile Slice slice = new Slice(NOTHING);
    /** Tells handles to leave their blocks. */
    volatile boolean isStopped;
    private final long start;
    private final long increment;
    private final long last;
    private final Periods periods;
    private final Format format;
    private final Demand demand = new Demand();
    /** What is reserved and not in the slice, for the present period and the next. */
    private final TreeMap<Long, Ranges> stock = new TreeMap<>();
    /** The highest period used. It never goes back, whatever the clock does. */
    private long period;
    private long inSlice;
    private long issued;

    TrendSupply(Terms terms, Periods periods, Format format, Clock clock) {
        super(terms, clock);
        this.periods = periods;
        this.format = format;
        Json sequence = terms.reply.object("sequence");
        start = sequence.number("start");
        increment = sequence.number("increment", 1, Long.MAX_VALUE);
        last = sequence.number("last");
    }

    @Override
    long drawFast() {
        return slice.draw();
    }

    @Override
    LongSupplier handle(LongSupplier shared) {
        return new Handle(this, shared);
    }

    @Override
    long draw() {
        long id = slice.draw();
        if (id != SPENT) {
            return id;
        }
        count(inSlice);
        Ranges ranges = current();
        if (ranges.count == 0) {
            return SPENT;
        }
        // Never the whole stock, so that a refill is asked for before it is gone.
        long size = Math.min(Math.max((long) (demand.rate() / SLICES_A_SECOND), SMALLEST_SLICE), ranges.count / 4 + 1);
        // Each number of a sequence that resets is held against the clock.
        Run taken = ranges.take(periods == null ? size : 1);
        inSlice = taken.count;
        if (taken.count > 1) {
            slice = new Slice(taken.skip(1));
        }
        wantsRefill = ranges.count + inSlice < lowWater(ranges);
        return taken.first;
    }

    /** Notes that so many of the slice's numbers were issued, and that the slice is over. */
    private void count(long drawn) {
        demand.record(drawn, clock.elapsedUs());
        issued += drawn;
        inSlice = 0;
    }

    /** The present period's ranges, having moved on to the clock's period if that is later. */
    private Ranges current() {
        if (periods != null) {
            period = Math.max(period, periods.at(nowMs()));
            while (!stock.isEmpty() && stock.firstKey() < period) {
                stock.pollFirstEntry();
            }
        }
        return of(period);
    }

    private Ranges of(long which) {
        return stock.computeIfAbsent(which, absent -> new Ranges());
    }

    @Override
    long place(IdRequest request) {
        if (request.fieldNames.length > 0) {
            throw FahaoException.invalid("\"" + name + "\" is a sequence, so it takes no fields");
        }
        return 0;
    }

    @Override
    String print(long id) {
        return format == null ? Long.toString(id) : format.sequence(id, periods == null ? null : periods.date(period));
    }

    /** The stock below which more is asked for. */
    private long lowWater(Ranges ranges) {
        long wanted = Math.max((long) (demand.rate() * horizonMs() / 1000), LOW_STOCK);
        return Math.min(wanted, ranges.left == 0 ? 0 : ranges.left / SHARE / 2 + 1);
    }

    @Override
    Json plan(boolean callerWaits) {
        long held = current().count + inSlice;
        if (callerWaits || held < lowWater(of(period)) || periods != null && timeline.needsWitness()) {
            return request(period, held);
        }
        long next = period + 1;
        boolean isNear = periods != null && periods.at(nowMs() + horizonMs() + PERIOD_LEAD_MS) >= next;
        return isNear && of(next).count < lowWater(of(next)) ? request(next, of(next).count) : null;
    }

    private Json request(long which, long held) {
        long count = Math.max(1, Math.min(2 * lowWater(of(which)) - held, MAX_RANGE));
        return Json.of("count", count, "period", periods == null ? null : which, "after", of(which).receipt);
    }

    @Override
    void accept(Json request, Json reply) {
        long which = request.has("period") ? request.number("period") : 0;
        long serverMs = Terms.serverMs(reply);
        long first = reply.number("first", start, last);
        long step = reply.number("increment", 1, Long.MAX_VALUE);
        long most = Math.min(request.number("count") - 1, (last - first) / step) + 1;
        Run run = new Run(first, reply.number("count", 1, most), step);
        if (step % increment != 0 || (first - start) % increment != 0 || reply.number("period") != which) {
            throw FahaoException.badReply("its range is out of step with `start`, `increment` or the period");
        }
        String receipt = reply.text("receipt");
        long left = reply.number("left");
        if (which >= period && !of(which).add(run, receipt, left)) {
            throw new Overlap("the range from " + first);
        }
        timeline.hear(serverMs, clock);
    }

    @Override
    void shut() {
        isStopped = true;
        Run rest = slice.close();
        slice = new Slice(NOTHING);
        count(inSlice - rest.count);
        of(period).putBack(rest);
    }

    @Override
    List<Json> giveBacks() {
        List<Json> unused = new ArrayList<>();
        for (Map.Entry<Long, Ranges> entry : stock.entrySet()) {
            Ranges ranges = entry.getValue();
            if (ranges.count > 0 && ranges.receipt != null) {
                unused.add(Json.of("action", "give_back", "period", entry.getKey(), "receipt", ranges.receipt,
                        "unused", Long.toString(ranges.lastRun().first)));
            }
        }
        return unused;
    }

    @Override
    long paceMs() {
        return 0;
    }

    /** A server's numbers lie elsewhere in the counter, so they would break the rise. */
    @Override
    boolean mayBorrow() {
        return false;
    }

    @Override
    void report(GeneratorStatus status) {
        long undrawn = slice.undrawn();
        status.issuedHere = issued + inSlice - undrawn;
        status.numbersLeft = current().count + undrawn;
        double seconds = status.numbersLeft / Math.max(demand.rate(), 1e-9);
        status.timeLeft = Duration.ofMillis((long) Math.min(seconds * 1000, 2.0 * horizonMs()));
    }
}
