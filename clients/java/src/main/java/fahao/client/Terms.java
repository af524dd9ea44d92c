package fahao.client;

import fahao.client.Field.Role;
import fahao.client.Nodes.Call;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** What a server says of a generator. All that decides an ID's bits is frozen, so it is read once. */
record Terms(String name, Json reply) {
    private static final long YEAR_10000_MS = 253_402_300_800_000L;
    private static final long MAX_BUDGET_MS = 7 * 86_400_000L;
    /** The keys that this client honours, or that do not bear on issuing, for each kind that it issues itself. */
    private static final Map<String, Set<String>> KNOWN_KEYS = Map.of(
            "snowflake", Set.of("kind", "layout", "epoch", "tick", "workers", "max_workers", "max_drift", "max",
                    "timezone", "scramble", "outage_budget", "idempotency_ttl"),
            "sequence", Set.of("kind", "order", "lease", "start", "increment", "max", "reset", "timezone", "scramble",
                    "outage_budget", "idempotency_ttl"));

    static Terms fetch(Nodes nodes, String name) {
        return new Terms(name, nodes.call(new Call("GET", reservePath(name), null, null)));
    }

    static long serverMs(Json reply) {
        return reply.number("now_ms", 0, YEAR_10000_MS);
    }

    private static String reservePath(String name) {
        return "/v1/generators/" + name + "/reserve";
    }

    Call reserve(Json.Raw body) {
        return new Call("POST", reservePath(name), body, null);
    }

    long budgetMs() {
        return reply.number("outage_budget_ms", 1, MAX_BUDGET_MS);
    }

    /** The generator that fits these terms. One that this client does not wholly understand is left to the server. */
    IdGenerator open(Nodes nodes, Clock clock) {
        String kind = reply.text("kind");
        if (!reply.flag("local") || !reply.flag("integer") || !KNOWN_KEYS.containsKey(kind)) {
            return new RemoteGenerator(nodes, this);
        }
        Optional<String> unknown = firstUnknown(kind);
        if (unknown.isPresent()) {
            LocalGenerator.LOG.log(Level.WARNING, "\"" + name + "\" has " + unknown.get()
                    + ", which this client does not know, so each call asks a server; upgrade the client");
            return new RemoteGenerator(nodes, this);
        }
        return kind.equals("snowflake") ? new SnowflakeGenerator(nodes, this, clock)
                : new TrendGenerator(nodes, this, clock);
    }

    /** Something that a newer server put in these terms, and that might change which IDs are right. */
    private Optional<String> firstUnknown(String kind) {
        Stream<String> keys = reply.has("definition") ? reply.object("definition").names().stream() : Stream.empty();
        keys = keys.filter(key -> !KNOWN_KEYS.get(kind).contains(key)).map(key -> "the key " + Json.quote(key));
        return Stream.concat(keys, kind.equals("snowflake") ? unknownRoles() : unknownCounting()).findFirst();
    }

    private Stream<String> unknownRoles() {
        return reply.object("snowflake").list(Json.class, "fields").stream().map(field -> field.text("role"))
                .filter(role -> Arrays.stream(Role.values()).noneMatch(known -> known.name().equalsIgnoreCase(role)))
                .map(role -> "a field with the role " + Json.quote(role));
    }

    private Stream<String> unknownCounting() {
        String order = reply.text("order");
        if (!order.equals("trend")) {
            return Stream.of("the order " + Json.quote(order));
        }
        return reply.object("sequence").flag("resets") ? Stream.of("a counter that resets") : Stream.empty();
    }
}
