package fahao.client;

import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.temporal.ChronoField;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Prints IDs as a server does. The server has checked the format; what this does not know is left to it. */
final class Format {
    private static final String BASE62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    private static final String DECIMAL = BASE62.substring(0, 10);
    private static final String BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    private static final Pattern PIECE = Pattern.compile("\\{([^{}]*)}|[^{}]+|(?s:.)");
    private static final Pattern NUMBER = Pattern.compile("n(?::(base32|base62))?(?::(\\d{1,2}))?");
    private static final Pattern BITS = Pattern.compile("(?:tail|field\\.([\\w-]+))(?::(\\d{1,2}))?");
    private static final Pattern DATE_PIECE = Pattern.compile("%(?:3f|.?)|[^%]+");

    private interface Part {
        void print(StringBuilder out, long id, LocalDateTime date);
    }

    private final List<Part> parts = new ArrayList<>();
    /** Null for a sequence. */
    private final Layout layout;
    private final ZoneId zone;
    private String alphabet;
    private boolean hasDate;
    private boolean hasWholeYear;

    Format(String text, Layout layout, ZoneId zone) {
        this.layout = layout;
        this.zone = zone;
        for (Matcher piece = PIECE.matcher(text); piece.find();) {
            if (piece.group(1) == null) {
                literal(piece.group());
            } else {
                placeholder(piece.group(1));
            }
        }
        if (alphabet == null) {
            throw new Terms.Unknown("a format with no number");
        }
    }

    /** The last year that a sequence's dates tell apart. */
    int lastYear() {
        return hasWholeYear ? 9999 : 2099;
    }

    String snowflake(long id) {
        return sequence(id, hasDate ? LocalDateTime.ofInstant(Instant.ofEpochMilli(layout.msOf(id)), zone) : null);
    }

    String sequence(long id, LocalDateTime date) {
        StringBuilder out = new StringBuilder(32);
        for (Part part : parts) {
            part.print(out, id, date);
        }
        return out.toString();
    }

    private void literal(String text) {
        parts.add((out, id, date) -> out.append(text));
    }

    private void placeholder(String inside) {
        Matcher number = NUMBER.matcher(inside);
        Matcher bits = BITS.matcher(inside);
        if (number.matches()) {
            alphabet = number.group(1) == null ? DECIMAL : number.group(1).equals("base32") ? BASE32 : BASE62;
            int width = width(number.group(2), 0);
            parts.add((out, id, date) -> digits(out, id, width, alphabet));
        } else if (bits.matches() && layout != null && bits.group(1) == null) {
            alphabet = DECIMAL;
            int width = width(bits.group(2), layout.tailOf(layout.highestWithoutTime()));
            parts.add((out, id, date) -> digits(out, layout.tailOf(id), width, DECIMAL));
        } else if (bits.matches() && layout != null && layout.field(bits.group(1)) != null) {
            Field field = layout.field(bits.group(1));
            int width = width(bits.group(2), field.highest());
            parts.add((out, id, date) -> digits(out, field.read(id), width, DECIMAL));
        } else if (inside.startsWith("date:")) {
            date(inside.substring("date:".length()));
        } else if (inside.equals("luhn") || inside.equals("check")) {
            parts.add((out, id, date) -> out.append(check(out)));
        } else {
            throw new Terms.Unknown("the placeholder " + Json.quote(inside));
        }
    }

    private static int width(String asked, long highest) {
        return asked == null ? Long.toString(highest).length() : Integer.parseInt(asked);
    }

    private void date(String pattern) {
        hasDate = true;
        String spelled = pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%.3f", ".%3f");
        for (Matcher piece = DATE_PIECE.matcher(spelled); piece.find();) {
            if (piece.group().startsWith("%")) {
                unit(piece.group());
            } else {
                literal(piece.group());
            }
        }
    }

    private void unit(String code) {
        int index = Arrays.asList("%Y", "%y", "%m", "%d", "%H", "%M", "%S", "%3f").indexOf(code);
        if (index < 0) {
            throw new Terms.Unknown("the date code " + Json.quote(code));
        }
        ChronoField unit = new ChronoField[] {
            ChronoField.YEAR, ChronoField.YEAR, ChronoField.MONTH_OF_YEAR, ChronoField.DAY_OF_MONTH,
            ChronoField.HOUR_OF_DAY, ChronoField.MINUTE_OF_HOUR, ChronoField.SECOND_OF_MINUTE,
            ChronoField.MILLI_OF_SECOND,
        }[index];
        // The time of day can be all that tells two IDs apart, so it must not rest on this JVM's zone data.
        if (unit.isTimeBased() && (layout == null || !(zone instanceof ZoneOffset))) {
            throw new Terms.Unknown("a time of day in the zone " + zone);
        }
        hasWholeYear |= code.equals("%Y");
        int width = code.equals("%Y") ? 4 : code.equals("%3f") ? 3 : 2;
        int modulus = code.equals("%y") ? 100 : Integer.MAX_VALUE;
        parts.add((out, id, date) -> digits(out, date.get(unit) % modulus, width, DECIMAL));
    }

    private static void digits(StringBuilder out, long number, int width, String symbols) {
        int start = out.length();
        if (symbols.length() == 10) {
            out.append(number);
        } else {
            for (long rest = number; rest > 0 || out.length() == start; rest /= symbols.length()) {
                out.insert(start, symbols.charAt((int) (rest % symbols.length())));
            }
        }
        while (out.length() - start < width) {
            out.insert(start, '0');
        }
    }

    /** Luhn's check, in the number's radix, over the characters so far that are in its alphabet. */
    private char check(CharSequence text) {
        int radix = alphabet.length();
        int sum = 0;
        boolean doubles = true;
        for (int i = text.length() - 1; i >= 0; i--) {
            int value = alphabet.indexOf(text.charAt(i));
            if (value >= 0) {
                int term = doubles ? 2 * value : value;
                sum += term >= radix ? term - radix + 1 : term;
                doubles = !doubles;
            }
        }
        return alphabet.charAt((radix - sum % radix) % radix);
    }
}
