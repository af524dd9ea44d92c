package fahao.client;

import fahao.testkit.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Collections;
import java.util.concurrent.atomic.AtomicInteger;

/** A real node, and calls to it that go round the client under test. */
final class Node extends Server {
    static final Duration PATIENCE = Duration.ofSeconds(30);

    private static final AtomicInteger NAMES = new AtomicInteger();
    private static Node shared;

    Node(String toml) throws IOException {
        super(toml);
    }

    /** One node for all the tests that do it no harm. */
    static synchronized Node shared() {
        try {
            shared = shared == null ? new Node("") : shared;
            return shared;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Another node on this one's store. */
    Node peer() throws IOException {
        return new Node("store = " + Json.quote(store()));
    }

    Fahao.Builder client() {
        return Fahao.builder(address()).timeout(PATIENCE);
    }

    /** Creates a generator from a definition's members, with ' for ", and returns its name. */
    String create(String members) {
        String name = "g" + NAMES.incrementAndGet();
        call("PUT", "/v1/generators/" + name, "{" + members + "}");
        return name;
    }

    Json call(String method, String path, String body) {
        Nodes direct = new Nodes(Collections.singletonList(address()), null, null, PATIENCE);
        Json json = body == null ? null : Json.parse(body.replace('\'', '"'));
        return direct.retry(new Call(method, path, json, null), direct.deadline());
    }

    Json reserve(String name, String body) {
        return call("POST", "/v1/generators/" + name + "/reserve", body);
    }

    long[] next(String name, int count) {
        return call("POST", "/v1/ids/" + name + "?count=" + count, null).list(String.class, "ids").stream()
                .mapToLong(Long::parseLong).toArray();
    }
}
