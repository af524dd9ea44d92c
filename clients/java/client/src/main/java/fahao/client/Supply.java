package fahao.client;

import java.util.List;
import java.util.function.LongSupplier;

/**
 * What decides a local generator's IDs: grants and clock readings go in, and IDs come out. It does no I/O and never
 * waits, so the shared traces are replayed against it.
 *
 * <p>One lock must be held for every method but {@link #drawFast}, {@link #place} and {@link #handle}.
 */
abstract class Supply {
    /** No ID: from {@link #drawFast}, try {@link #draw}; from that, a grant is needed. */
    static final long SPENT = -1;
    /** No ID until {@link #earlyMs} has passed. */
    static final long EARLY = -2;

    private static final long FIRST_HORIZON_MS = 60_000;
    /** A disagreement with the server beyond this is a wrong clock, not skew. */
    private static final long LEAP_MS = 10_000;

    final String name;
    final Clock clock;
    final Timeline timeline;
    /** Set by {@link #draw} when a grant should be asked for soon. */
    boolean wantsRefill;
    long earlyMs;
    private final long budgetMs;
    private final long openedUs;

    Supply(Terms terms, Clock clock) {
        this.clock = clock;
        name = terms.name;
        budgetMs = terms.budgetMs();
        openedUs = clock.elapsedUs();
        // A short window leaves less room for skew.
        timeline = new Timeline(Math.min(LEAP_MS, budgetMs / 4), Terms.serverMs(terms.reply), clock);
    }

    /** An ID with no lock taken, or {@link #SPENT}. */
    abstract long drawFast();

    /** An ID, {@link #SPENT} or {@link #EARLY}. */
    abstract long draw();

    /** The caller's fields in position. */
    abstract long place(IdRequest request);

    /** The text of an ID that was drawn since the lock was taken. */
    abstract String print(long id);

    /** The reservation to send now, or null. */
    abstract Json plan(boolean callerWaits);

    /** Checks the reply to a request, and takes its grant. */
    abstract void accept(Json request, Json reply);

    /** Notes that a request failed. Returns whether that leaves the generator short. */
    boolean isHarmedByFailureOf(Json request) {
        return true;
    }

    /** Makes {@link #drawFast} give nothing more, unless {@link #draw} is called again. */
    abstract void shut();

    /** The give-backs to send now that issuing has stopped for good. */
    abstract List<Json> giveBacks();

    /** The least time between two reservations. */
    abstract long paceMs();

    /** Whether a server's IDs may stand in when no grant can be had. */
    abstract boolean mayBorrow();

    /** Fills in what has been issued and what is held. */
    abstract void report(GeneratorStatus status);

    /** A faster way in for the calling thread alone, which falls back on {@code shared}. */
    LongSupplier handle(LongSupplier shared) {
        return shared;
    }

    /** This generator's time, in Unix milliseconds. */
    final long nowMs() {
        return timeline.advance(clock.wallMs(), clock.elapsedUs());
    }

    /** How far ahead to reserve. It grows with uptime, so that a crash loop burns little. */
    final long horizonMs() {
        return Math.min(budgetMs, Math.max(FIRST_HORIZON_MS, (clock.elapsedUs() - openedUs) / 1000));
    }

    /** A grant that goes back over an earlier one. Asking again would only climb through others' numbers. */
    final class Overlap extends RuntimeException {
        private static final long serialVersionUID = 1L;

        Overlap(String grant) {
            super("\"" + name + "\" has stopped, because " + grant + " goes back over an earlier grant: the store"
                    + " lost state, or the endpoints have unrelated stores; run `fahao recover` or correct the"
                    + " endpoints, then build a new client");
        }
    }
}
