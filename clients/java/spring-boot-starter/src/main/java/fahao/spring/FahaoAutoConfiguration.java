package fahao.spring;

import static fahao.spring.SetupException.blaming;

import fahao.client.Fahao;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;

/** The client, the generators that are listed, and the adapter of each framework that is present. */
@AutoConfiguration(beforeName = "com.baomidou.mybatisplus.autoconfigure.IdentifierGeneratorAutoConfiguration")
@ConditionalOnProperty(name = "fahao.enabled", matchIfMissing = true)
@EnableConfigurationProperties(FahaoProperties.class)
@Import({GeneratorBeans.class, Adapters.class, Monitoring.class})
public class FahaoAutoConfiguration {
    /** Spring closes it once requests have drained, and after the beans that draw on it. */
    @Bean
    @Lazy(false)
    @ConditionalOnMissingBean
    Fahao fahao(FahaoProperties properties, ObjectProvider<FahaoCustomizer> customizers) {
        Fahao.Builder builder =
                blaming("fahao.endpoints", () -> Fahao.builder(properties.getEndpoints().toArray(new String[0])));
        blaming("fahao.token", () -> builder.token(properties.getToken()));
        blaming("fahao.timeout", () -> builder.timeout(properties.getTimeout()));
        builder.idempotencyKeys(properties.isIdempotencyKeys());
        customizers.orderedStream().forEach(customizer -> customizer.customize(builder));
        return blaming("fahao.endpoints", () -> {
            Fahao fahao = builder.build();
            fahao.checkConnection();
            return fahao;
        });
    }
}
