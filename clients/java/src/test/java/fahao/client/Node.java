package fahao.client;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A real {@code fahao serve} on a free loopback port. */
final class Node implements AutoCloseable {
    static final Duration PATIENCE = Duration.ofSeconds(30);

    private static final Pattern READY = Pattern.compile("ready http=(\\S+) ");
    private static final AtomicInteger NAMES = new AtomicInteger();
    private static Node shared;

    final String address;
    private final Path folder = Files.createTempDirectory("fahao");
    private final Process process;
    private Nodes direct;

    Node(String toml) throws IOException {
        String binary = Objects.requireNonNull(System.getProperty("fahao.binary"), "set -Dfahao.binary=PATH");
        Files.writeString(folder.resolve("fahao.toml"), toml);
        Path log = folder.resolve("log");
        ProcessBuilder serve = new ProcessBuilder(
                Path.of(binary).toAbsolutePath().toString(), "serve", "--config", "fahao.toml",
                "--http", "127.0.0.1:0", "--threads", "1");
        serve.environment().keySet().removeIf(name -> name.startsWith("FAHAO_"));
        process = serve.directory(folder.toFile()).redirectErrorStream(true).redirectOutput(log.toFile()).start();
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        Matcher ready = READY.matcher("");
        while (!ready.reset(Files.readString(log)).find()) {
            if (!process.isAlive() || deadline - System.nanoTime() < 0) {
                throw new IOException("fahao did not start: " + Files.readString(log));
            }
            BackOff.sleep(5_000_000);
        }
        address = ready.group(1);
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
        return new Node("store = " + Json.quote("sqlite://" + folder.resolve("fahao-data/fahao.db")));
    }

    Fahao.Builder client() {
        return Fahao.builder(address).timeout(PATIENCE);
    }

    /** Creates a generator from a definition's members, with ' for ", and returns its name. */
    String create(String members) {
        String name = "g" + NAMES.incrementAndGet();
        call("PUT", "/v1/generators/" + name, "{" + members + "}");
        return name;
    }

    synchronized Json call(String method, String path, String body) {
        direct = direct == null ? new Nodes(List.of(address), null, null, PATIENCE) : direct;
        Json.Raw json = body == null ? null : new Json.Raw(body.replace('\'', '"'));
        return direct.call(new Nodes.Call(method, path, json, null));
    }

    Json reserve(String name, String body) {
        return call("POST", "/v1/generators/" + name + "/reserve", body);
    }

    long[] next(String name, int count) {
        return call("POST", "/v1/ids/" + name + "?count=" + count, null).texts("ids").stream()
                .mapToLong(Long::parseLong).toArray();
    }

    void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public synchronized void close() {
        kill();
        if (Files.exists(folder)) {
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
