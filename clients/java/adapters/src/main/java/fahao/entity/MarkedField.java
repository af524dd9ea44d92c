package fahao.entity;

import fahao.client.Fahao;
import fahao.client.FahaoException;
import fahao.client.FahaoException.Kind;
import fahao.client.FahaoId;
import fahao.client.IdGenerator;
import fahao.client.IdRequest;
import fahao.client.Layout;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One field that bears {@link FahaoId}, checked against its generator. */
final class MarkedField {
    private static final Pattern SOURCE = Pattern.compile("\\s*(([\\w-]+)(?:\\.key)?)\\s*=\\s*(\\S+)\\s*");
    private static final List<Class<?>> WHOLE = Arrays.asList(
            long.class, Long.class, int.class, Integer.class, short.class, Short.class, byte.class, Byte.class);

    private final Class<?> type;
    private final Field target;
    private final IdGenerator generator;
    /** Each adds one of an entity's values to a request. */
    private final List<BiFunction<IdRequest, Object, IdRequest>> parts = new ArrayList<>();
    /** A request of the same shape as the real ones. */
    private IdRequest sample = IdRequest.of();

    MarkedField(Class<?> type, Field target, Fahao fahao) {
        this.type = type;
        this.target = target;
        FahaoId mark = target.getAnnotation(FahaoId.class);
        require(!Modifier.isStatic(target.getModifiers()) && !Modifier.isFinal(target.getModifiers()),
                "the field is static or final, so it cannot be filled");
        require(Arrays.asList(long.class, Long.class, String.class).contains(target.getType()),
                "an ID does not fit in " + target.getType().getSimpleName() + "; make it a Long or a String");
        target.setAccessible(true);
        try {
            generator = fahao.generator(mark.value());
            require(generator.isInteger() || target.getType() == String.class,
                    "the IDs of \"" + mark.value() + "\" are text; make the field a String");
            addFields(mark);
            addKeyAndDate(mark);
            generator.check(sample);
        } catch (FahaoException e) {
            throw e.isRetryable() || e.kind() == Kind.CLOSED ? e : new EntityException(target, e.getMessage(), e);
        }
    }

    private void addFields(FahaoId mark) {
        Set<String> listed = new HashSet<>();
        for (String entry : mark.fields()) {
            Matcher source = SOURCE.matcher(entry);
            require(source.matches(), "\"" + entry + "\" in `fields` is not NAME=PROPERTY or NAME.key=PROPERTY");
            listed.add(source.group(2));
            addField(source.group(1), source.group(3));
        }
        for (String name : generator.layout().map(Layout::callerFields).orElse(Collections.emptyList())) {
            if (!listed.contains(name)) {
                require(EntityIds.find(type, name) != null, "the layout of \"" + mark.value() + "\" has the field `"
                        + name + "`, and " + type.getSimpleName() + " has none of that name; say where it comes from,"
                        + " as in fields = \"" + name + "=PROPERTY\", or \"" + name + ".key=PROPERTY\" for low bits");
                addField(name, name);
            }
        }
    }

    private void addField(String name, String from) {
        if (from.matches("\\d{1,18}")) {
            long constant = Long.parseLong(from);
            sample = sample.field(name, constant);
            parts.add((request, entity) -> request.field(name, constant));
            return;
        }
        Field source = source("fields", from, "a whole number", WHOLE::contains);
        sample = sample.field(name, 0);
        parts.add((request, entity) -> request.field(name, ((Number) needed(source, entity)).longValue()));
    }

    private void addKeyAndDate(FahaoId mark) {
        if (!mark.key().isEmpty()) {
            Field key = source("key", mark.key(), "a String or a whole number",
                    its -> its == String.class || WHOLE.contains(its));
            sample = sample.key("1");
            parts.add((request, entity) -> request.key(needed(key, entity).toString()));
        }
        if (!mark.date().isEmpty()) {
            Field date = source("date", mark.date(), "a LocalDate", its -> its == LocalDate.class);
            sample = sample.date(LocalDate.now());
            parts.add((request, entity) -> read(date, entity) == null ? request
                    : request.date((LocalDate) read(date, entity)));
        }
    }

    private Field source(String attribute, String name, String wanted, Predicate<Class<?>> fits) {
        Field source = EntityIds.find(type, name);
        require(source != null, "`" + attribute + "` names " + name + ", which " + type.getSimpleName() + " lacks");
        require(fits.test(source.getType()), "`" + attribute + "` names " + name + ", which is not " + wanted);
        return source;
    }

    void fill(Object entity) {
        if (!isUnset(target, entity)) {
            return;
        }
        IdRequest request = IdRequest.of();
        for (BiFunction<IdRequest, Object, IdRequest> part : parts) {
            request = part.apply(request, entity);
        }
        try {
            if (target.getType() == String.class) {
                target.set(entity, generator.nextString(request));
            } else {
                target.set(entity, generator.nextLong(request));
            }
        } catch (IllegalAccessException e) {
            throw new EntityException(target, "the field cannot be written", e);
        }
    }

    static boolean isUnset(Field field, Object entity) {
        Object value = read(field, entity);
        return value == null || field.getType().isPrimitive() && value.toString().equals("0");
    }

    private Object needed(Field source, Object entity) {
        Object value = read(source, entity);
        if (value == null) {
            throw new EntityException(target, source.getName() + " is null; set it before the entity is saved", null);
        }
        return value;
    }

    private static Object read(Field field, Object entity) {
        try {
            return field.get(entity);
        } catch (IllegalAccessException e) {
            throw new EntityException(field, "the field cannot be read", e);
        }
    }

    private void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new EntityException(target, otherwise, null);
        }
    }
}
