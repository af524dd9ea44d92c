package fahao.client;

import java.math.BigInteger;

/** The numbers first, first + step, and so on: count of them. */
final class Run {
    final long first;
    final long count;
    final long step;

    Run(long first, long count, long step) {
        this.first = first;
        this.count = count;
        this.step = step;
    }

    long last() {
        return first + (count - 1) * step;
    }

    Run head(long most) {
        return new Run(first, Math.min(most, count), step);
    }

    Run skip(long used) {
        return new Run(first + used * step, count - used, step);
    }

    boolean runsInto(Run next) {
        return step == next.step && next.first - last() == step;
    }

    Run plus(Run next) {
        return new Run(first, count + next.count, step);
    }

    /** Whether the two would share a number if they went on for ever. */
    boolean canMeet(Run other) {
        return (first - other.first) % BigInteger.valueOf(step).gcd(BigInteger.valueOf(other.step)).longValue() == 0;
    }
}
