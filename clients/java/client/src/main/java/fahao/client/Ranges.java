package fahao.client;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** One period's numbers that have been granted and not issued, in the order of their grants. Not thread-safe. */
final class Ranges {
    long count;
    /** How many numbers nobody had reserved, at the last grant. */
    long left = Long.MAX_VALUE;
    /** The last grant's, if it can be given back. */
    String receipt;
    private final Deque<Run> runs = new ArrayDeque<>();
    /** The highest range granted in each series of numbers. Each site has a series, and a split makes new ones. */
    private final List<Run> highest = new ArrayList<>();

    /** Takes a grant, unless it could hold a number that is not above all the earlier ones of its series. */
    boolean add(Run run, String newReceipt, long newLeft) {
        if (highest.stream().anyMatch(earlier -> run.first <= earlier.last() && run.canMeet(earlier))) {
            return false;
        }
        highest.removeIf(earlier -> earlier.step == run.step && run.canMeet(earlier));
        highest.add(run);
        receipt = newReceipt.isEmpty() ? null : newReceipt;
        left = newLeft;
        count += run.count;
        runs.addLast(!runs.isEmpty() && runs.getLast().runsInto(run) ? runs.removeLast().plus(run) : run);
        return true;
    }

    /** Up to {@code most} numbers of the first run. */
    Run take(long most) {
        Run first = runs.removeFirst();
        Run taken = first.head(most);
        if (taken.count < first.count) {
            runs.addFirst(first.skip(taken.count));
        }
        count -= taken.count;
        return taken;
    }

    /** Returns the end of what was last taken. */
    void putBack(Run rest) {
        if (rest.count > 0) {
            count += rest.count;
            runs.addFirst(!runs.isEmpty() && rest.runsInto(runs.getFirst()) ? rest.plus(runs.removeFirst()) : rest);
        }
    }

    Run lastRun() {
        return runs.getLast();
    }
}
