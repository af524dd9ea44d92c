package fahao.shardingsphere;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.Fahao;
import fahao.client.IdGenerator;
import fahao.client.IdRequest;
import fahao.testkit.Server;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import javax.sql.DataSource;
import org.apache.shardingsphere.driver.api.yaml.YamlShardingSphereDataSourceFactory;
import org.apache.shardingsphere.infra.spi.type.typed.TypedSPI;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The real ShardingSphere, over two H2 databases. */
class AlgorithmsTest {
    private static Server server;
    private static Fahao fahao;
    private static DataSource sharded;

    @BeforeAll
    static void start() throws IOException, SQLException {
        server = new Server("[generators]\norder = { layout = 'time:41 worker:6 gene:4 sequence:12' }\n"
                + "event = { layout = 'time:41 type:2 worker:8 sequence:12' }\nitem = { kind = 'sequence' }");
        fahao = Fahao.builder(server.address()).build();
        FahaoAlgorithms.use(fahao);
        String yaml = String.join("\n", Files.readAllLines(Paths.get("src/test/resources/sharding.yaml")))
                .replace("ENDPOINTS", server.address());
        sharded = YamlShardingSphereDataSourceFactory.createDataSource(yaml.getBytes(StandardCharsets.UTF_8));
        run("create table orders (id bigint primary key, buyer bigint)");
        run("create table events (id bigint primary key, note int)");
        run("create table items (id bigint primary key, note int)");
    }

    @AfterAll
    static void stop() throws Exception {
        ((AutoCloseable) sharded).close();
        fahao.close();
        server.close();
    }

    /** The first column of the result, if there is one. */
    private static List<Long> run(String sql, Object... values) throws SQLException {
        try (Connection connection = sharded.getConnection()) {
            return run(connection, sql, values);
        }
    }

    private static List<Long> run(Connection connection, String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            List<Long> column = new ArrayList<>();
            for (ResultSet rows = statement.execute() ? statement.getResultSet() : null; rows != null && rows.next();) {
                column.add(rows.getLong(1));
            }
            return column;
        }
    }

    /** Goes round ShardingSphere. */
    private static List<Long> direct(long database, String sql, Object... values) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:db" + database, "sa", "")) {
            return run(connection, sql, values);
        }
    }

    private static List<Long> list(Long... ids) {
        return Arrays.asList(ids);
    }

    @Test
    void anOrderIsInOneShardThatItsIdAndItsBuyerBothLeadTo() throws SQLException {
        long id = 0;
        for (long buyer = 100; buyer < 116; buyer++) {
            id = fahao.generator("order").nextLong(IdRequest.of().field("gene.key", buyer));
            run("insert into orders (id, buyer) values (?, ?)", id, buyer);
            long database = buyer % 16 / 2 % 2;
            assertEquals(list(id), direct(database, "select id from orders_" + buyer % 2 + " where buyer = ?", buyer));
            // A copy in each neighbouring shard would be found by a query that went to more than one.
            direct(1 - database, "insert into orders_" + buyer % 2 + " values (?, ?)", id, buyer);
            direct(database, "insert into orders_" + (1 - buyer % 2) + " values (?, ?)", id, buyer);
            assertEquals(list(buyer), run("select buyer from orders where id = ?", id));
            assertEquals(list(id), run("select id from orders where buyer = " + buyer));
            assertEquals(list(id), run("select id from orders where id = ? and buyer = ?", "" + id, buyer));
        }
        assertEquals(list(48L), run("select count(*) from orders where buyer > 0"));
        assertEquals(list(), run("select id from orders where id = ? and buyer = 100", id));
        long wrongGene = id + 1;
        assertThrows(SQLException.class, () -> run("insert into orders (id, buyer) values (?, 100)", wrongGene));
    }

    @Test
    void anEventIsInTheMonthOfItsIdInTheGivenZone() throws SQLException {
        IdGenerator events = fahao.generator("event");
        Instant february = Instant.parse("2025-01-31T16:00:00Z");
        long before = events.range(february.minusMillis(1), february.minusMillis(1)).max();
        long after = events.range(february, february).min();
        run("insert into events (id, note) values (?, 1), (?, 2)", before, after);
        assertEquals(list(before), direct(0, "select id from events_202501"));
        assertEquals(list(after), direct(0, "select id from events_202502"));

        direct(0, "insert into events_202503 values (?, 3)", after);
        assertEquals(list(2L), run("select note from events where id = ?", after));
        assertEquals(list(1L, 2L), run("select note from events where id between ? and ? order by note", 0, after));
        assertEquals(list(2L, 3L), run("select note from events where id >= ? order by note", after));
        assertThrows(SQLException.class, () -> run("select note from events where id = 1"));
        assertThrows(SQLException.class, () -> run("insert into events (id, note) values (1, 4)"));
    }

    @Test
    void keysAreGeneratedForEveryRow() throws SQLException {
        run("insert into items (note) values (1), (2), (3)");
        List<Long> ids = direct(0, "select id from items order by note");
        assertEquals(list(ids.get(0), ids.get(0) + 1, ids.get(0) + 2), ids);

        FahaoKeyGenerator typed = init(new FahaoKeyGenerator(), "generator=event field.type=2");
        Long id = (Long) typed.generateKeys(null, 1).iterator().next();
        assertEquals(2, fahao.generator("event").decode(id).fields().get("type"));
    }

    private static <T extends TypedSPI> T init(T algorithm, String pairs) {
        Properties props = new Properties();
        Arrays.stream(pairs.split(" ")).map(pair -> pair.split("=")).forEach(pair -> props.put(pair[0], pair[1]));
        algorithm.init(props);
        return algorithm;
    }

    private static void assertBlames(String property, TypedSPI algorithm, String pairs) {
        String message = assertThrows(IllegalArgumentException.class, () -> init(algorithm, pairs)).getMessage();
        assertTrue(message.startsWith(algorithm.getType() + ": the property `" + property + "`"), message);
    }

    @Test
    void aWrongPropertyIsNamed() {
        assertBlames("generator", new FahaoKeyGenerator(), "generator=itme");
        assertBlames("generater", new FahaoKeyGenerator(), "generater=item");
        assertBlames("field.NAME", new FahaoKeyGenerator(), "generator=order");
        assertBlames("endpoints", new FahaoKeyGenerator(), "generator=item endpoints=redis://127.0.0.1");
        assertBlames("generator", new GeneSharding(), "generator=item");
        assertBlames("field", new GeneSharding(), "generator=event id-columns=id sharding-count=2");
        assertBlames("id-columns", new GeneSharding(), "generator=order sharding-count=2");
        assertBlames("sharding-count", new GeneSharding(), "generator=order id-columns=id sharding-count=17");
        assertBlames("suffix", new TimeSharding(), "generator=event suffix=MMyyyy timezone=UTC");
        assertBlames("timezone", new TimeSharding(), "generator=event suffix=yyyy");
        assertBlames("timezone", new TimeSharding(), "generator=event suffix=yyyy timezone=Asia/Beijing");
    }
}
