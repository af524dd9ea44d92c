package fahao.client;

import fahao.client.FahaoException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;

/** Sends calls to the node that last answered, and to the others when it fails. */
final class Nodes {
    /** How many calls are on the wire at once, at most. */
    private static final int SENDERS = 64;
    private static final long LEAST_ATTEMPT_NANOS = 1_000_000;
    /** A caller outwaits its sender by this much, to be told the cause. */
    private static final long GRACE_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    final Duration timeout;
    /** Callers send nothing themselves, because a socket's wait cannot be interrupted. */
    final Executor senders = new Lanes(SENDERS);
    private final List<Endpoint> endpoints;
    private volatile int preferred;
    /** Why the last round of a call failed, if it did. A reservation's failure is not a caller's. */
    private volatile FahaoException trouble;
    private volatile boolean closed;

    Nodes(List<String> addresses, String token, SSLContext tls, Duration timeout) {
        // Connections are kept by their factory, so there must be just one.
        SSLSocketFactory sockets = tls == null ? null : tls.getSocketFactory();
        endpoints = addresses.stream().map(it -> new Endpoint(it, token, sockets)).collect(Collectors.toList());
        this.timeout = timeout;
    }

    /** When a call that begins now must end, by {@link System#nanoTime}. */
    long deadline() {
        return System.nanoTime() + timeout.toNanos();
    }

    /** Refuses every later {@link #call}. Give-backs still pass, through {@link #tryEach}. */
    void close() {
        closed = true;
    }

    void checkOpen() {
        if (closed) {
            throw FahaoException.closed();
        }
    }

    /** The failure of a call whose time is up. */
    FahaoException late() {
        FahaoException cause = trouble;
        return cause != null ? cause.here() : new FahaoException(Kind.UNAVAILABLE,
                "no answer came within " + timeout.toMillis() + " ms; check the nodes");
    }

    <T> T await(CompletableFuture<T> work, long deadline) {
        return Threads.await(work, deadline + GRACE_NANOS, this::late);
    }

    /** Has a sender make a call, and waits for it. */
    Json call(Call call) {
        long deadline = deadline();
        return await(CompletableFuture.supplyAsync(() -> retry(call, deadline), senders), deadline);
    }

    /** As {@link #call}, but each node is tried once. */
    Json probe(Call call) {
        checkOpen();
        long deadline = deadline();
        return await(CompletableFuture.supplyAsync(() -> tryEach(call, deadline), senders), deadline);
    }

    /** Tries until the deadline. Until some node has answered, one round is all: the addresses may be wrong. */
    Json retry(Call call, long deadline) {
        for (int failures = 1; ; failures++) {
            checkOpen();
            try {
                Json reply = tryEach(call, deadline);
                trouble = null;
                return reply;
            } catch (FahaoException e) {
                trouble = e.isRetryable() ? e : null;
                long pause = BackOff.pauseNanos(failures, BackOff.URGENT_MS);
                boolean anyAnswered = endpoints.stream().anyMatch(endpoint -> endpoint.hasAnswered);
                if (!e.isRetryable() || e.isOverBurst() || !anyAnswered || deadline - System.nanoTime() < 2 * pause) {
                    throw e;
                }
                BackOff.sleep(pause);
            }
        }
    }

    /**
     * Tries each node once. Each gets its share of the time left, so that one that hangs cannot take it all. A node
     * that does not know the generator may be of another site, so the rest are asked too.
     */
    Json tryEach(Call call, long deadline) {
        StringJoiner causes = new StringJoiner("; ");
        FahaoException passing = null;
        FahaoException unknown = null;
        int first = preferred;
        for (int tried = 0; tried < endpoints.size(); tried++) {
            int index = (first + tried) % endpoints.size();
            long share = (deadline - System.nanoTime()) / (endpoints.size() - tried);
            try {
                Json reply = endpoints.get(index).send(call, Math.max(share, LEAST_ATTEMPT_NANOS));
                preferred = index;
                return reply;
            } catch (FahaoException e) {
                if (e.kind() == Kind.NOT_FOUND) {
                    unknown = e;
                } else if (e.isRetryable() && !e.isOverBurst()) {
                    passing = passing == null || passing.kind() != Kind.RATE_LIMITED ? e : passing;
                } else {
                    throw e;
                }
                causes.add(endpoints.get(index).url + ": " + e.getMessage());
            }
        }
        // A look-up is told at once. A call for IDs waits for the site that may have the generator.
        if (passing == null || unknown != null && call.method.equals("GET")) {
            throw unknown;
        }
        throw new FahaoException(passing.kind(), "no node served the call: " + causes, passing.getCause());
    }
}
