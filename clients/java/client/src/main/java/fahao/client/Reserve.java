package fahao.client;

import static fahao.client.Supply.EARLY;
import static fahao.client.Supply.SPENT;

import fahao.client.FahaoException.Kind;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/** A {@link Supply} under its lock, with the thread that refills it and the callers who wait for that. */
final class Reserve {
    private final Nodes nodes;
    private final Terms terms;
    private final Supply supply;
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition refillNeeded = lock.newCondition();
    private final Condition roundEnded = lock.newCondition();
    private final Thread refiller;

    /** Once set, nothing is issued again. */
    private FahaoException refusal;
    /** Why the last round failed, if it did. */
    private FahaoException failure;
    private int failuresInARow;
    private long failedRounds;
    private long rounds;
    private boolean isStarved;

    Reserve(Nodes nodes, Terms terms, Supply supply) {
        this.nodes = nodes;
        this.terms = terms;
        this.supply = supply;
        refiller = Threads.daemon("fahao-" + terms.name, this::refill);
    }

    /** An ID, or {@link Supply#SPENT} if a server must be asked for it. */
    long draw(long deadline) {
        lock.lock();
        try {
            return drawLocked(deadline, true);
        } finally {
            lock.unlock();
        }
    }

    /** An ID as text. Null if a server must be asked for it, or if it would take a wait that is not allowed. */
    String drawText(long fields, long deadline, boolean mayWait) {
        lock.lock();
        try {
            long id = drawLocked(deadline, mayWait);
            return id == SPENT ? null : supply.print(id | fields);
        } finally {
            lock.unlock();
        }
    }

    private long drawLocked(long deadline, boolean mayWait) {
        // Another thread may have done the work while this one queued.
        long id = supply.drawFast();
        while (id < 0) {
            if (refusal != null) {
                throw refusal.here();
            }
            supply.wantsRefill = false;
            id = supply.draw();
            if (supply.wantsRefill) {
                refillNeeded.signal();
            }
            if (id < 0 && !mayWait || id == SPENT && isBorrowing()) {
                return SPENT;
            } else if (id == SPENT) {
                awaitGrant(deadline);
            } else if (id == EARLY) {
                awaitTick(deadline);
            }
        }
        return id;
    }

    /** No worker number is free, or the store is down. Either way a node may still have a window of its own. */
    private boolean isBorrowing() {
        return supply.mayBorrow() && failure != null && failure.kind() == Kind.UNAVAILABLE;
    }

    /** Waits for the end of a round of reserving, and throws if waiting longer cannot help. */
    private void awaitGrant(long deadline) {
        if (deadline - System.nanoTime() <= 0) {
            throw failure != null && failure.isRetryable() ? failure.here() : new FahaoException(Kind.UNAVAILABLE,
                    "no grant for \"" + terms.name + "\" came within " + nodes.timeout.toMillis()
                    + " ms; check the nodes");
        }
        long round = rounds;
        isStarved = true;
        refillNeeded.signal();
        pause(deadline - System.nanoTime());
        if (rounds != round && failure != null && !failure.isRetryable()) {
            throw failure.here();
        }
    }

    private void awaitTick(long deadline) {
        long nanos = TimeUnit.MILLISECONDS.toNanos(supply.earlyMs);
        if (nanos > deadline - System.nanoTime()) {
            throw new FahaoException(Kind.UNAVAILABLE, "\"" + terms.name + "\" is as far ahead of the clock as"
                    + " `max_drift` allows, and the wait would pass the timeout; retry, or use a layout with more"
                    + " sequence bits");
        }
        pause(nanos);
    }

    /** Lets go of the lock for a while, or until something has changed. */
    private void pause(long nanos) {
        try {
            roundEnded.awaitNanos(nanos);
        } catch (InterruptedException e) {
            throw FahaoException.interrupted(e);
        }
    }

    /** Whether it holds something to issue. If not, it throws unless a node could help. */
    boolean canIssue() {
        GeneratorStatus status = new GeneratorStatus();
        lock.lock();
        try {
            if (refusal != null) {
                throw refusal.here();
            }
            supply.report(status);
            boolean hasStock = status.numbersLeft > 0 || !status.workers.isEmpty();
            if (!hasStock && failure != null && !isBorrowing()) {
                throw failure.here();
            }
            return hasStock;
        } finally {
            lock.unlock();
        }
    }

    void report(GeneratorStatus status) {
        lock.lock();
        try {
            supply.report(status);
            status.failedReservations = failedRounds;
            status.problem = refusal != null ? refusal : failure;
        } finally {
            lock.unlock();
        }
    }

    void start() {
        refiller.start();
    }

    /** Stops issuing for good. The refill thread then ends. */
    void stop(FahaoException why) {
        lock.lock();
        try {
            refusal = refusal == null || why.kind() != Kind.CLOSED ? why : refusal;
            supply.shut();
            refillNeeded.signal();
            roundEnded.signalAll();
        } finally {
            lock.unlock();
        }
    }

    void awaitEnd(long deadline) throws InterruptedException {
        TimeUnit.NANOSECONDS.timedJoin(refiller, deadline - System.nanoTime());
    }

    private void refill() {
        List<Json> unused;
        lock.lock();
        try {
            refillUntilStopped();
            if (refusal.kind() != Kind.CLOSED) {
                return;
            }
            unused = supply.giveBacks();
        } finally {
            lock.unlock();
        }
        try {
            long deadline = nodes.deadline();
            unused.forEach(body -> nodes.tryEach(terms.reserve(body), deadline));
        } catch (FahaoException e) {
            Fahao.LOG.info("\"" + terms.name + "\" gave nothing back, which leaves a gap: " + e.getMessage());
        }
    }

    private void refillUntilStopped() {
        long endedAt = System.nanoTime();
        long urgentPause = 0;
        long idlePause = 0;
        while (refusal == null) {
            long early = endedAt + (isStarved ? urgentPause : idlePause) - System.nanoTime();
            Json request = early > 0 ? null : supply.plan(isStarved);
            if (request == null) {
                rest(early > 0 ? early : TimeUnit.MILLISECONDS.toNanos(supply.horizonMs()) / 20);
                continue;
            }
            round(request);
            endedAt = System.nanoTime();
            long pace = TimeUnit.MILLISECONDS.toNanos(supply.paceMs());
            urgentPause = failure == null ? pace : BackOff.pauseNanos(failuresInARow, BackOff.URGENT_MS);
            idlePause = failure == null ? pace : BackOff.pauseNanos(failuresInARow, BackOff.IDLE_MS);
            if (isBorrowing() && request.text("action").equals("claim")) {
                idlePause = BackOff.borrowingNanos(failuresInARow);
            }
        }
    }

    private void rest(long nanos) {
        try {
            refillNeeded.awaitNanos(nanos);
        } catch (InterruptedException e) {
            // A container that is shutting down interrupts the threads that it finds.
            stop(FahaoException.closed());
        }
    }

    private void round(Json request) {
        try {
            supply.accept(request, sendUnlocked(request));
            failure = null;
            failuresInARow = 0;
        } catch (Supply.Overlap e) {
            stop(new FahaoException(Kind.BAD_REPLY, e.getMessage()));
            Fahao.LOG.severe(e.getMessage());
        } catch (RuntimeException e) {
            if (supply.isHarmedByFailureOf(request)) {
                fail(FahaoException.of(e));
            }
        }
        // Callers who still lack IDs will say so again.
        isStarved = false;
        rounds++;
        roundEnded.signalAll();
    }

    private void fail(FahaoException why) {
        failure = why;
        failedRounds++;
        if (failuresInARow++ == 0 && why.kind() != Kind.RATE_LIMITED) {
            String meanwhile = isBorrowing() ? ", so a server will be asked for the IDs that it lacks" : "";
            Fahao.LOG.warning("cannot reserve for \"" + terms.name + "\"" + meanwhile + ": " + why.getMessage());
        }
    }

    private Json sendUnlocked(Json body) {
        lock.unlock();
        try {
            // Half the time, so that a caller who is waiting has the rest in which to borrow.
            return nodes.tryEach(terms.reserve(body), System.nanoTime() + nodes.timeout.toNanos() / 2);
        } finally {
            lock.lock();
        }
    }
}
