package fahao.client;

import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Objects;

/** What to issue beyond a bare ID. It is immutable, so one that is used often can be kept. */
public final class IdRequest {
    static final IdRequest NONE = new IdRequest(null, null, null, new String[0], new long[0]);
    static final int MAX_COUNT = 100_000;

    private static final int MAX_KEY_BYTES = 256;

    final String counterKey;
    final LocalDate date;
    final String repeatKey;
    final String[] fieldNames;
    final long[] fieldValues;

    private IdRequest(String counterKey, LocalDate date, String repeatKey, String[] fieldNames, long[] fieldValues) {
        this.counterKey = counterKey;
        this.date = date;
        this.repeatKey = repeatKey;
        this.fieldNames = fieldNames;
        this.fieldValues = fieldValues;
    }

    static int checkCount(int count) {
        if (count < 1 || count > MAX_COUNT) {
            throw FahaoException.invalid("count is " + count + "; ask for 1 to " + MAX_COUNT + " IDs");
        }
        return count;
    }

    /** Its parameters, each after an ampersand. */
    String query() {
        StringBuilder query = new StringBuilder();
        if (counterKey != null) {
            query.append("&key=").append(Call.escape(counterKey));
        }
        if (date != null) {
            query.append("&date=").append(Call.escape(date.toString()));
        }
        for (int i = 0; i < fieldNames.length; i++) {
            query.append("&field.").append(Call.escape(fieldNames[i]));
            query.append('=').append(Long.toUnsignedString(fieldValues[i]));
        }
        return query.toString();
    }

    /** A request with nothing set. */
    public static IdRequest of() {
        return NONE;
    }

    /** Fills a snowflake's field: {@code NAME} with a value that fits, or {@code NAME.key} with a whole shard key. */
    public IdRequest field(String name, long value) {
        int index = fieldNames.length;
        String[] names = Arrays.copyOf(fieldNames, index + 1);
        long[] values = Arrays.copyOf(fieldValues, index + 1);
        names[index] = Objects.requireNonNull(name, "name");
        values[index] = value;
        return new IdRequest(counterKey, date, repeatKey, names, values);
    }

    /** Picks one of a dense sequence's counters: 1 to 256 bytes of UTF-8. */
    public IdRequest key(String key) {
        int length = key.getBytes(StandardCharsets.UTF_8).length;
        // A lone surrogate would be sent as `?`, and share another key's counter.
        if (length < 1 || length > MAX_KEY_BYTES || !StandardCharsets.UTF_8.newEncoder().canEncode(key)) {
            throw FahaoException.invalid("a key is 1 to " + MAX_KEY_BYTES + " bytes of well-formed text");
        }
        return new IdRequest(key, date, repeatKey, fieldNames, fieldValues);
    }

    /** Numbers a dense sequence in the period of a business date, which its {@code backdate} must allow. */
    public IdRequest date(LocalDate day) {
        return new IdRequest(counterKey, Objects.requireNonNull(day, "day"), repeatKey, fieldNames, fieldValues);
    }

    /** Makes a repeat of this request, from any process, get the same IDs. The call then goes to a server. */
    public IdRequest idempotencyKey(String key) {
        if (!key.matches("[ -~]{1," + MAX_KEY_BYTES + "}") || !key.equals(key.trim())) {
            throw FahaoException.invalid("an idempotency key is 1 to " + MAX_KEY_BYTES
                    + " printable ASCII characters, with no space at either end");
        }
        return new IdRequest(counterKey, date, key, fieldNames, fieldValues);
    }
}
