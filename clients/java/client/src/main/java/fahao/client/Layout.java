package fahao.client;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import fahao.client.Field.Role;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** The fields of a snowflake, with its epoch and tick. It decodes IDs with no server. */
public final class Layout {
    private static final int MAX_FIELDS = 16;
    private static final int MAX_COUNTER_BITS = 32;
    private static final Instant MAX_EPOCH = Instant.ofEpochMilli(221_845_392_000_000L);
    private static final String SHARD_KEY = ".key";

    final Field time;
    final Field sequence;
    /** From high to low. */
    private final Field[] fields;
    private final Field datacenter;
    private final Field worker;
    private final int bits;
    private final long epochMs;
    private final long tickMs;
    private final long constants;
    private final long callerMask;
    private final boolean listsTicks;

    private Layout(String spelling, long epochMs, long tickMs) {
        String[] words = spelling.trim().split("[\\s,]+", MAX_FIELDS + 1);
        require(words.length <= MAX_FIELDS, "the limit is " + MAX_FIELDS + " fields");
        fields = new Field[words.length];
        int shift = 0;
        for (int i = words.length - 1; i >= 0; i--) {
            fields[i] = Field.parse(words[i], shift);
            shift += fields[i].bits;
        }
        bits = shift;
        time = only(Role.TIME);
        sequence = only(Role.SEQUENCE);
        datacenter = only(Role.DATACENTER);
        worker = only(Role.WORKER);
        constants = Arrays.stream(fields).mapToLong(field -> field.place(field.constant)).sum();
        callerMask = with(Role.CALLER).stream().mapToLong(Field::mask).sum();
        listsTicks = Preset.ALL.stream().anyMatch(p -> p.listsTicks() && p.fields.equals(String.join(" ", words)));
        this.epochMs = epochMs;
        this.tickMs = tickMs;

        require(names(Arrays.asList(fields)).stream().distinct().count() == fields.length, "a name is used twice");
        require(time.bits > 0 && sequence.bits > 0, "it needs `time` and `sequence`");
        boolean sparesSignBit = fields[0] == time || fields[0].role == Role.CONSTANT && constants >= 0;
        require(bits <= (sparesSignBit ? 64 : 63), "the fields take " + bits + " bits and an ID has 63");
        require(Math.max(sequence.bits, workerBits()) <= MAX_COUNTER_BITS,
                "worker and sequence have at most " + MAX_COUNTER_BITS + " bits each");
    }

    /** The layout of that name, such as {@code twitter}, {@code leaf} or {@code sonyflake}. */
    public static Layout preset(String name) {
        for (Preset preset : Preset.ALL) {
            if (preset.name.equals(name.trim())) {
                return new Layout(preset.fields, preset.epochMs, preset.tickMs);
            }
        }
        throw FahaoException.invalid("there is no layout " + Json.quote(name) + "; use one of "
                + Preset.ALL.stream().map(preset -> preset.name).collect(toList()));
    }

    /** A layout from its fields, high to low, such as {@code time:41 worker:10 sequence:12}. */
    public static Layout of(String fields, Instant epoch, Duration tick) {
        require(!epoch.isBefore(Instant.EPOCH) && epoch.isBefore(MAX_EPOCH), "use an epoch from 1970 to 8999");
        require(tick.compareTo(Duration.ofHours(1)) <= 0 && !tick.isNegative() && tick.toMillis() > 0,
                "use a tick from 1 ms to 1 h");
        return new Layout(fields, epoch.toEpochMilli(), tick.toMillis());
    }

    /** The layout in a generator's terms. */
    static Layout read(Json terms) {
        List<Json> listed = terms.list(Json.class, "fields");
        String spelling = listed.stream()
                .map(f -> f.text("name") + ":" + f.number("bits") + (f.has("value") ? "=" + f.number("value") : ""))
                .collect(joining(" "));
        Layout layout;
        try {
            layout = of(spelling, Instant.ofEpochMilli(terms.number("epoch_ms")),
                    Duration.ofMillis(terms.number("tick_ms")));
        } catch (FahaoException e) {
            throw FahaoException.badReply("of its " + e.getMessage());
        }
        boolean agrees = layout.fields.length == listed.size();
        for (int i = 0; agrees && i < listed.size(); i++) {
            agrees = layout.fields[i].shift == listed.get(i).number("shift")
                    && layout.fields[i].role.name().equalsIgnoreCase(listed.get(i).text("role"));
        }
        if (!agrees) {
            throw FahaoException.badReply("its fields have roles or places that this client does not know");
        }
        return layout;
    }

    /** What an ID means. All 64 bits are read, and constants are reported as found. */
    public Decoded decode(long id) {
        boolean timeIsTop = time.shift + time.bits == bits;
        long tick = timeIsTop ? id >>> time.shift : time.read(id);
        Map<String, Long> values = new LinkedHashMap<>();
        if (!timeIsTop && bits < 64 && id >>> bits != 0) {
            values.put("unused", id >>> bits);
        }
        for (Field field : fields) {
            if (field != time || listsTicks) {
                values.put(field.name, field == time ? tick : field.read(id));
            }
        }
        Optional<Instant> stamp = Optional.of(Instant.ofEpochMilli(startMs(tick)));
        return new Decoded(Long.toString(id), stamp, values, OptionalLong.empty(), Optional.empty());
    }

    /** The IDs that can bear a time from {@code from} to {@code to}, both included. */
    public IdRange range(Instant from, Instant to) {
        for (int i = 0; fields[i] != time; i++) {
            require(fields[i].bits == 0 || fields[i].role == Role.CONSTANT,
                    "`" + fields[i].name + "` lies above time, so a span of time is not one range of IDs");
        }
        require(!from.isAfter(to), "the span ends before it begins; swap the two times");
        Instant first = Instant.ofEpochMilli(epochMs);
        Instant last = Instant.ofEpochMilli(startMs(lastTick()));
        require(!to.isBefore(first) && !from.isAfter(last), "the span is outside its life, " + first + " to " + last);
        long below = (1L << time.shift) - 1;
        return new IdRange(constants & ~below | time.place(from.isBefore(first) ? 0 : tickAt(from.toEpochMilli())),
                constants | below | time.place(to.isAfter(last) ? lastTick() : tickAt(to.toEpochMilli())));
    }

    /** The names of the fields that a caller fills, from high to low. */
    public List<String> callerFields() {
        return names(with(Role.CALLER));
    }

    /** The width of a field. */
    public int bits(String name) {
        require(field(name) != null, "it has no field " + Json.quote(name) + ", but " + names(Arrays.asList(fields)));
        return field(name).bits;
    }

    /** The field of that name, or null. */
    Field field(String name) {
        return Arrays.stream(fields).filter(field -> field.name.equals(name)).findFirst().orElse(null);
    }

    /** When the tick of an ID that fits begins. */
    long msOf(long id) {
        return startMs(time.read(id));
    }

    /** An ID with its time cut out. */
    long tailOf(long id) {
        // In two steps, since Java takes a shift of 64 for one of 0.
        return id >>> time.shift >>> time.bits << time.shift | id & (1L << time.shift) - 1;
    }

    long highestWithoutTime() {
        return constants | callerMask | datacenter.mask() | worker.mask() | sequence.mask();
    }

    /** When a tick begins. It saturates. */
    long startMs(long tick) {
        return tick > (Long.MAX_VALUE - epochMs) / tickMs ? Long.MAX_VALUE : epochMs + tick * tickMs;
    }

    /** The tick that holds a time; negative before the epoch. */
    long tickAt(long unixMs) {
        return Math.floorDiv(unixMs - epochMs, tickMs);
    }

    /** The last tick whose IDs are not negative. */
    long lastTick() {
        return Math.min(Long.MAX_VALUE >> time.shift, time.highest());
    }

    int workerBits() {
        return datacenter.bits + worker.bits;
    }

    /** The ID of a tick and a worker number, with sequence and the caller's fields at 0. */
    long firstId(long tick, long number) {
        return constants | time.place(tick) | datacenter.place(number >> worker.bits) | worker.place(number);
    }

    /** The caller's fields in position. It allocates only to fail. */
    long place(String[] names, long[] values) {
        long placed = 0;
        long filled = 0;
        for (int i = 0; i < names.length; i++) {
            boolean isShardKey = names[i].endsWith(SHARD_KEY);
            Field field = callerField(names[i], names[i].length() - (isShardKey ? SHARD_KEY.length() : 0));
            if ((filled & field.mask()) != 0) {
                throw FahaoException.invalid("field `" + field.name + "` is given twice: give it once");
            }
            if (!isShardKey && values[i] >>> field.bits != 0) {
                throw FahaoException.invalid("field `" + field.name + "` holds 0 to " + field.highest() + ", not "
                        + values[i] + ": give a value that fits, or give a whole shard key as `" + field.name
                        + SHARD_KEY + "` to use its low bits");
            }
            placed |= field.place(values[i]);
            filled |= field.mask();
        }
        if (filled != callerMask) {
            throw missing(callerMask & ~filled);
        }
        return placed;
    }

    private Field callerField(String given, int length) {
        for (Field field : fields) {
            if (field.role == Role.CALLER && field.name.length() == length && given.startsWith(field.name)) {
                return field;
            }
        }
        throw FahaoException.invalid("there is no field " + Json.quote(given) + " to fill; the caller's fields are "
                + callerFields());
    }

    private FahaoException missing(long mask) {
        Field field = Arrays.stream(fields).filter(each -> (each.mask() & mask) != 0).findFirst().get();
        return FahaoException.invalid(
                "field `" + field.name + "` is missing: give it a value from 0 to " + field.highest());
    }

    private List<Field> with(Role role) {
        return Arrays.stream(fields).filter(field -> field.role == role).collect(toList());
    }

    private static List<String> names(List<Field> some) {
        return some.stream().map(field -> field.name).collect(toList());
    }

    private Field only(Role role) {
        List<Field> found = with(role);
        require(found.size() <= 1, names(found) + " are the same field: keep one");
        return found.isEmpty() ? Field.NONE : found.get(0);
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw FahaoException.invalid("layout: " + otherwise);
        }
    }
}
