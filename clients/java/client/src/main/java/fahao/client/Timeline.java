package fahao.client;

/**
 * The time that a snowflake stamps. It never goes back, and follows the wall clock only while the server's clock
 * agrees, because windows are granted by the server's. Uniqueness does not rest on it. Not thread-safe.
 */
final class Timeline {
    private final long toleranceUs;
    /** The server's time minus elapsed time, which stays put when the wall clock steps. */
    private long serverLeadUs;
    /** The wall clock minus the server's, when the server was last heard. */
    private long heardGapUs;
    private long gapUs;
    private long nowUs;
    private long floorUs;
    private long elapsedUs;

    Timeline(long toleranceMs, long serverMs, Clock clock) {
        toleranceUs = toleranceMs * 1000;
        elapsedUs = clock.elapsedUs();
        hear(serverMs, clock);
    }

    void hear(long serverMs, Clock clock) {
        serverLeadUs = serverMs * 1000 - clock.elapsedUs();
        heardGapUs = (clock.wallMs() - serverMs) * 1000;
        gapUs = heardGapUs;
    }

    /** The time in Unix milliseconds, given a fresh reading of both clocks. */
    long advance(long wallMs, long newElapsedUs) {
        long passedUs = Math.max(0, newElapsedUs - elapsedUs);
        elapsedUs += passedUs;
        long serverUs = elapsedUs + serverLeadUs;
        gapUs = wallMs * 1000 - serverUs;
        long believedUs = Math.abs(gapUs) <= toleranceUs ? wallMs * 1000 : serverUs;
        // Half speed lets a clock that went back catch up, while IDs keep rising.
        nowUs = Math.max(Math.max(believedUs, floorUs), nowUs + passedUs / 2);
        return nowUs / 1000;
    }

    /** Makes the next reading at least a time that the server has reached. */
    void reach(long unixMs) {
        floorUs = unixMs * 1000;
    }

    /** Whether the wall clock has leapt since the server was heard. It may be right: the machine may have slept. */
    boolean needsWitness() {
        return Math.abs(gapUs) > toleranceUs && Math.abs(gapUs - heardGapUs) > toleranceUs;
    }
}
