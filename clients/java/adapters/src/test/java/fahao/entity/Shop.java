package fahao.entity;

import fahao.client.Fahao;
import fahao.testkit.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;

/** One node and one client for all the adapters' tests. */
public final class Shop {
    public static final Fahao FAHAO = connect();

    private Shop() {
    }

    private static Fahao connect() {
        try {
            Server server = new Server("[generators]\n"
                    + "order = { layout = 'time:41 type:2 worker:6 sequence:10 gene:4' }\n"
                    + "item = { kind = 'sequence' }\n"
                    + "invoice = { kind = 'sequence', order = 'dense', format = 'INV-{n:4}' }\n");
            return Fahao.builder(server.address()).build();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The caller's fields of an order's ID, as "type/gene". */
    public static String typeAndGene(long id) {
        Map<String, Long> fields = FAHAO.generator("order").decode(id).fields();
        return fields.get("type") + "/" + fields.get("gene");
    }
}
