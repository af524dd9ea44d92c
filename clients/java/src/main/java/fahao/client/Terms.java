package fahao.client;

import fahao.client.Nodes.Call;

/** What a server says of a generator. All that decides an ID's bits is frozen, so it is read once. */
record Terms(String name, Json reply) {
    private static final long YEAR_10000_MS = 253_402_300_800_000L;
    private static final long MAX_BUDGET_MS = 7 * 86_400_000L;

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

    /** The generator that fits these terms. A kind that this client does not know is left to the server. */
    IdGenerator open(Nodes nodes, Clock clock) {
        String kind = reply.text("kind");
        boolean isLocal = reply.flag("local") && reply.flag("integer");
        if (isLocal && kind.equals("snowflake")) {
            return new SnowflakeGenerator(nodes, this, clock);
        }
        if (isLocal && kind.equals("sequence") && reply.text("order").equals("trend")) {
            return new TrendGenerator(nodes, this, clock);
        }
        return new RemoteGenerator(nodes, this);
    }
}
