package fahao.client;

import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * What an ID means.
 *
 * @param id the ID in its one spelling
 * @param time the time that a snowflake, UUID v7 or ULID bears
 * @param fields a snowflake's fields, from high to low
 * @param number a sequence's number, before scrambling and formatting
 * @param period the period of a sequence that resets, such as {@code 2026-12}
 */
public record Decoded(
        String id, Optional<Instant> time, Map<String, Long> fields, OptionalLong number,
        Optional<String> period) {

    /** Keeps an unmodifiable copy of the fields, in their order. */
    public Decoded {
        fields = Collections.unmodifiableMap(new LinkedHashMap<>(fields));
    }

    static Decoded read(Json reply) {
        Map<String, Long> fields = new LinkedHashMap<>();
        if (reply.has("fields")) {
            Json listed = reply.object("fields");
            listed.names().forEach(name -> fields.put(name, listed.number(name)));
        }
        return new Decoded(
                reply.text("id"),
                Optional.ofNullable(reply.has("unix_ms") ? Instant.ofEpochMilli(reply.number("unix_ms")) : null),
                fields,
                reply.has("n") ? OptionalLong.of(reply.number("n")) : OptionalLong.empty(),
                Optional.ofNullable(reply.text("period", null)));
    }
}
