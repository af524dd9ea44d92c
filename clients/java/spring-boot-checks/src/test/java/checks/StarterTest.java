package checks;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import checks.good.Good;
import checks.good.Purchase;
import checks.misspelt.Misspelt;
import checks.wrong.Geneless;
import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.IdGenerator;
import fahao.spring.FahaoAutoConfiguration;
import fahao.testkit.Server;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.StreamUtils;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Starts applications as a user's {@code main} does, against a real node. */
@ExtendWith(OutputCaptureExtension.class)
class StarterTest {
    private static final String SECRET = "a-long-secret-for-the-tests";
    private static final String TOML = "tokens.app = { secret = '" + SECRET + "', generators = ['o*', 'i*'] }\n"
            + "[generators]\norder = { layout = 'time:41 worker:6 sequence:12 gene:4' }\nitem = { kind = 'sequence' }\n"
            + "invoice = { kind = 'sequence', order = 'dense', format = 'INV-{n:4}' }\nother = { kind = 'sequence' }";

    private static Server server;

    @ImportAutoConfiguration(FahaoAutoConfiguration.class)
    static class Bare {
    }

    /** Draws an ID while the application is closing. */
    static class LastWords implements AutoCloseable {
        @Autowired
        @Qualifier("other")
        IdGenerator ids;
        long last;

        @Override
        public void close() {
            last = ids.nextLong();
        }
    }

    @RestController
    static class Page {
        @GetMapping("/purchase")
        Purchase purchase() {
            Purchase purchase = Purchase.by(7, "a");
            purchase.id = Long.MAX_VALUE;
            return purchase;
        }
    }

    @BeforeAll
    static void start() throws IOException {
        server = new Server(TOML);
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    private static SpringApplicationBuilder application(Class<?>... sources) {
        return new SpringApplicationBuilder(sources).web(WebApplicationType.NONE)
                .properties("fahao.endpoints=" + server.address(), "fahao.token=" + SECRET);
    }

    private static String get(ConfigurableApplicationContext context, String path) throws IOException {
        String url = "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + path;
        HttpURLConnection page = (HttpURLConnection) URI.create(url).toURL().openConnection();
        InputStream body = page.getResponseCode() < 400 ? page.getInputStream() : page.getErrorStream();
        return page.getResponseCode() + " " + StreamUtils.copyToString(body, StandardCharsets.UTF_8).replace('"', '\'');
    }

    private static void assertHas(String words, String text) {
        assertTrue(text.contains(words), text);
    }

    @Test
    void oneDependencyAndOneAnnotationServeEveryFramework() throws IOException {
        try (ConfigurableApplicationContext context = application(Good.class, Page.class)
                .web(WebApplicationType.SERVLET).run("--fahao.json-names=buy*")) {
            Good.Purchases purchases = context.getBean(Good.Purchases.class);
            Purchase child = Purchase.by(33, "jpa");
            child.parent = Purchase.by(34, "jpa");
            purchases.save(child);
            context.getBean(Good.PurchaseMapper.class).insert(Purchase.by(35, "plus"));
            JdbcTemplate sql = context.getBean(JdbcTemplate.class);
            String rows = "select concat(mod(id, 16), invoice) from purchase order by buyer";
            assertEquals(Arrays.asList("1INV-0001", "2INV-0002", "3INV-0001"), sql.queryForList(rows, String.class));

            // A row from before the annotation is not numbered by a flush that cascades to it, nor by a merge.
            sql.update("update purchase set invoice = null");
            context.getBean(TransactionTemplate.class).execute(transaction -> purchases.findAll());
            purchases.save(purchases.findById(child.id).get());
            assertEquals(Arrays.asList("1", "2", "3"), sql.queryForList(rows, String.class));

            assertHas("'id':'9223372036854775807'", get(context, "/purchase"));
            assertHas("'buyer':'7'", get(context, "/purchase"));
            assertHas("'value':3.0", get(context, "/actuator/metrics/fahao.client.ids?tag=generator:order"));
            assertHas("'value':3.0", get(context, "/actuator/metrics/fahao.client.ids?tag=source:server"));
            assertHas("'value':1.0", get(context, "/actuator/metrics/fahao.client.workers"));
            assertTrue(get(context, "/actuator/health/fahao").matches("200 .*'workers':\\[\\d+].*"));
            server.kill();
            try {
                assertTrue(get(context, "/actuator/health/fahao").matches("503 .*'invoice':\\{'problem':'no node.*"));
            } finally {
                server.start();
            }
            assertHas("200 ", get(context, "/actuator/health/fahao"));
        }
    }

    @Test
    @Tag("mybatis-plus")
    void myBatisPlusAssignsKeysFromTheNamedGenerator() {
        try (ConfigurableApplicationContext context =
                application(Good.class).run("--fahao.mybatis-plus-generator=item")) {
            JdbcTemplate sql = context.getBean(JdbcTemplate.class);
            sql.execute("create table item (id bigint)");
            long before = context.getBean(Fahao.class).generator("item").nextLong();
            context.getBean(Good.ItemMapper.class).insert(new Good.Item());
            assertEquals(before + 1, sql.queryForObject("select id from item", Long.class));
        }
    }

    @Test
    void theClientClosesLastAndGivesBackWhatIsUnused() {
        long[] lasts = new long[2];
        for (int start = 0; start < 2; start++) {
            LastWords words;
            try (ConfigurableApplicationContext context =
                    application(LastWords.class, Bare.class).run("--fahao.generators=item,other")) {
                words = context.getBean(LastWords.class);
            }
            lasts[start] = words.last;
            assertEquals(FahaoException.Kind.CLOSED, assertThrows(FahaoException.class, words.ids::nextLong).kind());
        }
        assertEquals(lasts[0] + 1, lasts[1]);
    }

    private static void assertStops(CapturedOutput output, String cause, String action, Class<?> app, String... args) {
        int before = output.length();
        assertThrows(RuntimeException.class, () -> application(app).run(args).close());
        String printed = output.toString().substring(before);
        assertTrue(printed.matches("(?s).*FAILED TO START.*" + cause + ".*Action:\\s*" + action + ".*"), printed);
        assertFalse(printed.contains(SECRET));
    }

    @Test
    void aWrongSettingStopsTheApplicationWithItsCauseAndItsProperty(CapturedOutput output) throws IOException {
        // Bound and not listening, so that nothing else can take the port.
        try (Socket reserved = new Socket()) {
            reserved.bind(new InetSocketAddress("127.0.0.1", 0));
            for (String[] fault : new String[][] {
                {"endpoints=127.0.0.1:" + reserved.getLocalPort(), "cannot connect", "endpoints"},
                {"endpoints=", "1 to 64 endpoints", "endpoints"},
                {"endpoints=http://me:" + SECRET + "@127.0.0.1", "not an address", "endpoints"},
                {"token=" + SECRET + "x", "token", "token"},
                {"timeout=0", "1 ms to 1 h", "timeout"},
                {"generators=item,odrer", "odrer", "generators"},
                {"generators=default", "default", "token"},
                {"mybatis-plus-generator=order", "`gene` is missing", "mybatis-plus-generator"},
            }) {
                assertStops(output, fault[1], "Check the property fahao." + fault[2],
                        Bare.class, "--fahao." + fault[0]);
            }
        }
    }

    @Test
    void aWrongEntityStopsTheApplication(CapturedOutput output) {
        assertStops(output, "Geneless.id: the layout of .order. has the field `gene`", "Correct that @FahaoId",
                Geneless.WithJpa.class);
        assertStops(output, "Row.id: .*odrer", "Correct that @FahaoId", Misspelt.class);
    }

    @Test
    void itCanBeTurnedOffAndDescribesItsPropertiesToAnIde() throws IOException {
        try (ConfigurableApplicationContext context = application(Bare.class).run("--fahao.enabled=false")) {
            assertEquals(0, context.getBeanNamesForType(Fahao.class).length);
        }
        StringBuilder metadata = new StringBuilder();
        ClassLoader loader = getClass().getClassLoader();
        for (URL file : Collections.list(loader.getResources("META-INF/spring-configuration-metadata.json"))) {
            metadata.append(StreamUtils.copyToString(file.openStream(), StandardCharsets.UTF_8));
        }
        assertTrue(Pattern.compile("\"fahao.endpoints\",[^}]*HTTP listeners").matcher(metadata).find());
    }
}
