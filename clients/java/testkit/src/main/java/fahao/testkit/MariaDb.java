package fahao.testkit;

import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** A real MariaDB on a free loopback port. Any user may connect. */
public final class MariaDb implements AutoCloseable {
    private final Sandbox sandbox = new Sandbox();
    private final int port;

    /** Starts one with no databases. */
    public MariaDb() throws IOException {
        try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            port = probe.getLocalPort();
        }
        // With no grant tables it needs no system tables, which take longer to make than the tests do to run.
        Path data = Files.createDirectory(sandbox.folder.resolve("data"));
        String program = new File("/usr/sbin/mariadbd").exists() ? "/usr/sbin/mariadbd" : "mariadbd";
        sandbox.start(Pattern.compile("ready for connections"), program, "--no-defaults", "--datadir=" + data,
                "--user=" + System.getProperty("user.name"), "--socket=" + sandbox.folder.resolve("socket"),
                "--bind-address=127.0.0.1", "--port=" + port, "--skip-grant-tables", "--innodb-log-file-size=8M");
    }

    /** Its listener, as HOST:PORT. */
    public String address() {
        return "127.0.0.1:" + port;
    }

    @Override
    public void close() {
        sandbox.close();
    }
}
