package fahao.spring;

import fahao.client.Fahao;

/** A bean that changes the client's settings after the properties have been applied, as TLS needs. */
@FunctionalInterface
public interface FahaoCustomizer {
    /** Changes the settings. */
    void customize(Fahao.Builder builder);
}
