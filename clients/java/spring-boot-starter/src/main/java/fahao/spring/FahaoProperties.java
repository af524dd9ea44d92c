package fahao.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;

/** The properties under {@code fahao}. */
@ConfigurationProperties("fahao")
public class FahaoProperties {
    /** Whether to set up fahao at all. */
    private boolean enabled = true;

    /** The HTTP listeners of fahao's nodes, as HOST:PORT or URLs. */
    private List<String> endpoints = new ArrayList<>();

    /** The secret of a token with the scope "issue". */
    private String token;

    /** The longest that a call may take, with its retries. */
    private Duration timeout = Duration.ofSeconds(10);

    /** Generators to open at start-up. Each is an IdGenerator bean, with its name as the qualifier. */
    private List<String> generators = new ArrayList<>();

    /** Whether requests to a dense sequence bear idempotency keys. Without them, a lost reply leaves a gap. */
    private boolean idempotencyKeys = true;

    /** Whether Jackson writes the fields that bear @FahaoId as strings. */
    private boolean jsonStrings = true;

    /** Names of further JSON properties to write as strings, such as "id" and "*Id". */
    private List<String> jsonNames = new ArrayList<>();

    /** The generator of every MyBatis-Plus key of the type ASSIGN_ID that does not bear @FahaoId. */
    private String mybatisPlusGenerator;

    public boolean isEnabled() {
        return enabled;
    }

    public void setEnabled(boolean enabled) {
        this.enabled = enabled;
    }

    public List<String> getEndpoints() {
        return endpoints;
    }

    public void setEndpoints(List<String> endpoints) {
        this.endpoints = endpoints;
    }

    public String getToken() {
        return token;
    }

    public void setToken(String token) {
        this.token = token;
    }

    public Duration getTimeout() {
        return timeout;
    }

    public void setTimeout(Duration timeout) {
        this.timeout = timeout;
    }

    public List<String> getGenerators() {
        return generators;
    }

    public void setGenerators(List<String> generators) {
        this.generators = generators;
    }

    public boolean isIdempotencyKeys() {
        return idempotencyKeys;
    }

    public void setIdempotencyKeys(boolean idempotencyKeys) {
        this.idempotencyKeys = idempotencyKeys;
    }

    public boolean isJsonStrings() {
        return jsonStrings;
    }

    public void setJsonStrings(boolean jsonStrings) {
        this.jsonStrings = jsonStrings;
    }

    public List<String> getJsonNames() {
        return jsonNames;
    }

    public void setJsonNames(List<String> jsonNames) {
        this.jsonNames = jsonNames;
    }

    public String getMybatisPlusGenerator() {
        return mybatisPlusGenerator;
    }

    public void setMybatisPlusGenerator(String mybatisPlusGenerator) {
        this.mybatisPlusGenerator = mybatisPlusGenerator;
    }
}
