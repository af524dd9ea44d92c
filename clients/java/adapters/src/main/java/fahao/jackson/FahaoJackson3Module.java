package fahao.jackson;

import fahao.client.FahaoId;
import java.util.List;
import tools.jackson.databind.BeanDescription;
import tools.jackson.databind.SerializationConfig;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.ser.BeanPropertyWriter;
import tools.jackson.databind.ser.ValueSerializerModifier;
import tools.jackson.databind.ser.std.ToStringSerializer;

/** {@link FahaoModule} for Jackson 3. */
@SuppressWarnings("serial")
public final class FahaoJackson3Module extends SimpleModule {
    /** Covers the same properties as {@link FahaoModule#FahaoModule}. */
    public FahaoJackson3Module(String... names) {
        super("fahao");
        IdProperties ids = new IdProperties(names);
        setSerializerModifier(new ValueSerializerModifier() {
            @Override
            public List<BeanPropertyWriter> changeProperties(
                    SerializationConfig config, BeanDescription.Supplier bean, List<BeanPropertyWriter> writers) {
                writers.stream().filter(it -> !it.hasSerializer())
                        .filter(it -> ids.includes(it.getName(), it.getType().getRawClass(), markOf(it)))
                        .forEach(it -> it.assignSerializer(ToStringSerializer.instance));
                return writers;
            }
        });
    }

    private static FahaoId markOf(BeanPropertyWriter writer) {
        return writer.getAnnotation(FahaoId.class);
    }
}
