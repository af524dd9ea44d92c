package fahao.client;

import static fahao.client.Checks.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import fahao.client.FahaoException.Kind;
import java.util.List;
import org.junit.jupiter.api.Test;

class JsonTest {
    @Test
    void textSurvivesWritingAndReading() {
        String text = "a\"b\\c\n\u0000发号\uD83D\uDE00";
        Json read = Json.parse(Json.write("text", text, "absent", null, "n", Long.MAX_VALUE).text());
        assertEquals(text, read.text("text"));
        assertEquals(Long.MAX_VALUE, read.number("n"));
        assertFalse(read.has("absent"));
        assertEquals(List.of("/\t", "1.5e3"), Json.parse(" { \"a\" : [ \"\\/\\t\" , 1.5e3 ] }\r\n").texts("a"));
    }

    @Test
    void malformedTextIsABadReply() {
        String whole = "{\"a\":[1,{\"b\":\"\\u00e9\"}],\"c\":null}";
        for (int end = 0; end < whole.length(); end++) {
            String cut = whole.substring(0, end);
            assertFails(Kind.BAD_REPLY, "not a JSON object", () -> Json.parse(cut));
        }
        for (String text : List.of("{}x", "{\"a\":1,\"a\":2}", "{\"a\":no}", "{\"a\":" + "[".repeat(100_000))) {
            assertFails(Kind.BAD_REPLY, "not a JSON object", () -> Json.parse(text));
        }
    }
}
