package fahao.client;

/** The hot path of a trend sequence: hands out the numbers of one run, each once, with no lock. */
final class Slice extends Tickets {
    private static final long serialVersionUID = 1L;

    final long first;
    final long count;
    final long step;

    Slice(Run run) {
        first = run.first;
        count = run.count;
        step = run.step;
    }

    /** The next number, or {@link Supply#SPENT}. */
    long draw() {
        long ticket = getAndIncrement();
        return ticket < count ? first + ticket * step : Supply.SPENT;
    }

    long undrawn() {
        return Math.max(0, count - get());
    }

    /** Stops all drawing for good, and returns the numbers that nobody drew. */
    Run close() {
        return new Run(first, count, step).skip(Math.min(getAndSet(count), count));
    }
}
