package fahao.hibernate;

import fahao.entity.EntityIds;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.util.Map;
import org.hibernate.event.spi.MergeEvent;
import org.hibernate.event.spi.PersistEvent;
import org.hibernate.event.spi.SaveOrUpdateEvent;

/** Hears one type of event before Hibernate's own listener does, and fills the entity if it is new. */
final class Filler implements InvocationHandler {
    private final EntityIds ids;
    /** The name of each marked class's key. A lazy proxy's class is not here, and it is never new. */
    private final Map<Class<?>, String> keyNames;
    private final String eventName;

    Filler(EntityIds ids, Map<Class<?>, String> keyNames, String eventName) {
        this.ids = ids;
        this.keyNames = keyNames;
        this.eventName = eventName;
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) throws ReflectiveOperationException {
        if (method.getDeclaringClass() == Object.class) {
            return method.invoke(this, args);
        }
        if (eventName.startsWith("create")) {
            PersistEvent event = (PersistEvent) args[0];
            // A flush cascades to entities that were loaded, whose empty fields must stay so.
            if (keyNames.containsKey(event.getObject().getClass())
                    && event.getSession().getPersistenceContextInternal().getEntry(event.getObject()) == null) {
                ids.fill(event.getObject());
            }
        } else {
            fillIfKeyless(eventName.equals("merge") ? ((MergeEvent) args[0]).getOriginal()
                    : ((SaveOrUpdateEvent) args[0]).getObject());
        }
        return null;
    }

    /** An entity that has its key may be a row that exists. */
    private void fillIfKeyless(Object entity) {
        String keyName = keyNames.get(entity.getClass());
        if (keyName != null && EntityIds.lacks(entity, keyName)) {
            ids.fill(entity);
        }
    }
}
