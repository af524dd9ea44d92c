package fahao.spring;

import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import fahao.client.Fahao;
import fahao.hibernate.FahaoIntegrator;
import fahao.jackson.FahaoJackson3Module;
import fahao.jackson.FahaoModule;
import fahao.mybatis.FahaoIdentifierGenerator;
import fahao.mybatis.FahaoInterceptor;
import fahao.shardingsphere.FahaoAlgorithms;
import javax.sql.DataSource;
import org.apache.ibatis.session.SqlSessionFactory;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.AutowireCapableBeanFactory;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.beans.factory.config.NamedBeanHolder;
import org.springframework.boot.autoconfigure.AbstractDependsOnBeanFactoryPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/** Connects the client to the frameworks, by hooks that are the same in every release of Spring Boot. */
@Configuration(proxyBeanMethods = false)
final class Adapters {
    private Adapters() {
    }

    /** The client, which will now be closed after that bean. */
    static Fahao clientFor(BeanFactory beans, String dependent) {
        NamedBeanHolder<Fahao> client = ((AutowireCapableBeanFactory) beans).resolveNamedBean(Fahao.class);
        ((ConfigurableBeanFactory) beans).registerDependentBean(client.getBeanName(), dependent);
        return client.getBeanInstance();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.apache.ibatis.session.SqlSessionFactory")
    static class MyBatis {
        @Bean
        static BeanPostProcessor fahaoMyBatisInstaller(BeanFactory beans) {
            return new BeanPostProcessor() {
                @Override
                public Object postProcessAfterInitialization(Object bean, String name) {
                    if (bean instanceof SqlSessionFactory) {
                        ((SqlSessionFactory) bean).getConfiguration()
                                .addInterceptor(new FahaoInterceptor(clientFor(beans, name)));
                    }
                    return bean;
                }
            };
        }

        /** Mappers are added as their beans are made, so this waits for the last of them. */
        @Bean
        SmartInitializingSingleton fahaoMyBatisCheck(Fahao fahao, ObjectProvider<SqlSessionFactory> factories) {
            return () -> factories.forEach(factory -> new FahaoInterceptor(fahao).check(factory.getConfiguration()));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator")
    @ConditionalOnProperty("fahao.mybatis-plus-generator")
    static class MyBatisPlus {
        @Bean
        IdentifierGenerator fahaoIdentifierGenerator(Fahao fahao, FahaoProperties properties) {
            return SetupException.blaming("fahao.mybatis-plus-generator",
                    () -> new FahaoIdentifierGenerator(fahao.generator(properties.getMybatisPlusGenerator())));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {"org.hibernate.SessionFactory", "org.springframework.orm.jpa.AbstractEntityManagerFactoryBean"})
    static class Hibernate {
        @Bean
        static BeanPostProcessor fahaoHibernateInstaller(BeanFactory beans) {
            return new BeanPostProcessor() {
                @Override
                public Object postProcessBeforeInitialization(Object bean, String name) {
                    if (bean instanceof AbstractEntityManagerFactoryBean) {
                        ((AbstractEntityManagerFactoryBean) bean).getJpaPropertyMap()
                                .putIfAbsent(FahaoIntegrator.CLIENT, clientFor(beans, name));
                    }
                    return bean;
                }
            };
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.apache.shardingsphere.sharding.spi.ShardingAlgorithm")
    static class ShardingSphere {
        @Bean
        AutoCloseable fahaoAlgorithms(Fahao fahao) {
            return FahaoAlgorithms.use(fahao);
        }

        @Bean
        static BeanFactoryPostProcessor fahaoBeforeDataSources() {
            return new AbstractDependsOnBeanFactoryPostProcessor(DataSource.class, "fahaoAlgorithms") { };
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "com.fasterxml.jackson.databind.ObjectMapper")
    @ConditionalOnProperty(name = "fahao.json-strings", matchIfMissing = true)
    static class Jackson2 {
        @Bean
        FahaoModule fahaoJackson2Module(FahaoProperties properties) {
            return new FahaoModule(properties.getJsonNames().toArray(new String[0]));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "tools.jackson.databind.ObjectMapper")
    @ConditionalOnProperty(name = "fahao.json-strings", matchIfMissing = true)
    static class Jackson3 {
        @Bean
        FahaoJackson3Module fahaoJackson3Module(FahaoProperties properties) {
            return new FahaoJackson3Module(properties.getJsonNames().toArray(new String[0]));
        }
    }
}
