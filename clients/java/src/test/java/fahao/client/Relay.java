package fahao.client;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BinaryOperator;

/** Stands between a client and the shared node, to watch replies, change them or lose them. */
final class Relay implements AutoCloseable {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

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
        try (exchange) {
            String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
            HttpRequest.Builder request = HttpRequest
                    .newBuilder(URI.create("http://" + Node.shared().address + exchange.getRequestURI()))
                    .method(exchange.getRequestMethod(), BodyPublishers.ofString(body));
            for (String name : List.of("Content-Type", "Idempotency-Key")) {
                exchange.getRequestHeaders().getOrDefault(name, List.of()).forEach(v -> request.header(name, v));
            }
            HttpResponse<String> response = HTTP.send(request.build(), BodyHandlers.ofString());
            boolean isPost = exchange.getRequestMethod().equals("POST");
            String reply = (isPost ? onPost : onGet).apply(body, response.body());
            if (reply != null) {
                if (isPost) {
                    delivered.add(reply);
                }
                byte[] bytes = reply.getBytes(StandardCharsets.UTF_8);
                exchange.sendResponseHeaders(status != 0 ? status : response.statusCode(), bytes.length);
                exchange.getResponseBody().write(bytes);
            }
        } catch (InterruptedException e) {
            throw new IOException(e);
        }
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
