package fahao.entity;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class EntityIdsTest {
    private final EntityIds ids = new EntityIds(Shop.FAHAO);

    static class Owned {
        private Long buyerId = 1_000_003L;
    }

    static class Order extends Owned {
        @FahaoId(value = "order", fields = "gene.key=buyerId")
        private long id;
        @FahaoId(value = "order", fields = {"type=1", "gene.key = id"})
        private String parcel;
        @FahaoId(value = "invoice", key = "shop")
        private String invoice;
        private int type = 2;
        private String shop = "fills";
    }

    private static void assertRefused(String words, Executable call) {
        String message = assertThrows(EntityException.class, call).getMessage();
        assertTrue(message.startsWith("@FahaoId on fahao.entity.") && message.contains(words), message);
    }

    @Test
    void fieldsComeFromTheEntityAndAnIdThatIsThereStays() {
        Order order = new Order();
        ids.fill(order);
        long id = order.id;
        ids.fill(order);
        assertEquals(id, order.id);
        assertEquals("2/3", Shop.typeAndGene(id));
        assertEquals("1/3", Shop.typeAndGene(Long.parseLong(order.parcel)));
        assertEquals("INV-0001", order.invoice);

        Order nobodys = new Order();
        ((Owned) nobodys).buyerId = null;
        assertRefused("buyerId is null", () -> ids.fill(nobodys));
    }

    private void assertUnsuited(String words, Object entity) {
        assertRefused(words, () -> ids.check(entity.getClass()));
    }

    @Test
    void anEntityThatDoesNotSuitItsGeneratorIsRefusedWithTheCure() {
        assertUnsuited("fields = \"gene=PROPERTY\"", new Object() {
            @FahaoId("order") Long id;
            int type;
        });
        assertUnsuited("names buyer, which", new Object() {
            @FahaoId(value = "order", fields = {"type=1", "gene.key=buyer"}) Long id;
        });
        assertUnsuited("not a whole number", new Object() {
            @FahaoId(value = "order", fields = "gene=1") Long id;
            double type;
        });
        assertUnsuited("0 to 3, not 4", new Object() {
            @FahaoId(value = "order", fields = {"type=4", "gene=1"}) Long id;
        });
        assertUnsuited("is not NAME=PROPERTY", new Object() {
            @FahaoId(value = "order", fields = "gene") Long id;
        });
        assertUnsuited("takes no fields", new Object() {
            @FahaoId(value = "item", fields = "gene=1") Long id;
        });
        assertUnsuited("takes no key", new Object() {
            @FahaoId(value = "item", key = "shop") Long id;
            String shop;
        });
        assertUnsuited("not a LocalDate", new Object() {
            @FahaoId(value = "invoice", date = "day") String id;
            String day;
        });
        assertUnsuited("make the field a String", new Object() {
            @FahaoId("invoice") Long id;
        });
        assertUnsuited("does not fit in Integer", new Object() {
            @FahaoId("item") Integer id;
        });
        assertUnsuited("final", new Object() {
            @FahaoId("item") final Long id = null;
        });
        assertUnsuited("\"itme\"", new Object() {
            @FahaoId("itme") Long id;
        });
    }
}
