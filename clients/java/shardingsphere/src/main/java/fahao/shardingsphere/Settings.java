package fahao.shardingsphere;

import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.IdGenerator;
import fahao.client.Layout;
import java.math.BigDecimal;
import java.time.DateTimeException;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.function.Supplier;

/** An algorithm's properties. Each fault names the algorithm and the property. */
final class Settings {
    private final String type;
    /** As text, since YAML gives numbers as numbers. */
    final Map<String, String> values = new TreeMap<>();

    Settings(String type, Properties props, String knownNames) {
        this.type = type;
        props.forEach((name, value) -> values.put(name.toString(), value.toString().trim()));
        for (String name : values.keySet()) {
            require(name.matches("generator|endpoints|token|" + knownNames), name, "is not one of its properties");
        }
    }

    String text(String name) {
        require(!values.getOrDefault(name, "").isEmpty(), name, "is missing");
        return values.get(name);
    }

    long number(String name, long least) {
        require(text(name).matches("\\d{1,18}") && Long.parseLong(text(name)) >= least, name,
                "must be a whole number from " + least);
        return Long.parseLong(text(name));
    }

    IdGenerator generator() {
        String name = text("generator");
        Fahao fahao = blaming("endpoints", () -> FahaoAlgorithms.client(values.get("endpoints"), values.get("token")));
        require(fahao != null, "endpoints", "is missing; set it, or use the Spring Boot starter");
        return blaming("generator", () -> fahao.generator(name));
    }

    Layout layout() {
        IdGenerator generator = generator();
        require(generator.isInteger() && generator.layout().isPresent(), "generator",
                "must name a snowflake with no `format`, `scramble` or `order`");
        return generator.layout().get();
    }

    <T> T blaming(String name, Supplier<T> work) {
        try {
            return work.get();
        } catch (FahaoException e) {
            String blamed = e.kind() == FahaoException.Kind.UNAUTHENTICATED ? "token"
                    : e.isRetryable() || e.kind() == FahaoException.Kind.BAD_REPLY ? "endpoints" : name;
            throw fault(blamed, "does not work: " + e.getMessage(), e);
        } catch (DateTimeException e) {
            throw fault(name, "does not work: " + e.getMessage(), e);
        }
    }

    void require(boolean holds, String name, String otherwise) {
        if (!holds) {
            throw fault(name, otherwise, null);
        }
    }

    private IllegalArgumentException fault(String name, String fault, Throwable cause) {
        return new IllegalArgumentException(type + ": the property `" + name + "` " + fault, cause);
    }

    /** A value of a sharding column, which a statement may give as a number of any type or as text. */
    static long whole(String column, Object value) {
        try {
            return value instanceof Long ? (Long) value : new BigDecimal(String.valueOf(value)).longValueExact();
        } catch (NumberFormatException | ArithmeticException e) {
            throw new IllegalArgumentException("a value of " + column + " is not a 64-bit whole number", e);
        }
    }
}
