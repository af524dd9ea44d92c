package fahao.client;

import java.util.ArrayDeque;
import java.util.Deque;

/** A sequence that rises in this process: ranges are reserved ahead, and sized by demand. */
final class TrendGenerator extends LocalGenerator {
    /** The stock at which even an idle generator is refilled. */
    private static final long LOW_STOCK = 500;
    private static final long MAX_RANGE = 1_000_000_000;
    /** One range takes at most this fraction of what is left of the counter. */
    private static final long SHARE = 1000;
    /** Demand is measured each time a slice runs dry, which should be about this often. */
    private static final double SLICES_A_SECOND = 16;
    private static final long SMALLEST_SLICE = 64;

    private final long start;
    private final long increment;
    private final long last;
    private final Demand demand = new Demand();
    /** Reserved and not in the slice, in ascending order. */
    private final Deque<Run> stock = new ArrayDeque<>();
    private volatile Slice slice = new Slice(new Run(0, 0, 1));
    private long inStock;
    private long inSlice;
    private long asked;
    private long highestGranted = -1;
    /** How many numbers nobody had reserved, at the last grant. */
    private long left = Long.MAX_VALUE;
    private String receipt;

    TrendGenerator(Nodes nodes, Terms terms, Clock clock) {
        super(nodes, terms, clock);
        Json sequence = terms.reply().object("sequence");
        start = sequence.number("start");
        increment = sequence.number("increment", 1, Long.MAX_VALUE);
        last = sequence.number("last");
    }

    @Override
    public long getAsLong() {
        long id = slice.draw();
        return id != SPENT ? id : drawSlowly();
    }

    @Override
    long drawFast() {
        return slice.draw();
    }

    @Override
    long drawOrWait(long deadline) {
        long id = slice.draw();
        if (id != SPENT) {
            return id;
        }
        demand.record(inSlice, clock.elapsedUs());
        inSlice = 0;
        if (stock.isEmpty()) {
            awaitGrant(deadline);
            return SPENT;
        }
        // Never the whole stock, so that a refill is asked for before it is gone.
        long size = Math.min(Math.max((long) (demand.rate() / SLICES_A_SECOND), SMALLEST_SLICE), inStock / 4 + 1);
        Run lowest = stock.removeFirst();
        Run taken = lowest.head(size);
        if (taken.count() < lowest.count()) {
            stock.addFirst(lowest.skip(taken.count()));
        }
        inSlice = taken.count();
        inStock -= inSlice;
        slice = new Slice(taken.skip(1));
        if (inStock + inSlice < lowWater()) {
            wakeKeeper();
        }
        return taken.first();
    }

    @Override
    long place(IdRequest request) {
        if (request.fieldNames.length > 0) {
            throw FahaoException.invalid("\"" + name + "\" is a sequence, so it takes no fields");
        }
        return 0;
    }

    /** The stock below which more is asked for. */
    private long lowWater() {
        long wanted = Math.max((long) (demand.rate() * horizonMs() / 1000), LOW_STOCK);
        return Math.min(wanted, left == 0 ? 0 : left / SHARE / 2 + 1);
    }

    @Override
    Json.Raw plan(boolean callerWaits) {
        long held = inStock + inSlice;
        long lowWater = lowWater();
        if (held >= lowWater && !callerWaits) {
            return null;
        }
        asked = Math.max(1, Math.min(2 * lowWater - held, MAX_RANGE));
        return Json.write("count", asked, "after", receipt);
    }

    @Override
    void accept(Json reply) {
        long first = reply.number("first", start, last);
        long step = reply.number("increment", 1, Long.MAX_VALUE);
        Run run = new Run(first, reply.number("count", 1, Math.min(asked - 1, (last - first) / step) + 1), step);
        if (step % increment != 0 || (first - start) % increment != 0) {
            throw FahaoException.badReply("its range is out of step with `start` and `increment`");
        }
        String newReceipt = reply.text("receipt");
        long newLeft = reply.number("left");
        if (first <= highestGranted) {
            throw overlap("the range from " + first);
        }
        receipt = newReceipt.isEmpty() ? null : newReceipt;
        left = newLeft;
        highestGranted = run.last();
        inStock += run.count();
        stock.addLast(!stock.isEmpty() && stock.getLast().runsInto(run) ? stock.removeLast().plus(run) : run);
    }

    @Override
    void shut() {
        Run rest = slice.close();
        if (rest.count() > 0) {
            stock.addFirst(
                    !stock.isEmpty() && rest.runsInto(stock.getFirst()) ? rest.plus(stock.removeFirst()) : rest);
        }
    }

    @Override
    Json.Raw giveBack() {
        if (stock.isEmpty() || receipt == null) {
            return null;
        }
        return Json.write("action", "give_back", "receipt", receipt, "unused", Long.toString(stock.getLast().first()));
    }

    @Override
    long paceMs() {
        return 0;
    }
}
