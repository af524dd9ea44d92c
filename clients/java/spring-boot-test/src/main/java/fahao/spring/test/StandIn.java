package fahao.spring.test;

import static java.util.stream.Collectors.toList;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import fahao.client.Fahao;
import fahao.client.IdGenerator;
import fahao.client.IdRequest;
import fahao.spring.test.FahaoTest.Generator;
import fahao.spring.test.FahaoTest.Kind;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.util.StreamUtils;

/**
 * As much of a node as the real client needs, on loopback and with no store. It prints no format itself: each counter
 * is a trend sequence of its own, which a second client issues.
 */
final class StandIn implements DisposableBean {
    static final String TWITTER = "time:41 datacenter:5 worker:5 sequence:12";

    private static final Pattern ROUTE = Pattern.compile("/v1/(ids|generators)/([^/]+)(/reserve|/current)?");
    private static final String COUNTER = "counter:";

    private final Map<String, Generator> declared = new HashMap<>();
    /** Each counter's generator, key and format. Its place in the list is in its name. */
    private final List<List<String>> counters = new CopyOnWriteArrayList<>();
    private final Map<List<String>, Long> currents = new ConcurrentHashMap<>();
    private final Map<List<String>, String> replies = new HashMap<>();
    private final Grants grants = new Grants();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final HttpServer server;
    private final Fahao printer;

    StandIn(Generator... generators) {
        Arrays.stream(generators).forEach(generator -> declared.put(generator.name(), generator));
        try {
            server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        server.createContext("/", this::serve);
        server.setExecutor(threads);
        server.start();
        printer = Fahao.builder(address()).build();
    }

    String address() {
        return "127.0.0.1:" + server.getAddress().getPort();
    }

    private void serve(HttpExchange exchange) throws IOException {
        int status = 200;
        String reply;
        try {
            reply = answer(exchange);
        } catch (RuntimeException e) {
            status = 400;
            String detail = ("@FahaoTest: " + e.getMessage()).replaceAll("[\"'\\\\\\p{Cntrl}]", "`");
            reply = "{'code':'invalid_request','detail':'" + detail + "'}";
        }
        // No ID or format can hold a quote of either kind.
        byte[] bytes = reply.replace('\'', '"').getBytes(StandardCharsets.UTF_8);
        // Closing sends the body at once. A connection that is kept would wait 40 ms for an acknowledgement.
        exchange.getResponseHeaders().set("Connection", "close");
        exchange.sendResponseHeaders(status, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
    }

    private String answer(HttpExchange exchange) throws IOException {
        Matcher route = ROUTE.matcher(exchange.getRequestURI().getPath());
        if (!route.matches()) {
            throw new IllegalArgumentException("only a real server can answer " + exchange.getRequestURI().getPath());
        }
        String name = route.group(2);
        Map<String, String> query = new LinkedHashMap<>();
        for (String pair : Objects.toString(exchange.getRequestURI().getRawQuery(), "").split("&")) {
            String[] halves = (pair + "=").split("=", -1);
            query.put(URLDecoder.decode(halves[0], "UTF-8"), URLDecoder.decode(halves[1], "UTF-8"));
        }
        if (route.group(1).equals("ids")) {
            return issue(name, query, exchange.getRequestHeaders().getFirst("Idempotency-Key"));
        } else if ("/current".equals(route.group(3))) {
            return "{'current':" + currents.get(counter(name, query)) + "}";
        } else if (exchange.getRequestMethod().equals("POST")) {
            return grants.reserve(name, StreamUtils.copyToString(exchange.getRequestBody(), StandardCharsets.UTF_8));
        }
        return terms(name);
    }

    private String terms(String name) {
        Generator generator = declared.get(name);
        if (name.startsWith(COUNTER)) {
            return Grants.trend(counters.get(Integer.parseInt(name.substring(COUNTER.length()))).get(2));
        } else if (generator == null) {
            return Grants.snowflake(TWITTER, "");
        } else if (generator.kind() == Kind.SNOWFLAKE) {
            return Grants.snowflake(generator.layout(), generator.format());
        }
        return generator.kind() == Kind.UUID ? "{'kind':'uuid'}"
                : "{'kind':'sequence','order':'dense'," + Grants.printing(generator.format()) + "}";
    }

    private synchronized String issue(String name, Map<String, String> query, String idempotencyKey) {
        List<String> key = Arrays.asList(name, idempotencyKey == null ? UUID.randomUUID().toString() : idempotencyKey);
        return replies.computeIfAbsent(key, absent -> "{'ids':['" + String.join("','", draw(name, query)) + "']}");
    }

    private List<String> draw(String name, Map<String, String> query) {
        int count = Integer.parseInt(query.get("count"));
        Kind kind = declared.containsKey(name) ? declared.get(name).kind() : Kind.SNOWFLAKE;
        if (kind == Kind.UUID) {
            return Stream.generate(() -> UUID.randomUUID().toString()).limit(count).collect(toList());
        }
        IdRequest request = IdRequest.of();
        for (String parameter : query.keySet()) {
            if (parameter.startsWith("field.")) {
                long value = Long.parseUnsignedLong(query.get(parameter));
                request = request.field(parameter.substring("field.".length()), value);
            }
        }
        String source = name;
        if (kind == Kind.SEQUENCE) {
            List<String> counter = counter(name, query);
            if (currents.merge(counter, (long) count, Long::sum) == count) {
                counters.add(counter);
            }
            source = COUNTER + counters.indexOf(counter);
        }
        IdGenerator generator = printer.generator(source);
        if (!generator.isLocal()) {
            throw new IllegalArgumentException("only a real server can print the format of " + name);
        }
        return generator.nextStrings(count, request);
    }

    /** The counter of a call. Its key and date are written into its format. */
    private List<String> counter(String name, Map<String, String> query) {
        String key = query.getOrDefault("key", "");
        String day = query.getOrDefault("date", LocalDate.now(ZoneOffset.UTC).toString());
        StringBuffer format = new StringBuffer();
        Matcher part = Pattern.compile("\\{(key|date):?([^}]*)}").matcher(declared.get(name).format());
        while (part.find()) {
            int padding = part.group(2).matches("\\d+") ? Integer.parseInt(part.group(2)) - key.length() : 0;
            String text = part.group(1).equals("key")
                    ? String.join("", Collections.nCopies(Math.max(0, padding), "0")) + key
                    : part.group(2).replace("%F", day).replace("%Y", day.substring(0, 4))
                            .replace("%y", day.substring(2, 4)).replace("%m", day.substring(5, 7))
                            .replace("%d", day.substring(8));
            part.appendReplacement(format, Matcher.quoteReplacement(text));
        }
        return Arrays.asList(name, key, part.appendTail(format).toString());
    }

    @Override
    public void destroy() {
        printer.close();
        server.stop(0);
        threads.shutdownNow();
    }
}
