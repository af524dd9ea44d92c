package fahao.jackson;

import fahao.client.FahaoId;
import java.util.Arrays;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Which of a bean's properties are IDs. */
final class IdProperties {
    private final Pattern names;

    IdProperties(String... patterns) {
        names = Pattern.compile(Arrays.stream(patterns).map(name -> Pattern.quote(name).replace("*", "\\E.*\\Q"))
                .collect(Collectors.joining("|")));
    }

    boolean includes(String name, Class<?> type, FahaoId mark) {
        return (type == long.class || type == Long.class) && (mark != null || names.matcher(name).matches());
    }
}
