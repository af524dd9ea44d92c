package fahao.client;

/** The numbers first, first + step, and so on: count of them. */
record Run(long first, long count, long step) {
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
}
