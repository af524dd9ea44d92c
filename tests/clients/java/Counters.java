import io.lettuce.core.RedisClient;
import io.lettuce.core.ScriptOutputType;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.function.BiPredicate;
import java.util.function.LongSupplier;
import org.redisson.Redisson;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.support.atomic.RedisAtomicLong;
import redis.clients.jedis.JedisPooled;

/** The counter code of Jedis, Lettuce, Redisson and Spring Data Redis. See compare.py. */
public class Counters {
    static final String HOST = "127.0.0.1";
    static final String SCRIPT = "local n = redis.call('INCR', KEYS[1]) redis.call('EXPIRE', KEYS[1], 600) return n";

    static void run(String name, Callable<Object> call) throws Exception {
        var threads = Executors.newFixedThreadPool(8);
        var numbers = new ArrayList<String>();
        for (var number : threads.invokeAll(Collections.nCopies(48, call))) {
            numbers.add(number.get().toString());
        }
        threads.shutdown();
        System.out.println(name + "\t" + String.join(" ", numbers));
    }

    static long compareAndSet(LongSupplier get, BiPredicate<Long, Long> swap) {
        while (true) {
            long last = get.getAsLong();
            if (swap.test(last, last + 1)) {
                return last + 1;
            }
        }
    }

    static void runAll(int port) throws Exception {
        var jedis = new JedisPooled(HOST, port);
        run("Jedis incr", () -> jedis.incr("n:jedis"));
        String digest = jedis.scriptLoad(SCRIPT);
        run("Jedis evalsha", () -> jedis.evalsha(digest, 1, "n:jedis:script"));

        var lettuce = RedisClient.create("redis://" + HOST + ":" + port).connect().sync();
        run("Lettuce incr", () -> lettuce.incr("n:lettuce"));
        run("Lettuce eval", () -> lettuce.eval(SCRIPT, ScriptOutputType.INTEGER, "n:lettuce:script"));

        var config = new Config();
        config.useSingleServer().setAddress("redis://" + HOST + ":" + port);
        var redisson = Redisson.create(config);
        var expiring = redisson.getAtomicLong("n:redisson");
        run("Redisson incrementAndGet and expire", () -> {
            long number = expiring.incrementAndGet();
            return expiring.expire(Duration.ofMinutes(10)) ? number : -number;
        });
        var swapped = redisson.getAtomicLong("n:redisson:cas");
        run("Redisson compareAndSet", () -> compareAndSet(swapped::get, swapped::compareAndSet));

        var factory = new LettuceConnectionFactory(HOST, port);
        factory.afterPropertiesSet();
        run("Spring RedisAtomicLong", () -> {
            var counter = new RedisAtomicLong("n:spring", factory);
            long number = counter.incrementAndGet();
            return counter.expire(10, java.util.concurrent.TimeUnit.MINUTES) ? number : -number;
        });
        var watched = new RedisAtomicLong("n:spring:cas", factory);
        run("Spring compareAndSet", () -> compareAndSet(watched::get, watched::compareAndSet));
        var template = new StringRedisTemplate(factory);
        run("Spring script", () -> template.execute(RedisScript.of(SCRIPT, Long.class), List.of("n:spring:script")));
    }

    public static void main(String[] arguments) {
        // The clients' threads would keep the process alive.
        try {
            runAll(Integer.parseInt(arguments[0]));
            System.exit(0);
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
    }
}
