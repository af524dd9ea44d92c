package fahao.hibernate;

import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fahao.client.FahaoId;
import fahao.entity.Shop;
import java.util.Collections;
import java.util.UUID;
import javax.persistence.Entity;
import javax.persistence.GeneratedValue;
import javax.persistence.Id;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.junit.jupiter.api.Test;

/** Hibernate with no Spring. The starter's checks run the calls of JPA on later releases too. */
class HibernateTest {
    @Entity(name = "Purchase")
    static class Purchase {
        @Id
        @FahaoId(value = "order", fields = "gene.key=buyer")
        Long id;
        long buyer = 39;
        int type = 3;
    }

    @Entity(name = "Generated")
    static class Generated {
        @Id
        @GeneratedValue
        @FahaoId("item")
        Long id;
    }

    private static SessionFactory open(Class<?> entity, Object client) {
        Configuration configuration = new Configuration().addAnnotatedClass(entity)
                .setProperty("hibernate.connection.url", "jdbc:h2:mem:" + UUID.randomUUID())
                .setProperty("hibernate.hbm2ddl.auto", "create");
        configuration.getProperties().put(FahaoIntegrator.CLIENT, client);
        return configuration.buildSessionFactory();
    }

    @Test
    void everyWayToSaveFillsTheKey() {
        try (SessionFactory factory = open(Purchase.class, Shop.FAHAO); Session session = factory.openSession()) {
            session.beginTransaction();
            session.persist(new Purchase());
            session.merge(new Purchase());
            session.save(new Purchase());
            session.saveOrUpdate(new Purchase());
            assertEquals(Collections.nCopies(4, "3/7"), session.createQuery("select id from Purchase", Long.class)
                    .stream().map(Shop::typeAndGene).collect(toList()));
        }
    }

    @Test
    void aMissingClientOrAGeneratedKeyStopsTheStart() {
        assertTrue(assertThrows(IllegalStateException.class, () -> open(Purchase.class, "none")).getMessage()
                .contains("setting fahao.client"));
        assertTrue(assertThrows(IllegalStateException.class, () -> open(Generated.class, Shop.FAHAO)).getMessage()
                .contains("take away its @GeneratedValue"));
    }
}
