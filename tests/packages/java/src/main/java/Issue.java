import fahao.client.Fahao;
import fahao.client.IdGenerator;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/** Prints 100 IDs from the client that the Spring Boot starter makes for the node at the given address. */
@EnableAutoConfiguration
public class Issue {
    public static void main(String[] arguments) {
        try (ConfigurableApplicationContext context = SpringApplication.run(Issue.class,
                "--fahao.endpoints=" + arguments[0], "--spring.main.banner-mode=off", "--logging.level.root=error")) {
            IdGenerator generator = context.getBean(Fahao.class).generator("default");
            for (int i = 0; i < 100; i++) {
                System.out.println(generator.nextLong());
            }
        }
    }
}
