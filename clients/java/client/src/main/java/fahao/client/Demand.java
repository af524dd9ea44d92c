package fahao.client;

/** How fast a generator's numbers have been going. Not thread-safe. */
final class Demand {
    /** The spans that demand is averaged over: one to follow a surge, one to remember it. */
    private static final double[] SPANS_S = {1, 60};

    private final double[] rates = new double[SPANS_S.length];
    private long atUs;

    void record(long count, long nowUs) {
        double seconds = Math.max(0, nowUs - atUs) / 1e6;
        atUs = nowUs;
        for (int i = 0; i < rates.length; i++) {
            rates[i] = rates[i] * Math.exp(-seconds / SPANS_S[i]) + count / SPANS_S[i];
        }
    }

    /** Numbers a second, as of the last record. */
    double rate() {
        return Math.max(rates[0], rates[1]);
    }
}
