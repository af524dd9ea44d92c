package fahao.jackson;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import com.fasterxml.jackson.databind.ObjectMapper;
import fahao.client.FahaoId;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class FahaoModuleTest {
    @JsonPropertyOrder(alphabetic = true)
    static class Line {
        public long cents = 5;
        public Long orderId = 6L;
        public Long parentId;
        @FahaoId("item")
        private long key = Long.MAX_VALUE;

        public long getKey() {
            return key;
        }
    }

    @Test
    void idsAreWrittenAsStringsAndReadBack() throws IOException {
        ObjectMapper marked = new ObjectMapper().registerModule(new FahaoModule());
        assertEquals("{'cents':5,'key':'9223372036854775807','orderId':6,'parentId':null}",
                marked.writeValueAsString(new Line()).replace('"', '\''));
        ObjectMapper named = new ObjectMapper().registerModule(new FahaoModule("id", "*Id"));
        assertEquals("{'cents':5,'key':'9223372036854775807','orderId':'6','parentId':null}",
                named.writeValueAsString(new Line()).replace('"', '\''));
        assertEquals(Long.MAX_VALUE - 1, named.readValue("{\"key\":\"9223372036854775806\"}", Line.class).key);
    }
}
