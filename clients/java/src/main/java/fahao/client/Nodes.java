package fahao.client;

import fahao.client.FahaoException.Kind;
import java.io.IOException;
import java.net.ConnectException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpTimeoutException;
import java.nio.channels.UnresolvedAddressException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;

/** Sends calls to the node that last answered, and to the others when it fails. */
final class Nodes {
    /** An HTTP request. The body and the idempotency key may be null. */
    record Call(String method, String path, Json.Raw body, String idempotencyKey) {
    }

    private static final long LEAST_ATTEMPT_NANOS = 1_000_000;

    final Duration timeout;
    private final List<String> endpoints;
    private final String token;
    private final HttpClient http;
    private volatile int preferred;
    private volatile boolean everAnswered;
    private volatile boolean closed;

    Nodes(List<String> endpoints, String token, SSLContext tls, Duration timeout) {
        String scheme = tls == null ? "http://" : "https://";
        this.endpoints = endpoints.stream().map(endpoint -> baseUrl(endpoint, scheme)).toList();
        if (tls != null && this.endpoints.stream().anyMatch(endpoint -> !endpoint.startsWith(scheme))) {
            throw FahaoException.invalid("TLS is configured and an endpoint begins with http://; write https://");
        }
        this.token = token;
        this.timeout = timeout;
        HttpClient.Builder builder = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1);
        http = (tls == null ? builder : builder.sslContext(tls)).build();
    }

    private static String baseUrl(String endpoint, String scheme) {
        // The text is not echoed, because a password or a token may be in it.
        String cure = "an endpoint is not an address; write HOST:PORT, http://HOST:PORT or https://HOST:PORT, with"
                + " no user, password or query";
        try {
            URI url = new URI(endpoint.contains("://") ? endpoint : scheme + endpoint);
            if (!List.of("http", "https").contains(String.valueOf(url.getScheme())) || url.getHost() == null
                    || url.getPort() > 65_535 || url.getUserInfo() != null || url.getQuery() != null
                    || url.getFragment() != null) {
                throw FahaoException.invalid(cure);
            }
            return url.toString().replaceAll("/+$", "");
        } catch (URISyntaxException e) {
            throw FahaoException.invalid(cure);
        }
    }

    /** Text as one path segment or query value. */
    static String escape(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8).replace("+", "%20");
    }

    /** When a call that begins now must end, by {@link System#nanoTime}. */
    long deadline() {
        return System.nanoTime() + timeout.toNanos();
    }

    /** Refuses every later {@link #call}. Give-backs still pass, through {@link #tryEach}. */
    void close() {
        closed = true;
    }

    void checkOpen() {
        if (closed) {
            throw FahaoException.closed();
        }
    }

    /** Tries until the deadline. Until some node has answered, one round is all: the addresses may be wrong. */
    Json call(Call call) {
        long deadline = deadline();
        for (int failures = 1; ; failures++) {
            checkOpen();
            try {
                return tryEach(call, deadline);
            } catch (FahaoException e) {
                long pause = BackOff.pauseNanos(failures, BackOff.URGENT_MS);
                if (!e.isRetryable() || !everAnswered || deadline - System.nanoTime() < 2 * pause) {
                    throw e;
                }
                BackOff.sleep(pause);
            }
        }
    }

    /** Tries each node once. Each gets its share of the time left, so that one that hangs cannot take it all. */
    Json tryEach(Call call, long deadline) {
        StringJoiner causes = new StringJoiner("; ");
        FahaoException last = null;
        int first = preferred;
        for (int tried = 0; tried < endpoints.size(); tried++) {
            int index = (first + tried) % endpoints.size();
            long share = (deadline - System.nanoTime()) / (endpoints.size() - tried);
            try {
                Json reply = send(endpoints.get(index), call, Math.max(share, LEAST_ATTEMPT_NANOS));
                preferred = index;
                return reply;
            } catch (FahaoException e) {
                if (!e.isRetryable()) {
                    throw e;
                }
                causes.add(endpoints.get(index) + ": " + e.getMessage());
                last = last == null || last.kind() != Kind.RATE_LIMITED ? e : last;
            }
        }
        throw new FahaoException(last.kind(), "no node served the call: " + causes, last.getCause());
    }

    private Json send(String endpoint, Call call, long nanos) {
        long deadline = System.nanoTime() + nanos;
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(endpoint + call.path()))
                .timeout(Duration.ofNanos(nanos))
                .method(call.method(), BodyPublishers.noBody());
        if (call.body() != null) {
            request.method(call.method(), BodyPublishers.ofString(call.body().text()));
            request.header("Content-Type", "application/json");
        }
        if (token != null) {
            request.header("Authorization", "Bearer " + token);
        }
        if (call.idempotencyKey() != null) {
            request.header("Idempotency-Key", call.idempotencyKey());
        }
        try {
            return read(endpoint, http.send(request.build(), head -> new BoundedBody(deadline)));
        } catch (IOException e) {
            throw new FahaoException(Kind.UNAVAILABLE, explain(e), e);
        } catch (InterruptedException e) {
            throw FahaoException.interrupted(e);
        }
    }

    private Json read(String endpoint, HttpResponse<String> response) {
        int status = response.statusCode();
        Json reply = null;
        String code = null;
        try {
            reply = Json.parse(status == 204 ? "{}" : response.body());
            code = status / 100 == 2 ? null : reply.text("code");
        } catch (FahaoException e) {
            if (status / 100 == 2) {
                throw FahaoException.badReply(endpoint + " sent something other than a JSON object");
            }
        }
        if (status / 100 == 2) {
            everAnswered = true;
            return reply;
        }
        for (Kind kind : EnumSet.range(Kind.INVALID_REQUEST, Kind.UNAVAILABLE)) {
            if (kind.code().equals(code)) {
                everAnswered = true;
                throw new FahaoException(kind, reply.text("detail", code));
            }
        }
        // A proxy's own page, while the node behind it is away.
        if (status >= 500 || status == 429) {
            throw new FahaoException(status == 429 ? Kind.RATE_LIMITED : Kind.UNAVAILABLE, "HTTP " + status);
        }
        throw FahaoException.badReply(endpoint + " answered HTTP " + status + " with no error code of fahao's");
    }

    /** The JDK leaves the commonest failures without a message. */
    private static String explain(IOException failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof UnresolvedAddressException) {
                return "the host name does not resolve, so check the address";
            } else if (cause instanceof HttpTimeoutException || cause instanceof TimeoutException) {
                return "no answer in time";
            } else if (cause instanceof SSLException) {
                return "TLS failed (" + cause.getMessage() + "), so check the scheme and the certificates";
            }
        }
        return failure instanceof ConnectException
                ? "cannot connect, so check the address and that `fahao serve` is running"
                : "the connection failed (" + failure.getMessage() + "), so check the port and the scheme";
    }
}
