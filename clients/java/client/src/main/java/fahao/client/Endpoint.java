package fahao.client;

import fahao.client.FahaoException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.ConnectException;
import java.net.HttpURLConnection;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.util.EnumSet;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLSocketFactory;

/** One node's HTTP listener. The JDK keeps its connections open between calls. */
final class Endpoint {
    /** Room for the most IDs in one call, in the longest format. */
    private static final int MAX_BYTES = 48 << 20;

    final String url;
    /** Whether a reply of fahao's has ever come from it. */
    volatile boolean hasAnswered;
    private final String token;
    private final SSLSocketFactory tls;

    Endpoint(String address, String token, SSLSocketFactory tls) {
        this.token = token;
        this.tls = tls;
        url = baseUrl(address, tls == null ? "http://" : "https://");
        if (tls != null && !url.startsWith("https://")) {
            throw FahaoException.invalid("TLS is configured and an endpoint begins with http://; write https://");
        }
    }

    private static String baseUrl(String address, String scheme) {
        // The text is not echoed, because a password or a token may be in it.
        String cure = "an endpoint is not an address; write HOST:PORT, http://HOST:PORT or https://HOST:PORT, with"
                + " no user, password or query";
        try {
            URI url = new URI(address.contains("://") ? address : scheme + address);
            if (!String.valueOf(url.getScheme()).matches("https?") || url.getHost() == null || url.getPort() > 65_535
                    || url.getUserInfo() != null || url.getQuery() != null || url.getFragment() != null) {
                throw FahaoException.invalid(cure);
            }
            return url.toString().replaceAll("/+$", "");
        } catch (URISyntaxException e) {
            throw FahaoException.invalid(cure);
        }
    }

    /** Sends a call. No wait in it is longer than {@code nanos}, and none begins after that. */
    Json send(Call call, long nanos) {
        long deadline = System.nanoTime() + nanos;
        HttpURLConnection connection = null;
        try {
            connection = (HttpURLConnection) URI.create(url + call.path).toURL().openConnection();
            write(connection, call, (int) Math.max(1, TimeUnit.NANOSECONDS.toMillis(nanos)));
            int status = connection.getResponseCode();
            try (InputStream body = status >= 400 ? connection.getErrorStream() : connection.getInputStream()) {
                return read(status, body == null ? "" : text(body, deadline));
            }
        } catch (IOException e) {
            if (connection != null) {
                connection.disconnect();
            }
            throw new FahaoException(Kind.UNAVAILABLE, explain(e), e);
        }
    }

    private void write(HttpURLConnection connection, Call call, int timeoutMs) throws IOException {
        if (tls != null) {
            ((HttpsURLConnection) connection).setSSLSocketFactory(tls);
        }
        connection.setConnectTimeout(timeoutMs);
        connection.setReadTimeout(timeoutMs);
        connection.setInstanceFollowRedirects(false);
        connection.setUseCaches(false);
        connection.setRequestMethod(call.method);
        connection.setRequestProperty("Accept", "application/json");
        if (token != null) {
            connection.setRequestProperty("Authorization", "Bearer " + token);
        }
        if (call.idempotencyKey != null) {
            connection.setRequestProperty("Idempotency-Key", call.idempotencyKey);
        }
        if (!call.method.equals("GET")) {
            connection.setRequestProperty("Content-Type", "application/json");
            connection.setDoOutput(true);
            try (OutputStream out = connection.getOutputStream()) {
                out.write(call.body == null ? new byte[0] : call.body.toString().getBytes(StandardCharsets.UTF_8));
            }
        }
    }

    private static String text(InputStream body, long deadline) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        byte[] chunk = new byte[2048];
        for (int size = body.read(chunk); size >= 0; size = body.read(chunk)) {
            if (size > MAX_BYTES - bytes.size()) {
                throw new IOException("the reply is over " + MAX_BYTES + " bytes");
            }
            if (bytes.size() > 0 && deadline - System.nanoTime() < 0) {
                throw new SocketTimeoutException();
            }
            bytes.write(chunk, 0, size);
        }
        return bytes.toString("UTF-8");
    }

    private Json read(int status, String body) {
        Json reply = null;
        String code = null;
        try {
            reply = Json.parse(status == 204 ? "{}" : body);
            code = status / 100 == 2 ? null : reply.text("code");
        } catch (FahaoException e) {
            if (status / 100 == 2) {
                throw FahaoException.badReply(url + " sent something other than a JSON object");
            }
        }
        if (status / 100 == 2) {
            hasAnswered = true;
            return reply;
        }
        for (Kind kind : EnumSet.range(Kind.INVALID_REQUEST, Kind.UNAVAILABLE)) {
            if (kind.code().equals(code)) {
                hasAnswered = true;
                throw new FahaoException(kind, reply.text("detail", code));
            }
        }
        // A proxy's own page, while the node behind it is away.
        if (status >= 500 || status == 429) {
            throw new FahaoException(status == 429 ? Kind.RATE_LIMITED : Kind.UNAVAILABLE, "HTTP " + status);
        }
        throw FahaoException.badReply(url + " answered HTTP " + status + " with no error code of fahao's");
    }

    private static String explain(IOException failure) {
        if (failure instanceof UnknownHostException) {
            return "the host name does not resolve, so check the address";
        } else if (failure instanceof SocketTimeoutException) {
            return "no answer in time";
        } else if (failure instanceof SSLException) {
            return "TLS failed (" + failure.getMessage() + "), so check the scheme and the certificates";
        }
        return failure instanceof ConnectException
                ? "cannot connect, so check the address and that `fahao serve` is running"
                : "the connection failed (" + failure.getMessage() + "), so check the port and the scheme";
    }
}
