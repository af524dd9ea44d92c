package fahao.spring;

import fahao.client.Fahao;
import fahao.client.IdGenerator;
import java.util.Collections;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.support.AutowireCandidateQualifier;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;

/** Makes a bean of each generator in {@code fahao.generators}. */
class GeneratorBeans implements ImportBeanDefinitionRegistrar {
    private static final String PROPERTY = "fahao.generators";

    private final Environment environment;
    private final BeanFactory beans;

    GeneratorBeans(Environment environment, BeanFactory beans) {
        this.environment = environment;
        this.beans = beans;
    }

    @Override
    public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
        Binder binder = Binder.get(environment);
        for (String name : binder.bind(PROPERTY, Bindable.setOf(String.class)).orElse(Collections.emptySet())) {
            // The bean's own name has a prefix, because an application may well have a bean called "order".
            String beanName = "fahao.generator." + name;
            RootBeanDefinition definition = new RootBeanDefinition(IdGenerator.class, () -> {
                Fahao fahao = Adapters.clientFor(beans, beanName);
                return SetupException.blaming(PROPERTY, () -> fahao.generator(name));
            });
            definition.addQualifier(new AutowireCandidateQualifier(Qualifier.class, name));
            definition.setLazyInit(false);
            registry.registerBeanDefinition(beanName, definition);
        }
    }
}
