package fahao.client;

import java.io.UncheckedIOException;
import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;

/** An HTTP request. The body and the idempotency key may be null. */
final class Call {
    final String method;
    final String path;
    final Json body;
    final String idempotencyKey;

    Call(String method, String path, Json body, String idempotencyKey) {
        this.method = method;
        this.path = path;
        this.body = body;
        this.idempotencyKey = idempotencyKey;
    }

    static Call get(String path) {
        return new Call("GET", path, null, null);
    }

    static String generator(String name, String route) {
        return "/v1/generators/" + name + "/" + route;
    }

    /** Text as one path segment or query value. */
    static String escape(String text) {
        try {
            return URLEncoder.encode(text, "UTF-8").replace("+", "%20");
        } catch (UnsupportedEncodingException e) {
            throw new UncheckedIOException(e);
        }
    }
}
