package fahao.client;

import fahao.client.Field.Role;
import java.time.DateTimeException;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.List;

/** What a server says of a generator. All that decides an ID's bits is frozen, so it is read once. */
final class Terms {
    private static final long YEAR_10000_MS = 253_402_300_800_000L;
    private static final long MAX_BUDGET_MS = 7 * 86_400_000L;
    /** The keys that this client honours, or that do not bear on issuing. */
    private static final List<String> COMMON_KEYS =
            Arrays.asList("kind", "max", "format", "timezone", "scramble", "outage_budget", "idempotency_ttl");
    private static final List<String> SNOWFLAKE_KEYS =
            Arrays.asList("layout", "epoch", "tick", "workers", "max_workers", "max_drift");
    private static final List<String> SEQUENCE_KEYS = Arrays.asList("order", "lease", "start", "increment", "reset");

    /** Something that a newer server put in the terms, and that might change which IDs are right. */
    static final class Unknown extends RuntimeException {
        private static final long serialVersionUID = 1L;

        Unknown(String what) {
            super(what);
        }
    }

    final String name;
    final Json reply;
    /** Null unless it is a snowflake whose fields were sent and are understood. */
    final Layout layout;

    Terms(String name, Json reply) {
        this.name = name;
        this.reply = reply;
        layout = reply.has("snowflake") && unknownRole() == null ? Layout.read(reply.object("snowflake")) : null;
    }

    static long serverMs(Json reply) {
        return reply.number("now_ms", 0, YEAR_10000_MS);
    }

    static Call fetch(String name) {
        return Call.get(Call.generator(name, "reserve"));
    }

    Call reserve(Json body) {
        return new Call("POST", Call.generator(name, "reserve"), body, null);
    }

    long budgetMs() {
        return reply.number("outage_budget_ms", 1, MAX_BUDGET_MS);
    }

    /** What issues this generator here. Null if a server must, as it must whatever is not wholly understood. */
    Supply supply(Clock clock) {
        String kind = reply.text("kind");
        if (!reply.flag("local") || !kind.equals("snowflake") && !kind.equals("sequence")) {
            return null;
        }
        try {
            return kind.equals("snowflake") ? snowflake(clock) : trend(clock);
        } catch (Unknown e) {
            Fahao.LOG.warning("\"" + name + "\" has " + e.getMessage()
                    + ", which this client does not know, so each call asks a server; upgrade the client");
            return null;
        }
    }

    private Supply snowflake(Clock clock) {
        Json definition = definition(SNOWFLAKE_KEYS);
        if (layout == null) {
            throw new Unknown("a field with the role " + Json.quote(unknownRole()));
        }
        return new SnowflakeSupply(this, layout, format(definition), clock);
    }

    private Supply trend(Clock clock) {
        Json definition = definition(SEQUENCE_KEYS);
        if (!reply.text("order").equals("trend")) {
            throw new Unknown("the order " + Json.quote(reply.text("order")));
        }
        Format format = format(definition);
        if (!reply.object("sequence").flag("resets")) {
            return new TrendSupply(this, null, format, clock);
        }
        if (format == null) {
            throw new Unknown("a counter that resets and has no format");
        }
        Periods periods = new Periods(definition.text("reset", ""), zone(definition), format.lastYear());
        return new TrendSupply(this, periods, format, clock);
    }

    private Json definition(List<String> knownKeys) {
        Json definition = reply.has("definition") ? reply.object("definition") : Json.of();
        for (String key : definition.names()) {
            if (!COMMON_KEYS.contains(key) && !knownKeys.contains(key)) {
                throw new Unknown("the key " + Json.quote(key));
            }
        }
        return definition;
    }

    private Format format(Json definition) {
        return reply.flag("integer") ? null : new Format(reply.text("format", ""), layout, zone(definition));
    }

    private static ZoneId zone(Json definition) {
        String zone = definition.text("timezone", "UTC");
        try {
            return zone.equals("UTC") ? ZoneOffset.UTC : ZoneId.of(zone);
        } catch (DateTimeException e) {
            throw new Unknown("the time zone " + Json.quote(zone));
        }
    }

    private String unknownRole() {
        return reply.object("snowflake").list(Json.class, "fields").stream().map(field -> field.text("role"))
                .filter(role -> Arrays.stream(Role.values()).noneMatch(known -> known.name().equalsIgnoreCase(role)))
                .findFirst().orElse(null);
    }
}
