package fahao.client;

import fahao.client.FahaoException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import javax.net.ssl.SSLContext;

/**
 * A client of one fahao cluster, or of the sites that were split from one. It is thread-safe: keep one for
 * the life of the application.
 *
 * <pre>{@code
 * try (Fahao fahao = Fahao.builder("10.0.0.1:7070", "10.0.0.2:7070").token(secret).build()) {
 *     long id = fahao.generator("order").nextLong();
 * }
 * }</pre>
 */
public final class Fahao implements AutoCloseable {
    static final Logger LOG = Logger.getLogger("fahao.client");

    private final Nodes nodes;
    private final Clock clock;
    private final boolean makesKeys;
    /** Its monitor orders opening, watching and closing. */
    private final Map<String, IdGenerator> generators = new ConcurrentHashMap<>();
    private final List<Reserve> reserves = new ArrayList<>();
    private final List<Consumer<IdGenerator>> watchers = new ArrayList<>();

    private Fahao(Builder builder) {
        nodes = new Nodes(builder.endpoints, builder.token, builder.tls, builder.timeout);
        clock = builder.clock;
        makesKeys = builder.makesKeys;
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
        Terms terms = new Terms(name, nodes.call(Terms.fetch(name)));
        synchronized (generators) {
            nodes.checkOpen();
            if (!generators.containsKey(name)) {
                IdGenerator opened = open(terms);
                generators.put(name, opened);
                watchers.forEach(watcher -> watcher.accept(opened));
            }
            return generators.get(name);
        }
    }

    private IdGenerator open(Terms terms) {
        Supply supply = terms.supply(clock);
        if (supply == null) {
            return new RemoteGenerator(nodes, terms, makesKeys);
        }
        LocalGenerator local = new LocalGenerator(nodes, terms, supply);
        reserves.add(local.reserve);
        local.reserve.start();
        return local;
    }

    /** Throws unless a node answers and takes the token. It reserves nothing. */
    public void checkConnection() {
        try {
            nodes.probe(Terms.fetch("default"));
        } catch (FahaoException e) {
            // The token need not allow that generator, nor need it exist.
            if (e.kind() != Kind.FORBIDDEN && e.kind() != Kind.NOT_FOUND) {
                throw e;
            }
        }
    }

    /** Shows a watcher each generator that has been opened, and each that will be. */
    public void watch(Consumer<IdGenerator> watcher) {
        synchronized (generators) {
            generators.values().forEach(watcher);
            watchers.add(watcher);
        }
    }

    /** Stops issuing for good, then gives back what is unused. It waits for that no longer than the timeout. */
    @Override
    public void close() {
        synchronized (generators) {
            nodes.close();
        }
        reserves.forEach(reserve -> reserve.stop(FahaoException.closed()));
        long deadline = nodes.deadline();
        try {
            for (Reserve reserve : reserves) {
                reserve.awaitEnd(deadline);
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
        private boolean makesKeys = true;
        private Clock clock = new Clock();

        private Builder(String... listed) {
            endpoints = Arrays.stream(String.join(",", listed).split("[,\\s]+")).filter(it -> !it.isEmpty())
                    .collect(Collectors.toList());
            if (endpoints.isEmpty() || endpoints.size() > MAX_ENDPOINTS) {
                throw FahaoException.invalid("give 1 to " + MAX_ENDPOINTS + " endpoints, such as 127.0.0.1:7070");
            }
        }

        /** The secret of a token with the scope {@code issue}. Null or blank means none. */
        public Builder token(String secret) {
            String clean = secret == null ? "" : secret.replace("\uFEFF", "").trim();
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

        /**
         * Whether each request to a dense sequence bears a random idempotency key, as it does by default. Without, the
         * store keeps no reply for it, and a reply that is lost leaves a gap. A caller's own key is always sent.
         */
        public Builder idempotencyKeys(boolean enabled) {
            makesKeys = enabled;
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
