package fahao.client;

import static fahao.client.Checks.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import fahao.client.FahaoException.Kind;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

class JsonTest {
    @Test
    void textSurvivesWritingAndReading() {
        String text = "a\"b\\c\n\u0000发号\uD83D\uDE00";
        Json read = Json.parse(Json.of("text", text, "absent", null, "n", Long.MAX_VALUE).toString());
        assertEquals(text, read.text("text"));
        assertEquals(Long.MAX_VALUE, read.number("n"));
        assertFalse(read.has("absent"));
        assertEquals(Arrays.asList("/\t", "1.5e3"),
                Json.parse(" { \"a\" : [ \"\\/\\t\" , 1.5e3 ] }\r\n").list(String.class, "a"));
    }

    @Test
    void malformedTextIsABadReply() {
        String whole = "{\"a\":[1,{\"b\":\"\\u00e9\"}],\"c\":null}";
        for (int end = 0; end < whole.length(); end++) {
            String cut = whole.substring(0, end);
            assertFails(Kind.BAD_REPLY, "not a JSON object", () -> Json.parse(cut));
        }
        for (String text : Arrays.asList("{}x", "{\"a\":1,\"a\":2}", "{\"a\":no}",
                "{\"a\":" + Checks.repeat("[", 100_000))) {
            assertFails(Kind.BAD_REPLY, "not a JSON object", () -> Json.parse(text));
        }
    }
}
