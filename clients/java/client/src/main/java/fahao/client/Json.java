package fahao.client;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A JSON object. In one from a server, a member that is missing or of the wrong type is a bad reply. */
final class Json {
    private static final int MAX_DEPTH = 32;
    private static final Pattern WORD = Pattern.compile("null|true|false|-?\\d+(\\.\\d+)?([eE][-+]?\\d+)?");

    /** Each value is a Json, a List, null, or a string. A number or a boolean is its text, in a {@link Word}. */
    private final Map<String, Object> members = new LinkedHashMap<>();

    private Json() {
    }

    static Json parse(String text) {
        Reader reader = new Reader(text);
        Json object = reader.object(0);
        if (reader.skipSpace()) {
            throw reader.malformed();
        }
        return object;
    }

    /** An object from names and values in turn. Null values are left out, and only a String is quoted. */
    static Json of(Object... namesAndValues) {
        Json object = new Json();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            Object value = namesAndValues[i + 1];
            if (value != null) {
                object.members.put((String) namesAndValues[i], value instanceof String ? value : new Word(value));
            }
        }
        return object;
    }

    @Override
    public String toString() {
        return write(this);
    }

    private static String write(Object value) {
        if (value instanceof Json) {
            return ((Json) value).members.entrySet().stream().map(it -> quote(it.getKey()) + ":" + write(it.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        } else if (value instanceof List) {
            return ((List<?>) value).stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        return value instanceof String ? quote((String) value) : String.valueOf(value);
    }

    static String quote(String text) {
        StringBuilder out = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            out.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
        }
        return out.append('"').toString();
    }

    Set<String> names() {
        return members.keySet();
    }

    boolean has(String name) {
        return members.get(name) != null;
    }

    Json object(String name) {
        return as(Json.class, name, members.get(name));
    }

    String text(String name) {
        return as(String.class, name, members.get(name));
    }

    String text(String name, String otherwise) {
        return has(name) ? text(name) : otherwise;
    }

    <T> List<T> list(Class<T> type, String name) {
        List<?> items = as(List.class, name, members.get(name));
        return items.stream().map(item -> as(type, name, item)).collect(Collectors.toList());
    }

    boolean flag(String name) {
        return text(name, "false").equals("true");
    }

    /** A whole number from 0 to 2^63 - 1, written bare or as a string. */
    long number(String name) {
        return whole(name, text(name));
    }

    long number(String name, long least, long most) {
        long value = number(name);
        if (value < least || value > most) {
            throw FahaoException.badReply("`" + name + "` is " + value + ", outside " + least + " to " + most);
        }
        return value;
    }

    static long whole(String name, String digits) {
        long value;
        try {
            value = Long.parseLong(digits);
        } catch (NumberFormatException e) {
            value = -1;
        }
        if (value < 0) {
            throw FahaoException.badReply("`" + name + "` is negative, too large or not a whole number");
        }
        return value;
    }

    private static <T> T as(Class<T> type, String name, Object value) {
        if (type == String.class && value instanceof Word) {
            return type.cast(value.toString());
        } else if (!type.isInstance(value)) {
            throw FahaoException.badReply("`" + name + "` is missing or of the wrong type");
        }
        return type.cast(value);
    }

    /** A value that is written with no quotes. */
    private static final class Word {
        private final String text;

        Word(Object value) {
            text = value.toString();
        }

        @Override
        public String toString() {
            return text;
        }
    }

    private static final class Reader {
        private final String text;
        private int at;

        Reader(String text) {
            this.text = text;
        }

        Json object(int depth) {
            Json object = new Json();
            expect('{');
            if (!accept('}')) {
                do {
                    String name = string();
                    expect(':');
                    if (object.members.put(name, value(depth + 1)) != null) {
                        throw malformed();
                    }
                } while (accept(','));
                expect('}');
            }
            return object;
        }

        private Object value(int depth) {
            if (depth > MAX_DEPTH || !skipSpace()) {
                throw malformed();
            }
            char first = text.charAt(at);
            return first == '{' ? object(depth) : first == '[' ? list(depth) : first == '"' ? string() : word();
        }

        private List<Object> list(int depth) {
            List<Object> items = new ArrayList<>();
            expect('[');
            if (!accept(']')) {
                do {
                    items.add(value(depth + 1));
                } while (accept(','));
                expect(']');
            }
            return items;
        }

        private Word word() {
            int start = at;
            while (at < text.length() && ",]} \t\r\n".indexOf(text.charAt(at)) < 0) {
                at++;
            }
            String word = text.substring(start, at);
            if (!WORD.matcher(word).matches()) {
                throw malformed();
            }
            return word.equals("null") ? null : new Word(word);
        }

        private String string() {
            expect('"');
            StringBuilder out = new StringBuilder();
            for (char c = next(); c != '"'; c = next()) {
                out.append(c == '\\' ? escaped() : c);
            }
            return out.toString();
        }

        private char escaped() {
            char c = next();
            if (c != 'u') {
                return "\"\\/\b\f\n\r\t".charAt(indexIn("\"\\/bfnrt", c));
            }
            int unit = 0;
            for (int i = 0; i < 4; i++) {
                unit = unit * 16 + indexIn("0123456789abcdef", Character.toLowerCase(next()));
            }
            return (char) unit;
        }

        private int indexIn(String alphabet, char c) {
            int index = alphabet.indexOf(c);
            if (index < 0) {
                throw malformed();
            }
            return index;
        }

        private char next() {
            if (at == text.length()) {
                throw malformed();
            }
            return text.charAt(at++);
        }

        /** Whether anything is left. */
        boolean skipSpace() {
            while (at < text.length() && " \t\r\n".indexOf(text.charAt(at)) >= 0) {
                at++;
            }
            return at < text.length();
        }

        private boolean accept(char c) {
            boolean found = skipSpace() && text.charAt(at) == c;
            at += found ? 1 : 0;
            return found;
        }

        private void expect(char c) {
            if (!accept(c)) {
                throw malformed();
            }
        }

        FahaoException malformed() {
            return FahaoException.badReply("it is not a JSON object (at character " + at + ")");
        }
    }
}
