package fahao.client;

import static fahao.client.Checks.assertFails;
import static fahao.client.Checks.assertRising;
import static fahao.client.Checks.await;
import static fahao.client.Checks.spawn;
import static fahao.client.Checks.take;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoException.Kind;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.KeyStore;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ConnectionTest {
    private static final String SECRET = "a-long-secret-for-the-tests";

    private static ServerSocket listen() throws IOException {
        return new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"));
    }

    private static void open(Fahao.Builder builder, String name) {
        try (Fahao fahao = builder.build()) {
            fahao.generator(name);
        }
    }

    @Test
    void badSettingsAreRefusedWithoutShowingSecrets() {
        for (String endpoint : Arrays.asList("redis://127.0.0.1:1", "127.0.0.1:99999", "http://", "127.0.0.1:x",
                "http://me:" + SECRET + "@127.0.0.1", "127.0.0.1/?token=" + SECRET)) {
            FahaoException failure = assertFails(Kind.INVALID_REQUEST, "HOST:PORT", Fahao.builder(endpoint)::build);
            assertFalse(failure.getMessage().contains(SECRET));
        }
        Fahao.Builder builder = Node.shared().client();
        assertFails(Kind.INVALID_REQUEST, "1 to 64 endpoints", () -> Fahao.builder(" , "));
        assertFails(Kind.INVALID_REQUEST, "one line", () -> builder.token("a\r\nb"));
        assertFails(Kind.INVALID_REQUEST, "1 ms to 1 h", () -> builder.timeout(Duration.ZERO));
        for (String name : Arrays.asList("", "..", "a/b", "a?count=2", Checks.repeat("x", 129))) {
            assertFails(Kind.INVALID_REQUEST, "not a generator's name", () -> open(builder, name));
        }
        assertFails(Kind.NOT_FOUND, "nothing", () -> open(builder, "nothing"));
    }

    @Test
    void aWrongAddressFailsWithoutWaitingForTheTimeout() throws IOException {
        // Bound and not listening, so that nothing else can take the port.
        try (Socket reserved = new Socket(); Relay relay = new Relay()) {
            reserved.bind(new InetSocketAddress("127.0.0.1", 0));
            String address = "127.0.0.1:" + reserved.getLocalPort();
            assertFails(Kind.UNAVAILABLE, address + ": cannot connect",
                    () -> open(Fahao.builder(address).timeout(Duration.ofHours(1)), "default"));
            relay.onGet = (request, reply) -> "<html>another service</html>";
            for (int status : new int[] {200, 302, 404}) {
                relay.status = status;
                assertFails(Kind.BAD_REPLY, relay.address(), () -> open(relay.client(), "default"));
            }
        }
    }

    @Test
    void nodesThatHangOrFailArePassedOver() throws IOException {
        String name = Node.shared().create("'kind':'sequence','order':'dense'");
        try (ServerSocket silent = listen(); ServerSocket stalling = listen(); Relay proxy = new Relay()) {
            CompletableFuture<Socket> stalled = CompletableFuture.supplyAsync(() -> {
                try {
                    Socket socket = stalling.accept();
                    socket.getOutputStream().write(
                            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{".getBytes(StandardCharsets.UTF_8));
                    return socket;
                } catch (IOException e) {
                    throw new AssertionError(e);
                }
            });
            proxy.status = 502;
            proxy.onGet = (request, reply) -> "Bad Gateway";
            String endpoints = " 127.0.0.1:" + silent.getLocalPort() + ", 127.0.0.1:" + stalling.getLocalPort()
                    + "," + proxy.address() + ",http://" + Node.shared().address() + "/\r\n";
            try (Fahao fahao = Fahao.builder(endpoints).timeout(Duration.ofSeconds(6)).build()) {
                assertArrayEquals(new long[] {1, 2}, take(fahao.generator(name), 2));
                assertEquals(Arrays.asList(), proxy.delivered);
            }
            stalled.join().close();
        }
    }

    @Test
    void noCallFailsWhenANodeIsKilled() throws IOException {
        try (Node first = new Node(""); Node second = first.peer();
                Fahao fahao = Fahao.builder(first.address(), second.address()).timeout(Node.PATIENCE).build()) {
            List<IdGenerator> generators = Stream.of("'kind':'sequence','order':'dense'", "'outage_budget':'1s'",
                    "'kind':'sequence','order':'strict','lease':'300ms'", "'kind':'sequence','max':20000")
                    .map(first::create).map(fahao::generator).collect(toList());
            long[][] ids = new long[generators.size()][100];
            for (int i = 0; i < 100; i++) {
                for (int g = 0; g < ids.length; g++) {
                    ids[g][i] = generators.get(g).getAsLong();
                }
                if (i == 30) {
                    spawn(1, () -> {
                        first.kill();
                        return null;
                    });
                }
            }
            Stream.of(ids).forEach(Checks::assertRising);
            assertArrayEquals(LongStream.rangeClosed(1, 100).toArray(), ids[0]);
            // Past the window that the first node granted.
            IdGenerator snowflake = generators.get(1);
            Instant later = Instant.now().plusMillis(1100);
            await(() -> snowflake.decode(snowflake.getAsLong()).time().get().isAfter(later));
        }
    }

    @Test
    void aGeneratorThatOneNodeLacksIsAskedOfTheOthers() throws IOException {
        try (Node other = new Node("generators.elsewhere = { kind = 'sequence', order = 'dense' }");
                Fahao fahao = Fahao.builder(Node.shared().address(), other.address()).build()) {
            IdGenerator here = fahao.generator(Node.shared().create("'kind':'sequence','order':'dense'"));
            for (int n = 1; n <= 2; n++) {
                assertEquals(n, fahao.generator("elsewhere").nextLong());
                assertEquals(n, here.nextLong());
            }
            other.kill();
            assertFails(Kind.NOT_FOUND, "nowhere", () -> fahao.generator("nowhere"));
        }
    }

    @Test
    void anInterruptEndsAWait() throws IOException {
        try (Relay relay = new Relay(); Fahao fahao = relay.client().build()) {
            relay.onPost = (request, reply) -> null;
            IdGenerator ids = fahao.generator(Node.shared().create("'kind':'sequence'"));
            Thread.currentThread().interrupt();
            assertFails(Kind.INTERRUPTED, "interrupted", ids::getAsLong);
            assertTrue(Thread.interrupted());
        }
    }

    @Test
    void tokensAreSentAndTheirRateIsWaitedFor() throws IOException {
        String toml = "tokens.app = { secret = '" + SECRET + "', generators = ['orders'], rate = 1000 }\n"
                + "generators.orders.kind = 'sequence'";
        try (Node node = new Node(toml); Fahao fahao = node.client().token("\uFEFF" + SECRET + "\r\n").build()) {
            assertRising(take(fahao.generator("orders"), 1500));
            fahao.checkConnection();
            assertFails(Kind.UNAUTHENTICATED, "token", node.client().build()::checkConnection);
            assertFails(Kind.FORBIDDEN, "", () -> fahao.generator("default"));
            assertFails(Kind.UNAUTHENTICATED, "token", () -> open(node.client(), "orders"));
            assertFalse(assertFails(Kind.UNAUTHENTICATED, "token", () -> open(node.client().token("wrong"), "orders"))
                    .isRetryable());
        }
    }

    @Test
    void tlsChecksBothEnds(@TempDir Path folder) throws Exception {
        char[] password = "password".toCharArray();
        Path file = folder.resolve("keys.p12");
        assertEquals(0, new ProcessBuilder(Paths.get(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-genkeypair", "-keyalg", "RSA", "-alias", "node", "-dname", "CN=node", "-ext", "san=ip:127.0.0.1",
                "-keystore", file.toString(), "-storepass", "password", "-storetype", "PKCS12")
                .start().waitFor());
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(new ByteArrayInputStream(Files.readAllBytes(file)), password);
        String certificate = pem(folder.resolve("cert"), "CERTIFICATE", store.getCertificate("node").getEncoded());
        String key = pem(folder.resolve("key"), "PRIVATE KEY", store.getKey("node", password).getEncoded());
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext mutual = SSLContext.getInstance("TLS");
        mutual.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        SSLContext anonymous = SSLContext.getInstance("TLS");
        anonymous.init(null, trust.getTrustManagers(), null);

        String toml = String.format("tls_cert = %s\ntls_key = %s\ntls_client_ca = %1$s", certificate, key);
        try (Node node = new Node(toml); Fahao fahao = node.client().tls(mutual).build()) {
            assertTrue(fahao.generator("default").getAsLong() > 0);
            assertFails(Kind.UNAVAILABLE, "check the", () -> open(node.client().tls(anonymous), "default"));
            assertFails(Kind.UNAVAILABLE, "TLS failed",
                    () -> open(Fahao.builder("https://" + node.address()), "default"));
            assertFails(Kind.UNAVAILABLE, "scheme", () -> open(node.client(), "default"));
            assertFails(Kind.INVALID_REQUEST, "https://", Fahao.builder("http://" + node.address()).tls(mutual)::build);
        }
    }

    /** Writes a PEM file, and returns its path as a TOML string. */
    private static String pem(Path file, String label, byte[] der) throws IOException {
        String base64 = Base64.getMimeEncoder().encodeToString(der);
        Files.write(file, Arrays.asList("-----BEGIN " + label + "-----", base64, "-----END " + label + "-----"));
        return Json.quote(file.toString());
    }
}
