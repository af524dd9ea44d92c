package fahao.client;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/** The hot path of a trend sequence: hands out the numbers of one run, each once, with no lock. */
final class Slice {
    private static final VarHandle LONGS = MethodHandles.arrayElementVarHandle(long[].class);
    /** The counter is in the middle of an array, so that it shares its cache line with nothing that is read. */
    private static final int TICKETS = 16;

    private final long[] padded = new long[2 * TICKETS];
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
        long ticket = (long) LONGS.getAndAdd(padded, TICKETS, 1L);
        return ticket < count ? first + ticket * step : LocalGenerator.SPENT;
    }

    /** Stops all drawing for good, and returns the numbers that nobody drew. */
    Run close() {
        long drawn = (long) LONGS.getAndSet(padded, TICKETS, count);
        return new Run(first, count, step).skip(Math.min(drawn, count));
    }
}
