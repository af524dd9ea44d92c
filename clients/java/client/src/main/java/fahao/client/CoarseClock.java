package fahao.client;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** The wall clock for the price of one load, while a snowflake is busy enough to need it. Only stamps rest on it. */
final class CoarseClock {
    /** The wall clock as of the last tick; at rest, a time that has never come. */
    static volatile long wallMs = Long.MAX_VALUE;

    private static final long TICK_NANOS = 500_000;
    private static final int TICKS_BEFORE_REST = 40;
    private static final int TICKS_BEFORE_END = 200;
    /** Ticks until the thread ends, or 0 if there is none. So no thread outlives an application that is unloaded. */
    private static final AtomicInteger LEFT = new AtomicInteger();

    private CoarseClock() {
    }

    /** Keeps it running for the next few milliseconds. */
    static void start() {
        if (LEFT.getAndSet(TICKS_BEFORE_END) == 0) {
            Threads.daemon("fahao-clock", CoarseClock::run).start();
        }
    }

    private static void run() {
        int left = TICKS_BEFORE_END;
        while (left > 0) {
            wallMs = left > TICKS_BEFORE_END - TICKS_BEFORE_REST ? System.currentTimeMillis() : Long.MAX_VALUE;
            LockSupport.parkNanos(TICK_NANOS);
            left = LEFT.decrementAndGet();
        }
    }
}
