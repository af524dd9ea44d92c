package example.shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.testkit.MariaDb;
import fahao.testkit.Server;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The README's steps, on a real MariaDB and a real node. */
class ShopTest {
    private final HttpClient http = HttpClient.newHttpClient();
    private String base;

    private JsonNode call(String method, String path) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(base + path))
                .method(method, HttpRequest.BodyPublishers.noBody()).build();
        return JsonMapper.shared().readTree(http.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }

    @Test
    void ordersAreFoundByIdAndByBuyerAndPaymentsAreNumberedByDay() throws Exception {
        try (MariaDb database = new MariaDb(); Server fahao = new Server(Files.readString(Path.of("fahao.toml")))) {
            System.setProperty("shop.database", database.address());
            try (ConfigurableApplicationContext shop =
                        SpringApplication.run(Shop.class, "--fahao.endpoints=" + fahao.address(), "--server.port=0");
                    Connection direct = DriverManager.getConnection("jdbc:mariadb://" + database.address() + "/shop");
                    Statement sql = direct.createStatement()) {
                base = "http://127.0.0.1:" + shop.getEnvironment().getProperty("local.server.port");
                JsonNode order = null;
                for (int buyer = 1000; buyer < 1008; buyer++) {
                    order = call("POST", "/orders?item=tea&buyer=" + buyer);
                    String id = order.get("id").stringValue();
                    assertTrue(sql.executeQuery("SELECT 1 FROM orders_" + buyer % 4 + " WHERE id = " + id).next());
                    assertEquals(order, call("GET", "/orders/" + id));
                }
                // Only the order's own table is asked, so the others need not even exist.
                sql.execute("DROP TABLE orders_0, orders_1, orders_2, payments_0, payments_1, payments_2");
                assertEquals(order, call("GET", "/orders?buyer=1007").get(0));
                assertEquals(404, call("GET", "/orders/3").get("status").intValue());
                pay("/orders/" + order.get("id").stringValue() + "/payments?merchant=");
                assertEquals("UP", call("GET", "/actuator/health").get("status").stringValue());
            }
        }
    }

    private void pay(String path) throws Exception {
        LocalDate day = LocalDate.now(ZoneId.of("Asia/Shanghai")).minusDays(1);
        String printed = day.format(DateTimeFormatter.BASIC_ISO_DATE);
        assertEquals("P0007-" + printed + "-000001", serial(path + "7&day=" + day));
        assertEquals("P0008-" + printed + "-000001", serial(path + "8&day=" + day));
        assertTrue(serial(path + "7").matches("P0007-(?!" + printed + ")\\d{8}-000001"));
        assertEquals("P0007-" + printed + "-000002", serial(path + "7&day=" + day));
        assertTrue(call("POST", path + "7&day=" + day.minusDays(9)).get("detail").stringValue().contains("backdate"));
    }

    private String serial(String path) throws Exception {
        JsonNode payment = call("POST", path);
        assertTrue(payment.path("orderId").isString(), payment.toString());
        return payment.get("serial").stringValue();
    }
}
