package fahao.client;

import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** A generator whose IDs come from a server. {@link LocalGenerator} overrides what it can do without one. */
class RemoteGenerator implements IdGenerator {
    final Nodes nodes;
    final Terms terms;
    final boolean isInteger;
    private final Merger merger;

    RemoteGenerator(Nodes nodes, Terms terms, boolean makesKeys) {
        this.nodes = nodes;
        this.terms = terms;
        isInteger = terms.reply.flag("integer");
        merger = new Merger(nodes, terms.name, makesKeys && terms.reply.text("order", "").equals("dense"));
    }

    @Override
    public final String name() {
        return terms.name;
    }

    @Override
    public boolean isLocal() {
        return false;
    }

    @Override
    public final boolean isInteger() {
        return isInteger;
    }

    @Override
    public final Optional<Layout> layout() {
        return Optional.ofNullable(terms.layout);
    }

    @Override
    public long getAsLong() {
        return nextLong(IdRequest.NONE);
    }

    @Override
    public long nextLong(IdRequest request) {
        return nextLongs(1, request)[0];
    }

    @Override
    public long[] nextLongs(int count, IdRequest request) {
        requireIntegers();
        return ask(count, request, nodes.deadline()).stream().mapToLong(RemoteGenerator::integer).toArray();
    }

    @Override
    public List<String> nextStrings(int count, IdRequest request) {
        return ask(count, request, nodes.deadline());
    }

    @Override
    public final CompletableFuture<Long> nextLongAsync(IdRequest request) {
        return isInteger ? nextAsync(request, RemoteGenerator::integer) : Threads.failed(notIntegers());
    }

    @Override
    public final CompletableFuture<String> nextStringAsync(IdRequest request) {
        return nextAsync(request, id -> id);
    }

    private <T> CompletableFuture<T> nextAsync(IdRequest request, Function<String, T> read) {
        long deadline = nodes.deadline();
        try {
            CompletableFuture<List<String>> work = begin(request, deadline);
            return work.isDone() && !work.isCompletedExceptionally()
                    ? CompletableFuture.completedFuture(read.apply(work.join().get(0)))
                    : Threads.handOver(work, ids -> read.apply(ids.get(0)), deadline, nodes::late);
        } catch (FahaoException e) {
            return Threads.failed(e);
        }
    }

    /** Begins a call for one ID, without waiting. */
    CompletableFuture<List<String>> begin(IdRequest request, long deadline) {
        return merger.ask(1, request, deadline);
    }

    final List<String> ask(int count, IdRequest request, long deadline) {
        return nodes.await(merger.ask(count, request, deadline), deadline);
    }

    static long integer(String id) {
        return Json.whole("ids", id);
    }

    final void requireIntegers() {
        if (!isInteger) {
            throw notIntegers();
        }
    }

    private FahaoException notIntegers() {
        return FahaoException.invalid("the IDs of \"" + name() + "\" are not plain integers; call nextString");
    }

    @Override
    public final OptionalLong current(IdRequest request) {
        String query = request.query().replaceFirst("&", "?");
        Json reply = nodes.call(Call.get(Call.generator(name(), "current") + query));
        return reply.has("current") ? OptionalLong.of(reply.number("current")) : OptionalLong.empty();
    }

    @Override
    public final IdRange range(Instant from, Instant to) {
        if (terms.layout != null && isInteger) {
            return terms.layout.range(from, to);
        }
        String query = "?from=" + Call.escape(from.toString()) + "&to=" + Call.escape(to.toString());
        Json reply = nodes.call(Call.get(Call.generator(name(), "range") + query));
        return new IdRange(reply.number("min"), reply.number("max"));
    }

    @Override
    public final Decoded decode(long id) {
        return terms.layout != null && isInteger ? terms.layout.decode(id) : decode(Long.toString(id));
    }

    @Override
    public final Decoded decode(String id) {
        if (id.isEmpty()) {
            throw FahaoException.invalid("the ID to decode is empty");
        }
        Json reply = nodes.call(Call.get("/v1/ids/" + name() + "/" + Call.escape(id)));
        Map<String, Long> fields = new LinkedHashMap<>();
        if (reply.has("fields")) {
            Json listed = reply.object("fields");
            listed.names().forEach(name -> fields.put(name, listed.number(name)));
        }
        return new Decoded(
                reply.text("id"),
                Optional.ofNullable(reply.has("unix_ms") ? Instant.ofEpochMilli(reply.number("unix_ms")) : null),
                fields,
                reply.has("n") ? OptionalLong.of(reply.number("n")) : OptionalLong.empty(),
                Optional.ofNullable(reply.text("period", null)));
    }

    @Override
    public final void check(IdRequest request) {
        boolean isSnowflake = terms.reply.text("kind").equals("snowflake");
        boolean mayHaveKeys = !isSnowflake && terms.reply.text("order", "").matches("dense|strict");
        if (!mayHaveKeys && (request.counterKey != null || request.date != null)) {
            throw FahaoException.invalid("\"" + name() + "\" is not a dense sequence, so it takes no key or date");
        }
        if (request.counterKey == null && terms.reply.text("format", "").matches(".*\\{key[:}].*")) {
            throw FahaoException.invalid("the format of \"" + name() + "\" prints a key, so it needs one");
        }
        if (terms.layout != null) {
            terms.layout.place(request.fieldNames, request.fieldValues);
        } else if (!isSnowflake && request.fieldNames.length > 0) {
            throw FahaoException.invalid("\"" + name() + "\" is not a snowflake, so it takes no fields");
        }
    }

    @Override
    public void checkReady() {
        nodes.probe(Terms.fetch(name()));
    }

    @Override
    public GeneratorStatus status() {
        GeneratorStatus status = new GeneratorStatus();
        status.issuedByServer = merger.issued.sum();
        status.requests = merger.requests.sum();
        return status;
    }
}
