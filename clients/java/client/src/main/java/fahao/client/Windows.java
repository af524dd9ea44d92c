package fahao.client;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The windows that a snowflake holds: which to ask for, to believe and to give back. Not thread-safe. */
final class Windows {
    /** How long numbers go unused before they are given back, and how long to wait if no more can be had. */
    private static final long REVIEW_US = 60_000_000;

    /** Ticks of one worker number that are this process's alone: from, up to but not including until. */
    private static final class Window {
        long worker;
        long from;
        long until;
        String receipt;
        /** False once the number has passed to another holder. What was granted stays good. */
        boolean isRenewable = true;
        long renewAtUs;
    }

    private final SnowflakeSupply supply;
    private final Layout layout;
    private final long lastTick;
    private final int maxWorkers;
    /** In ascending order of worker number. */
    private final List<Window> held = new ArrayList<>();
    private final Deque<Json> leaving = new ArrayDeque<>();
    /** The end of what may have been stamped on each worker number. */
    private final Map<Long, Long> marks = new HashMap<>();
    private int wanted = 1;
    private int mostUsed;
    private long reviewedUs;
    private long contentUntilUs;

    Windows(SnowflakeSupply supply, Layout layout, long lastTick, int maxWorkers) {
        this.supply = supply;
        this.layout = layout;
        this.lastTick = lastTick;
        this.maxWorkers = maxWorkers;
        reviewedUs = supply.clock.elapsedUs();
        contentUntilUs = reviewedUs;
    }

    /** The lowest worker number above {@code below} whose window covers a tick, or -1. */
    long workerAbove(long below, long tick) {
        // By index, since an iterator would be an allocation on the way to an ID.
        for (int i = 0; i < held.size(); i++) {
            Window window = held.get(i);
            if (window.worker > below && window.from <= tick && tick < window.until) {
                return window.worker;
            }
        }
        return -1;
    }

    /** The lowest tick from {@code least} on that some window covers, or -1. */
    long firstTickFrom(long least) {
        long first = -1;
        for (int i = 0; i < held.size(); i++) {
            long tick = Math.max(held.get(i).from, least);
            if (tick < held.get(i).until && (first < 0 || tick < first)) {
                first = tick;
            }
        }
        return first;
    }

    List<Long> workersFrom(long tick) {
        return held.stream().filter(it -> it.until > tick).map(it -> it.worker).collect(Collectors.toList());
    }

    long end() {
        return held.stream().mapToLong(window -> window.until).max().orElse(0);
    }

    void noteUse(int workersInTick) {
        mostUsed = Math.max(mostUsed, workersInTick);
    }

    /** Notes that a tick has filled every window. Returns whether more should now be claimed. */
    boolean wantMore() {
        int more = Math.min(held.size() * 2, maxWorkers);
        if (more <= wanted || supply.clock.elapsedUs() - contentUntilUs < 0) {
            return false;
        }
        wanted = more;
        reviewedUs = supply.clock.elapsedUs();
        return true;
    }

    /** Whether there are several numbers to look after, which must not wait on each other. */
    boolean isHurried() {
        return wanted > 1 && end() > supply.nextTick() || !leaving.isEmpty();
    }

    Json plan(boolean isUrgent) {
        long nowUs = supply.clock.elapsedUs();
        if (nowUs - reviewedUs >= REVIEW_US) {
            wanted = Math.min(wanted, Math.max(mostUsed, 1));
            mostUsed = 0;
            reviewedUs = nowUs;
        }
        int renewable = dropSpare();
        Window due = null;
        for (Window window : held) {
            if (window.isRenewable && (due == null || window.renewAtUs - due.renewAtUs < 0)) {
                due = window;
            }
        }
        if (due != null && (isUrgent || nowUs - due.renewAtUs >= 0)) {
            return Json.of(
                    "action", "extend", "worker", due.worker, "receipt", due.receipt, "length_ms", supply.horizonMs());
        }
        // Give-backs go before a claim, which may need the very number.
        return renewable < wanted && leaving.isEmpty()
                ? Json.of("action", "claim", "length_ms", supply.horizonMs()) : leaving.peek();
    }

    /** Stops using the windows that are not needed. Returns how many renewable ones there were. */
    private int dropSpare() {
        int renewable = renewable();
        int kept = 0;
        for (Window window : new ArrayList<>(held)) {
            if (window.isRenewable ? ++kept > wanted : renewable > 0) {
                held.remove(window);
                leaving.add(giveBack(window));
            }
        }
        return renewable;
    }

    private int renewable() {
        return (int) held.stream().filter(window -> window.isRenewable).count();
    }

    /** A tick that has begun is kept, since the cursor may be finishing it. */
    private Json giveBack(Window window) {
        long unused = Math.max(supply.nextTick(), window.from);
        marks.replace(window.worker, window.until, Math.min(unused, window.until));
        return Json.of("action", "give_back", "worker", window.worker, "receipt", window.receipt,
                "unused", Long.toString(unused));
    }

    List<Json> giveBacks() {
        held.forEach(window -> leaving.add(giveBack(window)));
        held.clear();
        return new ArrayList<>(leaving);
    }

    void accept(Json request, Json reply, long serverMs) {
        if (request.text("action").equals("claim")) {
            add(read(reply), serverMs);
        } else if (!leaving.remove(request)) {
            long worker = request.number("worker");
            extend(held.stream().filter(it -> it.worker == worker && it.isRenewable).findAny().get(), reply);
        }
    }

    private Window read(Json reply) {
        Window window = new Window();
        window.worker = reply.number("worker", 0, (1L << layout.workerBits()) - 1);
        window.from = reply.number("from", 0, lastTick);
        window.until = reply.number("until", window.from + 1, lastTick + 1);
        window.receipt = reply.text("receipt");
        return window;
    }

    private void add(Window window, long serverMs) {
        if (window.from < marks.getOrDefault(window.worker, 0L)) {
            throw supply.new Overlap("the window from tick " + window.from + " on worker " + window.worker);
        }
        supply.timeline.reach(Math.min(layout.startMs(window.from), serverMs));
        window.from = Math.max(window.from, supply.nextTick());
        held.add((int) held.stream().filter(other -> other.worker <= window.worker).count(), window);
        noteEnd(window);
    }

    private void extend(Window window, Json reply) {
        if (reply.flag("lost")) {
            window.isRenewable = false;
            return;
        }
        Window longer = read(reply);
        if (longer.worker != window.worker || !longer.receipt.equals(window.receipt) || longer.from > window.until) {
            throw FahaoException.badReply("it extends another window");
        }
        if (longer.until < window.until) {
            throw supply.new Overlap("the extension to tick " + longer.until);
        }
        window.until = longer.until;
        noteEnd(window);
    }

    private void noteEnd(Window window) {
        marks.put(window.worker, window.until);
        // With a fifth gone, so that an outage finds most of the window left.
        window.renewAtUs = supply.clock.elapsedUs() + supply.horizonMs() * 1000 / 5;
    }

    /** A give-back that fails is dropped, and a further number that cannot be had is done without for a while. */
    boolean isHarmedByFailureOf(Json request) {
        if (request.text("action").equals("claim") && renewable() > 0) {
            wanted = renewable();
            contentUntilUs = supply.clock.elapsedUs() + REVIEW_US;
            return false;
        }
        return !leaving.remove(request);
    }
}
