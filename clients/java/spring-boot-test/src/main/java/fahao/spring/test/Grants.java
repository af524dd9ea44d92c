package fahao.spring.test;

import fahao.client.Layout;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The stand-in's side of the reservation protocol. Its JSON has single quotes. */
final class Grants {
    private static final long EPOCH_MS = 1_288_834_974_657L;
    private static final long WINDOW_MS = 900_000;

    /** For each generator, the next number or worker number. */
    private final Map<String, Long> marks = new HashMap<>();

    static String printing(String format) {
        return format.isEmpty() ? "'integer':true" : "'integer':false,'format':'" + format + "'";
    }

    static String trend(String format) {
        return local("sequence", format,
                "'order':'trend','sequence':{'start':1,'increment':1,'last':" + Long.MAX_VALUE + "}");
    }

    static String snowflake(String layout, String format) {
        Layout parsed = Layout.of(layout, Instant.ofEpochMilli(EPOCH_MS), Duration.ofMillis(1));
        List<String> words = Arrays.asList(layout.trim().split("[\\s,]+"));
        int shift = words.stream().mapToInt(word -> parsed.bits(word.split(":")[0])).sum();
        StringJoiner fields = new StringJoiner(",");
        for (String word : words) {
            String[] parts = word.split("[:=]");
            shift -= parsed.bits(parts[0]);
            String role = parts.length > 2 ? "constant" : parsed.callerFields().contains(parts[0]) ? "caller"
                    : parts[0].replaceAll("machine|node", "worker").replaceAll("seq$", "sequence");
            fields.add("{'name':'" + parts[0] + "','role':'" + role + "','shift':" + shift + ",'bits':" + parts[1]
                    + (parts.length > 2 ? ",'value':" + parts[2] : "") + "}");
        }
        long lastTick = (1L << Math.min(parsed.bits("time"), 41)) - 1;
        return local("snowflake", format, "'snowflake':{'epoch_ms':" + EPOCH_MS + ",'tick_ms':1,'last_tick':"
                + lastTick + ",'max_drift_ms':1000,'max_workers':1,'fields':[" + fields + "]}");
    }

    private static String local(String kind, String format, String rest) {
        return reply("'kind':'" + kind + "','local':true,'outage_budget_ms':" + WINDOW_MS + "," + printing(format)
                + "," + rest);
    }

    synchronized String reserve(String name, String body) {
        Matcher count = Pattern.compile("\"count\":(\\d+)").matcher(body);
        Matcher held = Pattern.compile("\"worker\":(\\d+)").matcher(body);
        long mark = marks.getOrDefault(name, 0L);
        if (body.contains("give_back")) {
            return reply("'lost':false");
        } else if (count.find()) {
            marks.put(name, mark + Long.parseLong(count.group(1)));
            return reply("'first':" + (mark + 1) + ",'count':" + count.group(1)
                    + ",'increment':1,'period':0,'receipt':'','left':" + Long.MAX_VALUE);
        }
        boolean isClaim = !held.find();
        marks.put(name, isClaim ? mark + 1 : mark);
        long now = System.currentTimeMillis() - EPOCH_MS;
        return reply("'worker':" + (isClaim ? Long.toString(mark) : held.group(1)) + ",'from':0,'until':"
                + (now + WINDOW_MS) + ",'receipt':'stand-in'");
    }

    private static String reply(String members) {
        return "{" + members + ",'now_ms':" + System.currentTimeMillis() + "}";
    }
}
