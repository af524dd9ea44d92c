package fahao.spring;

import fahao.client.Fahao;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Health and metrics. Spring Boot 4 moved the types of health, so there are two ways to show it. */
@Configuration(proxyBeanMethods = false)
class Monitoring {
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.actuate.health.HealthIndicator")
    @ConditionalOnProperty(name = "management.health.fahao.enabled", matchIfMissing = true)
    static class HealthBeforeBoot4 {
        @Bean
        HealthIndicator fahaoHealthIndicator(Fahao fahao) {
            Readiness readiness = new Readiness(fahao);
            return () -> readiness.check((status, details) -> Health.status(status).withDetails(details).build());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.health.contributor.HealthIndicator")
    @ConditionalOnProperty(name = "management.health.fahao.enabled", matchIfMissing = true)
    static class HealthFromBoot4 {
        @Bean
        org.springframework.boot.health.contributor.HealthIndicator fahaoHealthIndicator(Fahao fahao) {
            Readiness readiness = new Readiness(fahao);
            return () -> readiness.check((status, details) ->
                    org.springframework.boot.health.contributor.Health.status(status).withDetails(details).build());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.core.instrument.binder.MeterBinder")
    static class Metrics {
        @Bean
        Meters fahaoMeters(Fahao fahao) {
            return new Meters(fahao);
        }
    }
}
