package fahao.client;

import java.util.concurrent.atomic.AtomicLongArray;

/** The hot path of a trend sequence: hands out the numbers of one run, each once, with no lock. */
final class Slice {
    /** The counter is in the middle of an array, so that it shares its cache line with nothing that is read. */
    private static final int TICKETS = 16;

    private final AtomicLongArray padded = new AtomicLongArray(2 * TICKETS);
    private final long first;
    private final long count;
    private final long step;

    Slice(Run run) {
        first = run.first();
        count = run.count();
        step = run.step();
    }

    /** The next number, or {@link LocalGenerator#SPENT}. */
    long draw() {
        long ticket = padded.getAndIncrement(TICKETS);
        return ticket < count ? first + ticket * step : LocalGenerator.SPENT;
    }

    /** Stops all drawing for good, and returns the numbers that nobody drew. */
    Run close() {
        return new Run(first, count, step).skip(Math.min(padded.getAndSet(TICKETS, count), count));
    }
}
