package fahao.hibernate;

import fahao.client.Fahao;
import fahao.client.FahaoId;
import fahao.entity.EntityIds;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.hibernate.boot.Metadata;
import org.hibernate.boot.spi.BootstrapContext;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.event.spi.EventType;
import org.hibernate.integrator.spi.Integrator;
import org.hibernate.mapping.PersistentClass;
import org.hibernate.service.spi.SessionFactoryServiceRegistry;

/**
 * Fills the {@link FahaoId} fields of the entities that Hibernate is about to insert. Hibernate finds it by itself,
 * and gives it the client in the setting {@value #CLIENT}. A key needs {@code @Id} and no {@code @GeneratedValue}.
 */
public final class FahaoIntegrator implements Integrator {
    /** The Hibernate setting whose value is the {@link Fahao}. */
    public static final String CLIENT = "fahao.client";

    /** For Hibernate's service loader. */
    public FahaoIntegrator() {
    }

    /** What Hibernate 5 calls. */
    @Override
    public void integrate(Metadata metadata, SessionFactoryImplementor factory, SessionFactoryServiceRegistry unused) {
        integrate(metadata, (BootstrapContext) null, factory);
    }

    /** What Hibernate 6 and later call. */
    public void integrate(Metadata metadata, BootstrapContext unused, SessionFactoryImplementor factory) {
        Map<Class<?>, String> keyNames = new HashMap<>();
        for (PersistentClass entity : metadata.getEntityBindings()) {
            Class<?> type = entity.getMappedClass();
            if (type != null && !Modifier.isAbstract(type.getModifiers()) && EntityIds.isMarked(type)) {
                keyNames.put(type, entity.hasIdentifierProperty() ? entity.getIdentifierProperty().getName() : "");
                checkIsAssigned(type, keyNames.get(type));
            }
        }
        if (keyNames.isEmpty()) {
            return;
        }
        Object client = factory.getProperties().get(CLIENT);
        if (!(client instanceof Fahao)) {
            throw new IllegalStateException(keyNames.keySet().iterator().next().getName()
                    + " has a @FahaoId, so put the Fahao client in Hibernate's setting " + CLIENT);
        }
        EntityIds ids = new EntityIds((Fahao) client);
        keyNames.keySet().forEach(ids::check);
        for (EventType<?> type : EventType.values()) {
            if (type.eventName().matches("create|create-onflush|merge|save|save-update")) {
                listen(factory, type, new Filler(ids, keyNames, type.eventName()));
            }
        }
    }

    /** Hibernate would take an entity with a generated key that is filled for one that was saved before. */
    private static void checkIsAssigned(Class<?> type, String keyName) {
        for (Class<?> level = type; level != null; level = level.getSuperclass()) {
            for (Field field : level.getDeclaredFields()) {
                if (field.getName().equals(keyName) && field.isAnnotationPresent(FahaoId.class)
                        && Arrays.stream(field.getAnnotations())
                                .anyMatch(it -> it.annotationType().getSimpleName().equals("GeneratedValue"))) {
                    throw new IllegalStateException(
                            type.getName() + "." + keyName + " has a @FahaoId, so take away its @GeneratedValue");
                }
            }
        }
    }

    /** The listeners' interfaces differ between releases of Hibernate, so a proxy implements whichever is there. */
    private static <T> void listen(SessionFactoryImplementor factory, EventType<T> type, InvocationHandler handler) {
        Class<?> listener = type.baseListenerInterface();
        @SuppressWarnings("unchecked")
        T proxy = (T) Proxy.newProxyInstance(listener.getClassLoader(), new Class<?>[] {listener}, handler);
        factory.getEventEngine().getListenerRegistry().getEventListenerGroup(type).prependListener(proxy);
    }

    @Override
    public void disintegrate(SessionFactoryImplementor factory, SessionFactoryServiceRegistry services) {
    }
}
