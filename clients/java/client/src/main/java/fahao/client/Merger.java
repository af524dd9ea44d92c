package fahao.client;

import fahao.client.FahaoException.Kind;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;

/**
 * Asks a server for one generator's IDs. Callers who want the same thing while a request is out share the next one.
 *
 * <p>Nobody joins a request that has been sent, and nothing is fetched ahead, so strict and dense order hold.
 */
final class Merger {
    private static final int MAX_WAITING = 100_000;

    /** One call, and the future of its IDs. */
    private static final class Caller extends CompletableFuture<List<String>> {
        final int count;
        final long deadline;

        Caller(int count, long deadline) {
            this.count = count;
            this.deadline = deadline;
        }
    }

    final LongAdder requests = new LongAdder();
    final LongAdder issued = new LongAdder();
    private final Nodes nodes;
    private final String name;
    private final boolean makesKeys;
    /** The callers for each query. A queue is here exactly while a sender is, or will be, draining it. */
    private final Map<String, Deque<Caller>> queues = new HashMap<>();
    private int waiting;

    Merger(Nodes nodes, String name, boolean makesKeys) {
        this.nodes = nodes;
        this.name = name;
        this.makesKeys = makesKeys;
    }

    static void checkRoom(String name, int waiting) {
        if (waiting >= MAX_WAITING) {
            throw new FahaoException(Kind.UNAVAILABLE,
                    MAX_WAITING + " calls of \"" + name + "\" are waiting already; retry when some have ended");
        }
    }

    CompletableFuture<List<String>> ask(int count, IdRequest request, long deadline) {
        nodes.checkOpen();
        Caller caller = new Caller(IdRequest.checkCount(count), deadline);
        String query = request.query();
        synchronized (this) {
            checkRoom(name, waiting);
            waiting++;
            // A caller's own idempotency key stands for that caller's IDs alone.
            String line = request.repeatKey == null ? query : UUID.randomUUID().toString();
            if (!queues.containsKey(line)) {
                nodes.senders.execute(() -> serve(line, query, request.repeatKey));
                queues.put(line, new ArrayDeque<>());
            }
            queues.get(line).add(caller);
        }
        return caller;
    }

    /** Sends one request, then queues up again, so that busy queues cannot keep every sender. */
    private void serve(String line, String query, String ownKey) {
        try {
            send(takeBatch(line), query, ownKey);
        } finally {
            synchronized (this) {
                if (queues.get(line).isEmpty()) {
                    queues.remove(line);
                } else {
                    nodes.senders.execute(() -> serve(line, query, ownKey));
                }
            }
        }
    }

    /** Callers who have given up are left out, so that they spend nothing. */
    private synchronized List<Caller> takeBatch(String line) {
        Deque<Caller> queue = queues.get(line);
        List<Caller> batch = new ArrayList<>();
        for (int count = 0; !queue.isEmpty() && count + queue.peek().count <= IdRequest.MAX_COUNT; waiting--) {
            Caller caller = queue.remove();
            if (!caller.isDone() && caller.deadline - System.nanoTime() > 0) {
                batch.add(caller);
                count += caller.count;
            }
        }
        return batch;
    }

    private void send(List<Caller> batch, String query, String ownKey) {
        if (batch.isEmpty()) {
            return;
        }
        try {
            List<String> ids = fetch(batch.stream().mapToInt(caller -> caller.count).sum(), query, ownKey,
                    batch.get(batch.size() - 1).deadline);
            int from = 0;
            for (Caller caller : batch) {
                caller.complete(ids.subList(from, from + caller.count));
                from += caller.count;
            }
        } catch (RuntimeException | Error e) {
            FahaoException failure = FahaoException.of(e);
            if (batch.size() > 1 && (failure.kind() == Kind.EXHAUSTED || failure.isOverBurst())) {
                // Nothing was spent, and a smaller request may pass: the last numbers, or a token's burst.
                send(batch.subList(0, batch.size() / 2), query, ownKey);
                send(batch.subList(batch.size() / 2, batch.size()), query, ownKey);
            } else {
                batch.forEach(caller -> caller.completeExceptionally(e));
            }
        }
    }

    private List<String> fetch(int count, String query, String ownKey, long deadline) {
        // Every try bears the same key, so that a lost reply leaves no gap.
        String key = ownKey == null && makesKeys ? UUID.randomUUID().toString() : ownKey;
        requests.increment();
        Call call = new Call("POST", "/v1/ids/" + name + "?count=" + count + query, null, key);
        List<String> ids = nodes.retry(call, deadline).list(String.class, "ids");
        if (ids.size() != count || ids.contains("")) {
            throw FahaoException.badReply("it does not hold the " + count + " IDs that were asked for");
        }
        issued.add(count);
        return Collections.unmodifiableList(ids);
    }
}
