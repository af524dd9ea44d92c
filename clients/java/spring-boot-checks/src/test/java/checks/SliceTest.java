package checks;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.IdGenerator;
import fahao.client.IdRequest;
import fahao.spring.test.FahaoTest;
import fahao.spring.test.FahaoTest.Generator;
import fahao.spring.test.FahaoTest.Kind;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.context.SpringBootTest;

/** No node is started here. */
@SpringBootTest(classes = SliceTest.Empty.class, webEnvironment = SpringBootTest.WebEnvironment.NONE,
        properties = "fahao.endpoints=not an address")
@FahaoTest({
    @Generator(name = "order", layout = "version:2=1 time:41 machine:6 seq:10 gene:4"),
    @Generator(name = "payment", kind = Kind.SEQUENCE, format = "P{key:4}-{date:%Y%m%d}-{n:3}"),
    @Generator(name = "item", kind = Kind.SEQUENCE),
    @Generator(name = "session", kind = Kind.UUID),
})
class SliceTest {
    @Autowired
    private Fahao fahao;

    static class Empty {
    }

    @FahaoTest
    static class Careless {
    }

    @Test
    void idsHaveTheShapeOfTheRealOnes() {
        assertTrue(fahao.generator("anything").nextLong() < fahao.generator("anything").nextLong());
        IdGenerator orders = fahao.generator("order");
        IdRequest buyer = IdRequest.of().field("gene.key", 37);
        assertEquals(5, orders.decode(orders.nextLong(buyer)).fields().get("gene"));
        assertThrows(FahaoException.class, orders::nextLong);
        IdRequest once = buyer.idempotencyKey("once");
        assertEquals(orders.nextLong(once), orders.nextLong(once));

        IdGenerator payments = fahao.generator("payment");
        IdRequest march = IdRequest.of().key("7").date(LocalDate.of(2027, 3, 1));
        assertEquals(Arrays.asList("P0007-20270301-001", "P0007-20270301-002"), payments.nextStrings(2, march));
        assertEquals("P0008-20270301-001", payments.nextString(march.key("8")));
        assertEquals(2, payments.current(march).getAsLong());
        assertFalse(fahao.generator("item").current().isPresent());
        assertArrayEquals(new long[] {1, 2, 3}, fahao.generator("item").nextLongs(3, IdRequest.of()));
        assertEquals(4, UUID.fromString(fahao.generator("session").nextString()).version());
    }

    @Test
    void theAnnotationStartsNoStandInOutsideATest() {
        SpringApplicationBuilder application =
                new SpringApplicationBuilder(Careless.class).web(WebApplicationType.NONE);
        assertTrue(assertThrows(RuntimeException.class, application::run).getMessage().contains("fahao.endpoints"));
    }
}
