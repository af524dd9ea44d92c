package fahao.client;

import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * What an ID means. The jar is multi-release: this record replaces Java 8's class of the same name, so the two must
 * have the same public members.
 *
 * @param id the ID in its one spelling
 * @param time the time that a snowflake, UUID v7 or ULID bears
 * @param fields a snowflake's fields, from high to low
 * @param number a sequence's number, before scrambling and formatting
 * @param period the period of a sequence that resets, such as {@code 2026-12}
 */
public record Decoded(
        String id, Optional<Instant> time, Map<String, Long> fields, OptionalLong number, Optional<String> period) {

    /** Keeps an unmodifiable copy of the fields, in their order. */
    public Decoded {
        fields = Collections.unmodifiableMap(new LinkedHashMap<>(fields));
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
}
