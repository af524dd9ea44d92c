package fahao.client;

import fahao.client.FahaoException.Kind;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Issues in this process, from grants that one background thread asks for.
 *
 * <p>A subclass does no I/O. Its methods are called with the lock held, except {@link #drawFast} and {@link #place}.
 */
abstract class LocalGenerator implements IdGenerator {
    /** No ID: the slow path must be taken. */
    static final long SPENT = -1;
    static final Logger LOG = System.getLogger(LocalGenerator.class.getPackageName());

    private static final long FIRST_HORIZON_MS = 60_000;

    final String name;
    final Clock clock;
    final long budgetMs;
    private final Nodes nodes;
    private final Terms terms;
    private final RemoteGenerator remote;
    private final long openedUs;
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition keeperNeeded = lock.newCondition();
    private final Condition roundEnded = lock.newCondition();
    private Thread keeper;

    /** Once set, nothing is issued again. */
    private FahaoException refusal;
    /** Why the last round failed, if it did. */
    private FahaoException failure;
    private int failures;
    private long rounds;
    private boolean isStarved;

    LocalGenerator(Nodes nodes, Terms terms, Clock clock) {
        this.nodes = nodes;
        this.terms = terms;
        this.clock = clock;
        name = terms.name();
        budgetMs = terms.budgetMs();
        remote = new RemoteGenerator(nodes, terms);
        openedUs = clock.elapsedUs();
    }

    /** An ID with no lock taken, or {@link #SPENT}. */
    abstract long drawFast();

    /** An ID, or {@link #SPENT} after one wait that may have helped. */
    abstract long drawOrWait(long deadline);

    /** The caller's fields in position. */
    abstract long place(IdRequest request);

    /** The reservation to send now, or null. */
    abstract Json.Raw plan(boolean callerWaits);

    /** Checks the reply to the last plan, and takes its grant. */
    abstract void accept(Json reply);

    /** Makes {@link #drawFast} give nothing more. */
    abstract void shut();

    /** The give-back to send now that issuing has stopped for good, or null. */
    abstract Json.Raw giveBack();

    /** The least time between two reservations. */
    abstract long paceMs();

    @Override
    public final boolean isLocal() {
        return true;
    }

    @Override
    public final long nextLong(IdRequest request) {
        return needsServer(request) ? remote.nextLong(request) : place(request) | draw();
    }

    @Override
    public final long[] nextLongs(int count, IdRequest request) {
        if (needsServer(request)) {
            return remote.nextLongs(count, request);
        }
        long fields = place(request);
        long deadline = nodes.deadline();
        long[] ids = new long[IdRequest.checkCount(count)];
        for (int i = 0; i < count; i++) {
            long id = drawFast();
            ids[i] = fields | (id != SPENT ? id : drawSlowly(deadline));
        }
        return ids;
    }

    @Override
    public final List<String> nextStrings(int count, IdRequest request) {
        return Arrays.stream(nextLongs(count, request)).mapToObj(Long::toString).toList();
    }

    @Override
    public Decoded decode(long id) {
        return remote.decode(id);
    }

    @Override
    public final Decoded decode(String id) {
        return remote.decode(id);
    }

    private boolean needsServer(IdRequest request) {
        if (request.counterKey != null) {
            throw FahaoException.invalid("\"" + name + "\" is not a dense sequence, so it takes no key");
        }
        return request.repeatKey != null;
    }

    final long draw() {
        long id = drawFast();
        return id != SPENT ? id : drawSlowly();
    }

    final long drawSlowly() {
        return drawSlowly(nodes.deadline());
    }

    private long drawSlowly(long deadline) {
        lock.lock();
        try {
            // Another thread may have done the work while this one queued.
            long id = drawFast();
            while (id == SPENT) {
                if (refusal != null) {
                    throw refusal.here();
                }
                id = drawOrWait(deadline);
            }
            return id;
        } finally {
            lock.unlock();
        }
    }

    /** How far ahead to reserve. It grows with uptime, so that a crash loop burns little. */
    final long horizonMs() {
        return Math.min(budgetMs, Math.max(FIRST_HORIZON_MS, (clock.elapsedUs() - openedUs) / 1000));
    }

    final void wakeKeeper() {
        keeperNeeded.signal();
    }

    /** Waits for the end of a round of reserving, and throws if waiting longer cannot help. */
    final void awaitGrant(long deadline) {
        if (deadline - System.nanoTime() <= 0) {
            throw failure != null && failure.isRetryable() ? failure.here() : new FahaoException(Kind.UNAVAILABLE,
                    "no grant for \"" + name + "\" came within " + nodes.timeout.toMillis() + " ms; check the nodes");
        }
        long round = rounds;
        isStarved = true;
        wakeKeeper();
        pause(deadline - System.nanoTime());
        if (rounds != round && failure != null && !failure.isRetryable()) {
            throw failure.here();
        }
    }

    /** Lets go of the lock for a while, or until something has changed. */
    final void pause(long nanos) {
        try {
            roundEnded.awaitNanos(nanos);
        } catch (InterruptedException e) {
            throw FahaoException.interrupted(e);
        }
    }

    /** Stops for good, and returns why. Asking again would only climb through numbers that others have issued. */
    final FahaoException overlap(String grant) {
        FahaoException why = new FahaoException(Kind.BAD_REPLY, "\"" + name + "\" has stopped, because " + grant
                + " goes back over an earlier grant: the store lost state, or the endpoints have different stores;"
                + " run `fahao recover` or correct the endpoints, then build a new client");
        stop(why);
        return why;
    }

    final void start() {
        keeper = new Thread(this::keep, "fahao-" + name);
        keeper.setDaemon(true);
        keeper.start();
    }

    /** Stops issuing for good. The background thread then ends. */
    final void stop(FahaoException why) {
        lock.lock();
        try {
            refusal = refusal == null || why.kind() != Kind.CLOSED ? why : refusal;
            shut();
            wakeKeeper();
            roundEnded.signalAll();
        } finally {
            lock.unlock();
        }
    }

    final void awaitEnd(long deadline) throws InterruptedException {
        TimeUnit.NANOSECONDS.timedJoin(keeper, deadline - System.nanoTime());
    }

    private void keep() {
        lock.lock();
        try {
            long endedAt = System.nanoTime() - TimeUnit.MILLISECONDS.toNanos(paceMs());
            long urgentPause = 0;
            long idlePause = 0;
            while (refusal == null) {
                long early = endedAt + (isStarved ? urgentPause : idlePause) - System.nanoTime();
                Json.Raw request = early > 0 ? null : plan(isStarved);
                if (request == null) {
                    rest(early > 0 ? early : TimeUnit.MILLISECONDS.toNanos(horizonMs()) / 20);
                    continue;
                }
                round(request);
                endedAt = System.nanoTime();
                long pace = TimeUnit.MILLISECONDS.toNanos(paceMs());
                urgentPause = failures == 0 ? pace : BackOff.pauseNanos(failures, BackOff.URGENT_MS);
                idlePause = failures == 0 ? pace : BackOff.pauseNanos(failures, BackOff.IDLE_MS);
            }
            Json.Raw unused = refusal.kind() == Kind.CLOSED ? giveBack() : null;
            if (unused != null) {
                sendUnlocked(unused);
            }
        } catch (FahaoException e) {
            LOG.log(Level.INFO, "\"{0}\" gave nothing back, which leaves a gap: {1}", name, e.getMessage());
        } finally {
            lock.unlock();
        }
    }

    private void rest(long nanos) {
        try {
            keeperNeeded.awaitNanos(nanos);
        } catch (InterruptedException e) {
            // A container that is shutting down interrupts the threads that it finds.
            stop(FahaoException.closed());
        }
    }

    private void round(Json.Raw request) {
        try {
            accept(sendUnlocked(request));
            failure = null;
            failures = 0;
        } catch (RuntimeException e) {
            failure = e instanceof FahaoException known ? known : new FahaoException(Kind.UNAVAILABLE, e.toString(), e);
            if (failures++ == 0 && failure.kind() != Kind.RATE_LIMITED) {
                LOG.log(Level.WARNING, "cannot reserve for \"{0}\": {1}", name, failure.getMessage());
            }
        }
        // Callers who still lack IDs will say so again.
        isStarved = false;
        rounds++;
        roundEnded.signalAll();
    }

    private Json sendUnlocked(Json.Raw body) {
        lock.unlock();
        try {
            return nodes.tryEach(terms.reserve(body), nodes.deadline());
        } finally {
            lock.lock();
        }
    }
}
