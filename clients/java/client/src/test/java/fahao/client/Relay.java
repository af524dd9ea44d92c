package fahao.client;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BinaryOperator;

/** Stands between a client and the shared node, to watch replies, change them or lose them. */
final class Relay implements AutoCloseable {
    /** The idempotency keys that were sent. */
    final List<String> keys = new CopyOnWriteArrayList<>();
    /** The replies to POST requests that reached the client. */
    final List<String> delivered = new CopyOnWriteArrayList<>();
    /** From the bodies of a POST request and the node's reply, the reply to send; or null to hang up. */
    volatile BinaryOperator<String> onPost = (request, reply) -> reply;
    volatile BinaryOperator<String> onGet = onPost;
    /** If not 0, the status to send in place of the node's. */
    volatile int status;
    private final HttpServer server;

    Relay() throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        server = HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 0);
        server.createContext("/", this::relay);
        server.start();
    }

    /** A reply with one member changed to {@code value}, which is JSON. */
    static String with(String reply, String name, Object value) {
        return reply.replaceFirst("\"" + name + "\":(\"[^\"]*\"|[^,}]*)", "\"" + name + "\":" + value);
    }

    String address() {
        return "127.0.0.1:" + server.getAddress().getPort();
    }

    Fahao.Builder client() {
        return Fahao.builder(address()).timeout(Node.PATIENCE);
    }

    private void relay(HttpExchange exchange) throws IOException {
        try {
            String body = Checks.read(exchange.getRequestBody());
            boolean isPost = exchange.getRequestMethod().equals("POST");
            HttpURLConnection node = (HttpURLConnection)
                    URI.create("http://" + Node.shared().address() + exchange.getRequestURI()).toURL().openConnection();
            node.setRequestProperty("Content-Type", "application/json");
            String key = exchange.getRequestHeaders().getFirst("Idempotency-Key");
            if (key != null) {
                keys.add(key);
                node.setRequestProperty("Idempotency-Key", key);
            }
            if (isPost) {
                node.setDoOutput(true);
                node.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
            }
            String answer = Checks.read(node.getResponseCode() < 400 ? node.getInputStream() : node.getErrorStream());
            String reply = (isPost ? onPost : onGet).apply(body, answer);
            if (reply != null) {
                if (isPost) {
                    delivered.add(reply);
                }
                byte[] bytes = reply.getBytes(StandardCharsets.UTF_8);
                exchange.sendResponseHeaders(status != 0 ? status : node.getResponseCode(), bytes.length);
                exchange.getResponseBody().write(bytes);
            }
        } finally {
            exchange.close();
        }
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
