package fahao.client;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Pauses between tries. They double, with jitter so that clients do not come back together. */
final class BackOff {
    /** The longest pause while a caller waits. */
    static final long URGENT_MS = 250;
    /** The longest pause while none does. */
    static final long IDLE_MS = 2000;

    private static final long FIRST_MS = 10;

    private BackOff() {
    }

    static long pauseNanos(int failures, long mostMs) {
        long nanos = TimeUnit.MILLISECONDS.toNanos(Math.min(FIRST_MS << Math.min(failures - 1, 20), mostMs));
        return ThreadLocalRandom.current().nextLong(nanos / 2, nanos);
    }

    /** The pause between claims while a server's IDs stand in. Many clients may be asking a full pool. */
    static long borrowingNanos(int failures) {
        return pauseNanos(Math.min(failures, 20) + 7, 10_000);
    }

    static void sleep(long nanos) {
        try {
            TimeUnit.NANOSECONDS.sleep(nanos);
        } catch (InterruptedException e) {
            throw FahaoException.interrupted(e);
        }
    }
}
