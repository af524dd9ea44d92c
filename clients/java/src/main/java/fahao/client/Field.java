package fahao.client;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A run of bits in a snowflake. */
record Field(String name, Role role, int shift, int bits, long constant) {
    /** Stands for a worker or datacenter field that a layout lacks. */
    static final Field NONE = new Field("", Role.CONSTANT, 0, 0, 0);

    private static final Pattern SPELLING = Pattern.compile("([A-Za-z][\\w-]{0,31}):(\\d{1,2})(?:=(\\d{1,19}))?");

    enum Role { TIME, DATACENTER, WORKER, SEQUENCE, CONSTANT, CALLER }

    static Field parse(String word, int shift) {
        Matcher parts = SPELLING.matcher(word);
        if (!parts.matches()) {
            throw FahaoException.invalid(Json.quote(word) + " is not a field: write NAME:BITS or NAME:BITS=VALUE");
        }
        String name = parts.group(1);
        int bits = Integer.parseInt(parts.group(2));
        Role role = parts.group(3) != null ? Role.CONSTANT : switch (name) {
            case "time" -> Role.TIME;
            case "datacenter" -> Role.DATACENTER;
            case "worker", "machine", "node" -> Role.WORKER;
            case "sequence", "seq" -> Role.SEQUENCE;
            default -> Role.CALLER;
        };
        long constant = role == Role.CONSTANT ? Long.parseUnsignedLong(parts.group(3)) : 0;
        if (bits > 63 || bits == 0 && role != Role.WORKER && role != Role.DATACENTER || constant >>> bits != 0) {
            throw FahaoException.invalid(
                    Json.quote(word) + " is not a field: its width must be 1 to 63 bits, and hold its value");
        }
        return new Field(name, role, shift, bits, constant);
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
