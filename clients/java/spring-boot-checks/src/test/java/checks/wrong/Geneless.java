package checks.wrong;

import fahao.client.FahaoId;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;

/** An entity without the field that its layout needs. */
@javax.persistence.Entity
@jakarta.persistence.Entity
public class Geneless {
    @javax.persistence.Id
    @jakarta.persistence.Id
    @FahaoId("order")
    public Long id;

    /** An application in which Hibernate finds it. */
    @EnableAutoConfiguration
    public static class WithJpa {
    }
}
