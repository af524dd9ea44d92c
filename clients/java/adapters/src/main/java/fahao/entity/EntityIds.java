package fahao.entity;

import static java.util.stream.Collectors.toList;

import fahao.client.Fahao;
import fahao.client.FahaoId;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Gives entities their IDs. It is thread-safe. */
public final class EntityIds {
    private final Fahao fahao;
    private final Map<Class<?>, List<MarkedField>> known = new ConcurrentHashMap<>();

    /** One that draws on that client. */
    public EntityIds(Fahao fahao) {
        this.fahao = fahao;
    }

    /** Whether a class or a superclass has a marked field. */
    public static boolean isMarked(Class<?> type) {
        return fieldsOf(type).stream().anyMatch(field -> field.isAnnotationPresent(FahaoId.class));
    }

    /** Whether an entity's field of that name is null or a primitive 0. False if there is no such field. */
    public static boolean lacks(Object entity, String name) {
        Field field = find(entity.getClass(), name);
        return field != null && MarkedField.isUnset(field, entity);
    }

    /** Opens the generators that a class names, and throws {@link EntityException} unless it suits them. */
    public void check(Class<?> type) {
        marked(type);
    }

    /** Fills each marked field that is null, or a primitive 0. Any other object is left alone. */
    public void fill(Object entity) {
        for (MarkedField field : marked(entity.getClass())) {
            field.fill(entity);
        }
    }

    private List<MarkedField> marked(Class<?> type) {
        // Not computeIfAbsent, which would hold up other classes while a server is asked.
        List<MarkedField> marked = known.get(type);
        if (marked == null) {
            marked = fieldsOf(type).stream().filter(field -> field.isAnnotationPresent(FahaoId.class))
                    .map(field -> new MarkedField(type, field, fahao)).collect(toList());
            known.put(type, marked);
        }
        return marked;
    }

    /** The field of that name that a class declares or inherits, or null. */
    static Field find(Class<?> type, String name) {
        Field found = fieldsOf(type).stream().filter(field -> field.getName().equals(name))
                .reduce((inherited, own) -> own).orElse(null);
        if (found != null) {
            found.setAccessible(true);
        }
        return found;
    }

    /** Inherited fields come first, so that a subclass's ID can take its gene from one of them. */
    private static List<Field> fieldsOf(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        for (Class<?> level = type; level != null; level = level.getSuperclass()) {
            fields.addAll(0, Arrays.asList(level.getDeclaredFields()));
        }
        return fields;
    }
}
