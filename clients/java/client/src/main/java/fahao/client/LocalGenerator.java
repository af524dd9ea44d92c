package fahao.client;

import static fahao.client.Supply.SPENT;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;

/** Issues in this process. A snowflake that cannot get a worker number borrows a server's IDs meanwhile. */
final class LocalGenerator extends RemoteGenerator {
    final Reserve reserve;
    private final Supply supply;
    /** Waits for grants on behalf of asynchronous calls. */
    private final Lanes waiter = new Lanes(1);

    LocalGenerator(Nodes nodes, Terms terms, Supply supply) {
        super(nodes, terms, false);
        this.supply = supply;
        reserve = new Reserve(nodes, terms, supply);
    }

    @Override
    public boolean isLocal() {
        return true;
    }

    @Override
    public long getAsLong() {
        return draw(IdRequest.NONE);
    }

    @Override
    public long nextLong(IdRequest request) {
        return needsServer(request) ? super.nextLongs(1, request)[0] : draw(request);
    }

    private long draw(IdRequest request) {
        requireIntegers();
        long fields = supply.place(request);
        long id = supply.drawFast();
        return id != SPENT ? id | fields : drawSlowly(request, fields);
    }

    private long drawSlowly(IdRequest request, long fields) {
        long deadline = nodes.deadline();
        long id = reserve.draw(deadline);
        return id != SPENT ? id | fields : integer(ask(1, request, deadline).get(0));
    }

    @Override
    public LongSupplier local() {
        requireIntegers();
        return supply.handle(this);
    }

    @Override
    public long[] nextLongs(int count, IdRequest request) {
        if (needsServer(request)) {
            return super.nextLongs(count, request);
        }
        requireIntegers();
        long fields = supply.place(request);
        long deadline = nodes.deadline();
        long[] ids = new long[IdRequest.checkCount(count)];
        int filled = 0;
        while (filled < count) {
            long id = supply.drawFast();
            id = id != SPENT ? id : reserve.draw(deadline);
            if (id != SPENT) {
                ids[filled++] = id | fields;
            } else {
                for (String borrowed : ask(count - filled, request, deadline)) {
                    ids[filled++] = integer(borrowed);
                }
            }
        }
        return ids;
    }

    @Override
    public List<String> nextStrings(int count, IdRequest request) {
        if (needsServer(request)) {
            return super.nextStrings(count, request);
        }
        long fields = supply.place(request);
        long deadline = nodes.deadline();
        List<String> ids = new ArrayList<>(IdRequest.checkCount(count));
        while (ids.size() < count) {
            String id = reserve.drawText(fields, deadline, true);
            ids.addAll(id != null ? Collections.singleton(id) : ask(count - ids.size(), request, deadline));
        }
        return Collections.unmodifiableList(ids);
    }

    @Override
    CompletableFuture<List<String>> begin(IdRequest request, long deadline) {
        if (needsServer(request)) {
            return super.begin(request, deadline);
        }
        long fields = supply.place(request);
        String atOnce = reserve.drawText(fields, deadline, false);
        if (atOnce != null) {
            return CompletableFuture.completedFuture(Collections.singletonList(atOnce));
        }
        Merger.checkRoom(name(), waiter.queued());
        return CompletableFuture.supplyAsync(() -> reserve.drawText(fields, deadline, true), waiter).thenCompose(id ->
                id != null ? CompletableFuture.completedFuture(Collections.singletonList(id))
                        : super.begin(request, deadline));
    }

    private boolean needsServer(IdRequest request) {
        if (request.counterKey != null || request.date != null) {
            check(request);
        }
        return request.repeatKey != null;
    }

    @Override
    public void checkReady() {
        if (!reserve.canIssue()) {
            super.checkReady();
        }
    }

    @Override
    public GeneratorStatus status() {
        GeneratorStatus status = super.status();
        reserve.report(status);
        return status;
    }
}
