package fahao.jackson;

import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.SerializationConfig;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.BeanPropertyWriter;
import com.fasterxml.jackson.databind.ser.BeanSerializerModifier;
import com.fasterxml.jackson.databind.ser.std.ToStringSerializer;
import fahao.client.FahaoId;
import java.util.List;

/** Has Jackson 2 write IDs as strings. It reads either form by itself. */
@SuppressWarnings("serial")
public final class FahaoModule extends SimpleModule {
    /**
     * Covers each {@code long} or {@code Long} that bears {@link FahaoId}, or whose name in JSON is listed. A star
     * stands for any text, as in {@code *Id}. A property with a serializer of its own is left alone.
     */
    public FahaoModule(String... names) {
        super("fahao");
        IdProperties ids = new IdProperties(names);
        setSerializerModifier(new BeanSerializerModifier() {
            @Override
            public List<BeanPropertyWriter> changeProperties(
                    SerializationConfig config, BeanDescription bean, List<BeanPropertyWriter> writers) {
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
