package fahao.client;

import java.time.Instant;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** What an ID means. On Java 17 and later it is a record, with the same members. */
public final class Decoded {
    private final String id;
    private final Optional<Instant> time;
    private final Map<String, Long> fields;
    private final OptionalLong number;
    private final Optional<String> period;

    /** Keeps an unmodifiable copy of the fields, in their order. */
    public Decoded(
            String id, Optional<Instant> time, Map<String, Long> fields, OptionalLong number, Optional<String> period) {
        this.id = id;
        this.time = time;
        this.fields = Collections.unmodifiableMap(new LinkedHashMap<>(fields));
        this.number = number;
        this.period = period;
    }

    /** The ID in its one spelling. */
    public String id() {
        return id;
    }

    /** The time that a snowflake, UUID v7 or ULID bears. */
    public Optional<Instant> time() {
        return time;
    }

    /** A snowflake's fields, from high to low. */
    public Map<String, Long> fields() {
        return fields;
    }

    /** A sequence's number, before scrambling and formatting. */
    public OptionalLong number() {
        return number;
    }

    /** The period of a sequence that resets, such as {@code 2026-12}. */
    public Optional<String> period() {
        return period;
    }

    /** The same as {@link #id()}, for serializers that look for getters. */
    public String getId() {
        return id;
    }

    /** The same as {@link #time()}, for serializers that look for getters. */
    public Optional<Instant> getTime() {
        return time;
    }

    /** The same as {@link #fields()}, for serializers that look for getters. */
    public Map<String, Long> getFields() {
        return fields;
    }

    /** The same as {@link #number()}, for serializers that look for getters. */
    public OptionalLong getNumber() {
        return number;
    }

    /** The same as {@link #period()}, for serializers that look for getters. */
    public Optional<String> getPeriod() {
        return period;
    }

    private List<Object> parts() {
        return Arrays.asList(id, time, fields, number, period);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Decoded && parts().equals(((Decoded) other).parts());
    }

    @Override
    public int hashCode() {
        return parts().hashCode();
    }

    @Override
    public String toString() {
        return String.format("Decoded[id=%s, time=%s, fields=%s, number=%s, period=%s]", parts().toArray());
    }
}
