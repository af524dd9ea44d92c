package fahao.client;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.ssl.SSLContext;

/**
 * A client of one fahao cluster. It is thread-safe: keep one for the life of the application.
 *
 * <pre>{@code
 * try (Fahao fahao = Fahao.builder("10.0.0.1:7070", "10.0.0.2:7070").token(secret).build()) {
 *     long id = fahao.generator("order").getAsLong();
 * }
 * }</pre>
 */
public final class Fahao implements AutoCloseable {
    private final Nodes nodes;
    private final Clock clock;
    private final Map<String, IdGenerator> generators = new ConcurrentHashMap<>();

    private Fahao(Builder builder) {
        nodes = new Nodes(builder.endpoints, builder.token, builder.tls, builder.timeout);
        clock = builder.clock;
    }

    /** Begins a client of the nodes whose HTTP listeners are given, one an argument or separated by commas. */
    public static Builder builder(String... endpoints) {
        return new Builder(endpoints);
    }

    /** The generator of that name. The first call for a name asks a server, and so finds a wrong setting. */
    public IdGenerator generator(String name) {
        nodes.checkOpen();
        IdGenerator known = generators.get(name);
        if (known != null) {
            return known;
        }
        if (!name.matches("(?!\\.\\.?$)[\\w.:-]{1,128}")) {
            throw FahaoException.invalid(Json.quote(name.substring(0, Math.min(name.length(), 128)))
                    + " is not a generator's name; use 1 to 128 ASCII letters, digits and _ - . :");
        }
        IdGenerator opened = Terms.fetch(nodes, name).open(nodes, clock);
        synchronized (generators) {
            nodes.checkOpen();
            if (!generators.containsKey(name) && opened instanceof LocalGenerator local) {
                local.start();
            }
            return generators.computeIfAbsent(name, absent -> opened);
        }
    }

    /** Stops issuing for good, then gives back what is unused. It waits for that no longer than the timeout. */
    @Override
    public void close() {
        synchronized (generators) {
            nodes.close();
        }
        List<LocalGenerator> locals =
                generators.values().stream().filter(IdGenerator::isLocal).map(LocalGenerator.class::cast).toList();
        locals.forEach(local -> local.stop(FahaoException.closed()));
        long deadline = nodes.deadline();
        try {
            for (LocalGenerator local : locals) {
                local.awaitEnd(deadline);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** The settings of a client. */
    public static final class Builder {
        private static final int MAX_ENDPOINTS = 64;
        private static final int MAX_TOKEN_BYTES = 1024;

        private final List<String> endpoints;
        private String token;
        private SSLContext tls;
        private Duration timeout = Duration.ofSeconds(10);
        private Clock clock = new Clock();

        private Builder(String... listed) {
            endpoints = Arrays.stream(String.join(",", listed).split("[,\\s]+")).filter(e -> !e.isEmpty()).toList();
            if (endpoints.isEmpty() || endpoints.size() > MAX_ENDPOINTS) {
                throw FahaoException.invalid("give 1 to " + MAX_ENDPOINTS + " endpoints, such as 127.0.0.1:7070");
            }
        }

        /** The secret of a token with the scope {@code issue}. Null or blank means none. */
        public Builder token(String secret) {
            String clean = secret == null ? "" : secret.replace("\uFEFF", "").strip();
            if (!clean.matches("[ -~]{0," + MAX_TOKEN_BYTES + "}")) {
                throw FahaoException.invalid(
                        "the token must be one line of up to " + MAX_TOKEN_BYTES + " printable ASCII characters");
            }
            token = clean.isEmpty() ? null : clean;
            return this;
        }

        /** The authorities to trust, and the client's certificate, in place of the JVM's. It implies https. */
        public Builder tls(SSLContext context) {
            tls = Objects.requireNonNull(context, "context");
            return this;
        }

        /** The longest that a call may take, with its retries: 1 ms to 1 h, and 10 s by default. */
        public Builder timeout(Duration limit) {
            if (limit.compareTo(Duration.ofMillis(1)) < 0 || limit.compareTo(Duration.ofHours(1)) > 0) {
                throw FahaoException.invalid("the timeout is " + limit + "; use 1 ms to 1 h");
            }
            timeout = limit;
            return this;
        }

        Builder clock(Clock source) {
            clock = source;
            return this;
        }

        /** The client. It connects when a generator is first asked for. */
        public Fahao build() {
            return new Fahao(this);
        }
    }
}
