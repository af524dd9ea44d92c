package fahao.spring.test;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.support.DefaultSingletonBeanRegistry;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextAnnotationUtils;

/** Starts a stand-in for the context of each test class that bears {@link FahaoTest}. */
class StandInCustomizerFactory implements ContextCustomizerFactory {
    @Override
    public ContextCustomizer createContextCustomizer(Class<?> test, List<ContextConfigurationAttributes> unused) {
        FahaoTest mark = TestContextAnnotationUtils.findMergedAnnotation(test, FahaoTest.class);
        return mark == null ? null : new Customizer(mark);
    }

    /** Equal ones share a context. */
    private static final class Customizer implements ContextCustomizer {
        private final FahaoTest mark;

        Customizer(FahaoTest mark) {
            this.mark = mark;
        }

        @Override
        public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration unused) {
            StandIn standIn = new StandIn(mark.value());
            // The first to be registered is the last to be destroyed.
            ((DefaultSingletonBeanRegistry) context.getBeanFactory()).registerDisposableBean("fahaoTest", standIn);
            Map<String, Object> properties = new HashMap<>();
            properties.put("fahao.endpoints", standIn.address());
            properties.put("fahao.token", "");
            context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("fahaoTest", properties));
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Customizer && mark.equals(((Customizer) other).mark);
        }

        @Override
        public int hashCode() {
            return mark.hashCode();
        }
    }
}
