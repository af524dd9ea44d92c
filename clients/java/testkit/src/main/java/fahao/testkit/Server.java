package fahao.testkit;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A real {@code fahao serve} on a free loopback port. */
public class Server implements AutoCloseable {
    private static final Pattern READY = Pattern.compile("ready http=(\\S+) ");

    private final Sandbox sandbox = new Sandbox();
    private String address = "127.0.0.1:0";

    /** Starts one with that configuration. */
    public Server(String toml) throws IOException {
        Files.write(sandbox.folder.resolve("fahao.toml"), toml.getBytes(StandardCharsets.UTF_8));
        start();
    }

    /** The program under test. */
    public static String binary() {
        String binary = Objects.requireNonNull(System.getProperty("fahao.test.binary"), "run it through Maven");
        return Paths.get(binary).toAbsolutePath().toString();
    }

    /** Starts it again after {@link #kill}, on the same port and data folder. */
    public final void start() throws IOException {
        Matcher ready = sandbox.start(
                READY, binary(), "serve", "--config", "fahao.toml", "--http", address, "--threads", "1");
        address = ready.group(1);
    }

    /** Runs a command against it, and gives what was printed. A generator made so has had no grant yet. */
    public final String cli(String... args) throws IOException {
        Sandbox own = new Sandbox();
        try {
            Stream<String> command = Stream.of(Stream.of(binary()), Stream.of(args), Stream.of("--server", address))
                    .flatMap(words -> words);
            return own.start(null, command.toArray(String[]::new)).group();
        } finally {
            own.close();
        }
    }

    /** Its HTTP listener, as HOST:PORT. */
    public final String address() {
        return address;
    }

    /** The URL of its store, if it was given none. */
    public final String store() {
        return "sqlite://" + folder().resolve("fahao-data/fahao.db");
    }

    /** Its working directory. */
    public final Path folder() {
        return sandbox.folder;
    }

    /** Ends it with no warning. */
    public final void kill() {
        sandbox.kill();
    }

    @Override
    public final void close() {
        sandbox.close();
    }
}
