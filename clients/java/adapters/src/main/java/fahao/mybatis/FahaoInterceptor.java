package fahao.mybatis;

import fahao.client.Fahao;
import fahao.client.FahaoId;
import fahao.entity.EntityIds;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.WildcardType;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import org.apache.ibatis.executor.Executor;
import org.apache.ibatis.mapping.MappedStatement;
import org.apache.ibatis.mapping.SqlCommandType;
import org.apache.ibatis.plugin.Interceptor;
import org.apache.ibatis.plugin.Intercepts;
import org.apache.ibatis.plugin.Invocation;
import org.apache.ibatis.plugin.Signature;
import org.apache.ibatis.reflection.TypeParameterResolver;
import org.apache.ibatis.session.Configuration;

/** Fills the {@link FahaoId} fields of what MyBatis or MyBatis-Plus inserts, alone or in a batch. */
@Intercepts(@Signature(type = Executor.class, method = "update", args = {MappedStatement.class, Object.class}))
public final class FahaoInterceptor implements Interceptor {
    /** Deep enough for a list of entities among named parameters. */
    private static final int MAX_DEPTH = 3;

    private final EntityIds ids;

    /** One that draws on that client. Add it to a {@link Configuration}. */
    public FahaoInterceptor(Fahao fahao) {
        ids = new EntityIds(fahao);
    }

    @Override
    public Object intercept(Invocation invocation) throws Throwable {
        if (((MappedStatement) invocation.getArgs()[0]).getSqlCommandType() == SqlCommandType.INSERT) {
            fill(invocation.getArgs()[1], 0);
        }
        return invocation.proceed();
    }

    private void fill(Object parameter, int depth) {
        if (parameter == null || depth > MAX_DEPTH) {
            return;
        }
        if (parameter instanceof Map) {
            ((Map<?, ?>) parameter).values().forEach(value -> fill(value, depth + 1));
        } else if (parameter instanceof Collection) {
            ((Collection<?>) parameter).forEach(item -> fill(item, depth + 1));
        } else if (parameter instanceof Object[]) {
            fill(Arrays.asList((Object[]) parameter), depth);
        } else {
            ids.fill(parameter);
        }
    }

    /** Checks every entity that the mappers take, so that a wrong one is found at start-up and not at an insert. */
    public void check(Configuration configuration) {
        for (Class<?> mapper : configuration.getMapperRegistry().getMappers()) {
            for (Method method : mapper.getMethods()) {
                Arrays.stream(TypeParameterResolver.resolveParamTypes(method, mapper)).forEach(this::check);
            }
        }
        // Not every value is a statement: a short name that two of them share has a marker.
        for (Object statement : configuration.getMappedStatements()) {
            if (statement instanceof MappedStatement) {
                check(((MappedStatement) statement).getParameterMap().getType());
            }
        }
    }

    private void check(Type type) {
        if (type instanceof ParameterizedType) {
            check(((ParameterizedType) type).getRawType());
            Arrays.stream(((ParameterizedType) type).getActualTypeArguments()).forEach(this::check);
        } else if (type instanceof WildcardType) {
            Arrays.stream(((WildcardType) type).getUpperBounds()).forEach(this::check);
        } else if (type instanceof Class) {
            Class<?> named = (Class<?>) type;
            named = named.isArray() ? named.getComponentType() : named;
            // An abstract class may leave the layout's fields to its subclasses.
            if (!Modifier.isAbstract(named.getModifiers())) {
                ids.check(named);
            }
        }
    }
}
