package fahao.client;

import java.util.Arrays;
import java.util.List;

/** A layout with a name. A test keeps this table equal to the server's. */
final class Preset {
    private static final long TWITTER_EPOCH = 1_288_834_974_657L;
    private static final long VESTA_EPOCH = 1_420_041_600_000L;
    private static final long COSID_EPOCH = 1_577_203_200_000L;

    static final List<Preset> ALL = Arrays.asList(
            new Preset("twitter", "time:41 datacenter:5 worker:5 sequence:12", TWITTER_EPOCH, 1),
            new Preset("js53", "time:41 worker:5 sequence:7", TWITTER_EPOCH, 1),
            new Preset("leaf", "time:41 worker:10 sequence:12", TWITTER_EPOCH, 1),
            new Preset("bwmarrin", "time:41 node:10 sequence:12", TWITTER_EPOCH, 1),
            new Preset("ecp-snowflake", "time:41 datacenter:5 worker:5 sequence:12", 1_514_131_200_000L, 1),
            new Preset("baidu", "time:28 worker:22 sequence:13", 1_463_673_600_000L, 1000),
            new Preset("baidu-29-21-13", "time:29 worker:21 sequence:13", 1_474_300_800_000L, 1000),
            new Preset("vesta-max-peak",
                    "version:1=0 type:1=0 genMethod:2=3 time:30 seq:20 machine:10", VESTA_EPOCH, 1000),
            new Preset("vesta-min-granularity",
                    "version:1=0 type:1=1 genMethod:2=3 time:40 seq:10 machine:10", VESTA_EPOCH, 1),
            new Preset("vesta-2015-max-peak",
                    "version:1=0 type:1=0 genMethod:2=3 machine:10 time:30 seq:20", VESTA_EPOCH, 1000),
            new Preset("vesta-2015-min-granularity",
                    "version:1=0 type:1=1 genMethod:2=3 machine:10 time:40 seq:10", VESTA_EPOCH, 1),
            new Preset("shardingsphere", "time:41 worker:10 sequence:12", 1_477_929_600_000L, 1),
            new Preset("shardingsphere-utc", "time:41 worker:10 sequence:12", 1_477_958_400_000L, 1),
            new Preset("cosid", "time:41 machine:10 sequence:12", COSID_EPOCH, 1),
            new Preset("cosid-second", "time:31 machine:10 sequence:22", COSID_EPOCH, 1000),
            new Preset("cosid-js-ms", "time:41 machine:3 sequence:9", COSID_EPOCH, 1),
            new Preset("cosid-js-second", "time:31 machine:3 sequence:19", COSID_EPOCH, 1000),
            new Preset("sonyflake", "time:39 sequence:8 machine:16", 1_409_529_600_000L, 10),
            new Preset("sonyflake-v2", "time:39 sequence:8 machine:16", 1_735_689_600_000L, 10),
            new Preset("yitter", "time:51 worker:6 sequence:6", 1_582_136_402_000L, 1),
            new Preset("discord", "time:42 worker:5 process:5=0 sequence:12", 1_420_070_400_000L, 1),
            new Preset("tso", "time:46 sequence:18", 0, 1),
            new Preset("mastodon", "time:48 sequence:16", 0, 1),
            new Preset("instagram", "time:41 shard:13 sequence:10", 1_314_220_021_721L, 1));

    final String name;
    final String fields;
    final long epochMs;
    final long tickMs;

    private Preset(String name, String fields, long epochMs, long tickMs) {
        this.name = name;
        this.fields = fields;
        this.epochMs = epochMs;
        this.tickMs = tickMs;
    }

    /** Whether that system's own decoder lists the raw time among the fields. */
    boolean listsTicks() {
        return name.startsWith("vesta") || name.startsWith("sonyflake");
    }
}
