package fahao.client;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A run of bits in a snowflake. */
final class Field {
    /** Stands for a worker or datacenter field that a layout lacks. */
    static final Field NONE = new Field("", Role.CONSTANT, 0, 0, 0);

    private static final Pattern SPELLING = Pattern.compile("([A-Za-z][\\w-]{0,31}):(\\d{1,2})(?:=(\\d{1,19}))?");

    enum Role { TIME, DATACENTER, WORKER, SEQUENCE, CONSTANT, CALLER }

    final String name;
    final Role role;
    final int shift;
    final int bits;
    final long constant;

    private Field(String name, Role role, int shift, int bits, long constant) {
        this.name = name;
        this.role = role;
        this.shift = shift;
        this.bits = bits;
        this.constant = constant;
    }

    static Field parse(String word, int shift) {
        Matcher parts = SPELLING.matcher(word);
        if (!parts.matches()) {
            throw FahaoException.invalid(Json.quote(word) + " is not a field: write NAME:BITS or NAME:BITS=VALUE");
        }
        String name = parts.group(1);
        int bits = Integer.parseInt(parts.group(2));
        Role role = parts.group(3) != null ? Role.CONSTANT : roleOf(name);
        long constant = role == Role.CONSTANT ? Long.parseUnsignedLong(parts.group(3)) : 0;
        if (bits > 63 || bits == 0 && role != Role.WORKER && role != Role.DATACENTER || constant >>> bits != 0) {
            throw FahaoException.invalid(
                    Json.quote(word) + " is not a field: its width must be 1 to 63 bits, and hold its value");
        }
        return new Field(name, role, shift, bits, constant);
    }

    private static Role roleOf(String name) {
        switch (name) {
            case "time":
                return Role.TIME;
            case "datacenter":
                return Role.DATACENTER;
            case "worker":
            case "machine":
            case "node":
                return Role.WORKER;
            case "sequence":
            case "seq":
                return Role.SEQUENCE;
            default:
                return Role.CALLER;
        }
    }

    long highest() {
        return (1L << bits) - 1;
    }

    long mask() {
        return place(-1);
    }

    long place(long value) {
        return (value & highest()) << shift;
    }

    long read(long id) {
        return id >>> shift & highest();
    }
}
