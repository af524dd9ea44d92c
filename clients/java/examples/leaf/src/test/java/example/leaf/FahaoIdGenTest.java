package example.leaf;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sankuai.inf.leaf.IDGen;
import com.sankuai.inf.leaf.common.Result;
import fahao.client.Fahao;
import fahao.testkit.Server;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class FahaoIdGenTest {
    private static String shown(Result result) {
        return result.getStatus() + " " + result.getId();
    }

    @Test
    void callersOfLeafGetWhatTheyExpect() throws IOException {
        try (Server server = new Server(""); Fahao fahao = Fahao.builder(server.address()).build()) {
            server.cli("create", "order", "--kind", "sequence", "--start", "2001", "--max", "2001");
            IDGen segments = FahaoIdGen.segments(fahao);
            assertTrue(segments.init());
            assertEquals("SUCCESS 2001", shown(segments.get("order")));
            assertEquals("EXCEPTION -3", shown(segments.get("order")));
            assertEquals("EXCEPTION -2", shown(segments.get("unknown")));

            IDGen snowflake = FahaoIdGen.snowflake(fahao, "default");
            long first = snowflake.get("any").getId();
            assertTrue(first > 0 && snowflake.get("other").getId() > first);
        }
    }
}
