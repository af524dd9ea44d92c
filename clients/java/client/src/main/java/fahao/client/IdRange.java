package fahao.client;

/** The IDs that can bear a time in some span, for {@code WHERE id BETWEEN ? AND ?}. */
public final class IdRange {
    private final long min;
    private final long max;

    IdRange(long min, long max) {
        this.min = min;
        this.max = max;
    }

    /** The lowest. */
    public long min() {
        return min;
    }

    /** The highest, which is included. */
    public long max() {
        return max;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof IdRange && min == ((IdRange) other).min && max == ((IdRange) other).max;
    }

    @Override
    public int hashCode() {
        return 31 * Long.hashCode(min) + Long.hashCode(max);
    }

    @Override
    public String toString() {
        return min + ".." + max;
    }
}
